"""A station's pieces as ROS 2 messages: python examples/ros2_bridge.py STATION [--host HOST] [--frame-id FRAME]

It publishes `~/pieces` (vision_msgs/Detection2DArray), `~/remaining` (Float32) and `~/state` (String).
Any message on `~/measure` (std_msgs/Empty) asks for a look. It needs rclpy, vision_msgs and paho-mqtt.
"""

import argparse
import json
import math
import uuid
from datetime import datetime

import paho.mqtt.client as mqtt


def detections(message: dict, frame_id: str) -> dict | None:
    """The fields of a Detection2DArray, from a `pieces` message or a reply. None while the view is not clear.

    A box is upright. The pose is the place to aim at, in pixels, turned about z to the piece's long axis.
    """
    if message.get("pieces") is None:
        return None
    captured = datetime.fromisoformat((message.get("reading") or message)["captured_at"].replace("Z", "+00:00"))
    header = {"stamp": {"sec": int(captured.timestamp()), "nanosec": 1000 * captured.microsecond}, "frame_id": frame_id}
    return {"header": header, "detections": [_detection(piece, header) for piece in message["pieces"]]}


def _detection(piece: dict, header: dict) -> dict:
    left, top, width, height = map(float, piece["box_px"])
    x, y = map(float, piece["target_px"])
    half_turn = math.radians(piece["angle_deg"]) / 2
    pose = {"position": {"x": x, "y": y}, "orientation": {"z": math.sin(half_turn), "w": math.cos(half_turn)}}
    return {
        "header": header,
        "id": str(piece["id"]),
        "bbox": {
            "center": {"position": {"x": left + width / 2, "y": top + height / 2}},
            "size_x": width,
            "size_y": height,
        },
        "results": [
            {"hypothesis": {"class_id": piece["group"], "score": float(piece["confidence"])}, "pose": {"pose": pose}}
        ],
    }


def remaining(reading: dict) -> float:
    """NaN unless the plate is in clear view: a bare number cannot say how sure it is."""
    return float(reading["remaining"]) if reading["state"] in ("eating", "empty") else math.nan


def main() -> None:
    import rclpy
    from rosidl_runtime_py import set_message_fields
    from std_msgs.msg import Empty, Float32, String
    from vision_msgs.msg import Detection2DArray

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("station")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--frame-id", default="camera_color_optical_frame")
    options, _ = parser.parse_known_args()
    rclpy.init()
    node = rclpy.create_node("platewatch")
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    kinds = {"pieces": Detection2DArray, "remaining": Float32, "state": String}
    out = {name: node.create_publisher(kind, f"~/{name}", 1) for name, kind in kinds.items()}
    prefix = f"platewatch/{options.station}/"

    def forward(_client: mqtt.Client, _userdata: None, heard: mqtt.MQTTMessage) -> None:
        message = json.loads(heard.payload)
        if reading := message if "state" in message else message.get("reading"):
            out["state"].publish(String(data=reading["state"]))
            out["remaining"].publish(Float32(data=remaining(reading)))
        if fields := detections(message, options.frame_id):
            set_message_fields(array := Detection2DArray(), fields)
            out["pieces"].publish(array)

    def measure(_: Empty) -> None:
        client.publish(prefix + "command", json.dumps({"id": str(uuid.uuid4()), "command": "measure"}), qos=1)

    client.on_connect = lambda *_: client.subscribe([(prefix + leaf, 0) for leaf in ("state", "pieces", "reply")])
    client.on_message = forward
    node.create_subscription(Empty, "~/measure", measure, 1)
    client.connect_async(options.host)
    client.loop_start()
    rclpy.spin(node)


if __name__ == "__main__":
    main()
