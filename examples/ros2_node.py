"""A ROS 2 node for a depth camera on a robot's wrist: python examples/ros2_node.py [--menu FILE] [--ros-args ...]

It takes `image` and `depth` (sensor_msgs/Image, the depth aligned with the image) and `camera_info` (of the image).
A message on `~/measure` (std_msgs/Empty) looks at the next pair, and `~/start_meal` and `~/end_meal` do as they say.
It publishes `~/pieces` (vision_msgs/Detection3DArray), `~/remaining` (Float32) and `~/state` (String).
It needs rclpy, message_filters and vision_msgs.
"""

import argparse
import math

import cv2
import numpy as np

import platewatch

COLOUR_ENCODINGS = {
    "bgr8": (3, None),
    "rgb8": (3, cv2.COLOR_RGB2BGR),
    "bgra8": (4, cv2.COLOR_BGRA2BGR),
    "rgba8": (4, cv2.COLOR_RGBA2BGR),
}
DEPTH_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}  # millimetres, or as floats metres


def pixels(image) -> np.ndarray:
    """Of a sensor_msgs/Image, whose rows may be padded."""
    rows = np.frombuffer(image.data, np.uint8).reshape(image.height, image.step)
    if image.encoding in DEPTH_ENCODINGS:
        kind = np.dtype((">" if image.is_bigendian else "<") + DEPTH_ENCODINGS[image.encoding])
        return rows[:, : image.width * kind.itemsize].view(kind)
    if image.encoding not in COLOUR_ENCODINGS:
        raise platewatch.UserError(f"The encoding {image.encoding} is not read. Publish bgr8 or rgb8, and 16UC1.")
    channels, conversion = COLOUR_ENCODINGS[image.encoding]
    colours = rows[:, : image.width * channels].reshape(image.height, image.width, channels)
    return colours if conversion is None else cv2.cvtColor(colours, conversion)


def measure(monitor: platewatch.Monitor, image, depth, camera_info) -> tuple[platewatch.Reading, dict | None]:
    """The reading, and the fields of a Detection3DArray. That is None while the view is not clear."""
    fx, _, cx, _, fy, cy = camera_info.k[:6]
    reply = monitor.measure(pixels(image), depth=pixels(depth), intrinsics=(fx, fy, cx, cy))
    if reply.pieces is None:
        return reply.reading, None
    stamp = image.header.stamp
    header = {"stamp": {"sec": stamp.sec, "nanosec": stamp.nanosec}, "frame_id": image.header.frame_id}
    detections = [_detection(piece, header, fx) for piece in reply.pieces if piece.target_xyz_mm]
    return reply.reading, {"header": header, "detections": detections}


def _detection(piece: platewatch.Piece, header: dict, focal_px: float) -> dict:
    """In metres. The pose is the place to aim at, turned about the camera's axis so that x runs along the piece."""
    target = np.divide(piece.target_xyz_mm, 1000)
    turn, metres_per_px, height = math.radians(piece.angle_deg), target[2] / focal_px, (piece.height_mm or 0) / 1000
    axes = np.array([[math.cos(turn), math.sin(turn)], [-math.sin(turn), math.cos(turn)]])
    outline = np.subtract(piece.outline_px, piece.target_px) @ axes.T * metres_per_px
    centre = target + np.r_[(outline.min(axis=0) + outline.max(axis=0)) / 2 @ axes, height / 2]
    orientation = {"z": math.sin(turn / 2), "w": math.cos(turn / 2)}
    result = {
        "hypothesis": {"class_id": piece.name, "score": piece.confidence},
        "pose": {"pose": {"position": _xyz(target), "orientation": orientation}},
    }
    box = {
        "center": {"position": _xyz(centre), "orientation": orientation},
        "size": _xyz([*np.ptp(outline, 0), height]),
    }
    return {"header": header, "id": str(piece.id), "results": [result], "bbox": box}


def _xyz(values) -> dict:
    return dict(zip("xyz", map(float, values), strict=True))


def remaining(reading: platewatch.Reading) -> float:
    """NaN unless the plate is in clear view: a bare number cannot say how sure it is."""
    return float(reading.remaining) if reading.state in ("eating", "empty") else math.nan


def main() -> None:
    import message_filters
    import rclpy
    from rclpy.qos import qos_profile_sensor_data
    from rosidl_runtime_py import set_message_fields
    from sensor_msgs.msg import CameraInfo, Image
    from std_msgs.msg import Empty, Float32, String
    from vision_msgs.msg import Detection3DArray

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--menu")
    options, _ = parser.parse_known_args()
    rclpy.init()
    node, asked_ns = rclpy.create_node("platewatch"), []
    kinds = {"pieces": Detection3DArray, "remaining": Float32, "state": String}
    out = {name: node.create_publisher(kind, f"~/{name}", 1) for name, kind in kinds.items()}

    def logged(action, *arguments) -> None:
        try:
            action(*arguments)
        except platewatch.UserError as error:
            node.get_logger().error(str(error))

    def look(image, depth, camera_info) -> None:
        """Only at a pair that was taken after the request, when the arm had come to rest."""
        if asked_ns and image.header.stamp.sec * 10**9 + image.header.stamp.nanosec >= asked_ns[-1]:
            asked_ns.clear()
            reading, fields = measure(monitor, image, depth, camera_info)
            out["state"].publish(String(data=reading.state.value))
            out["remaining"].publish(Float32(data=remaining(reading)))
            if fields:
                set_message_fields(array := Detection3DArray(), fields)
                out["pieces"].publish(array)

    with platewatch.Monitor(trigger="request", menu=options.menu, live=True) as monitor:
        topics = {"image": Image, "depth": Image, "camera_info": CameraInfo}
        inputs = [
            message_filters.Subscriber(node, kind, name, qos_profile=qos_profile_sensor_data)
            for name, kind in topics.items()
        ]
        pairs = message_filters.ApproximateTimeSynchronizer(inputs, queue_size=5, slop=0.02)
        pairs.registerCallback(lambda *messages: logged(look, *messages))
        node.create_subscription(Empty, "~/measure", lambda _: asked_ns.append(node.get_clock().now().nanoseconds), 1)
        node.create_subscription(Empty, "~/start_meal", lambda _: logged(monitor.start_meal), 1)
        node.create_subscription(Empty, "~/end_meal", lambda _: logged(monitor.end_meal), 1)
        rclpy.spin(node)


if __name__ == "__main__":
    main()
