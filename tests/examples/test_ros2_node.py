"""The node's conversions, on messages that have been through ROS 2's wire format."""

import math

import numpy as np
import pytest
from pytest import approx
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import platewatch
from examples import ros2_node
from tests.support.solids import INTRINSICS, Solid, rendered

VISION_MESSAGES = {
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose",
    "BoundingBox3D": "geometry_msgs/Pose center\ngeometry_msgs/Vector3 size",
    "Detection3D": "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox3D bbox\nstring id",
    "Detection3DArray": "std_msgs/Header header\nDetection3D[] detections",
}
STORE = get_typestore(Stores.ROS2_HUMBLE)
for name, definition in VISION_MESSAGES.items():
    STORE.register(get_types_from_msg(definition, f"vision_msgs/msg/{name}"))
HEADER = {"stamp": {"sec": 1798891391, "nanosec": 240}, "frame_id": "wrist"}


def built(node, given):
    """Like `set_message_fields`: what is not given is zero, and an unknown field is an error."""
    kind, detail = node
    if kind is Nodetype.NAME:
        fields, given = dict(STORE.fielddefs[detail][1]), given or {}
        return STORE.types[detail](**{name: built(fields[name], given.get(name)) for name in fields | given})
    if kind is Nodetype.BASE:
        return given if given is not None else "" if detail[0] == "string" else 0
    if detail[0][0] is Nodetype.NAME:
        return [built(detail[0], each) for each in given or ()]
    return np.zeros(detail[1]) if given is None else given


def received(kind, fields):
    return STORE.deserialize_cdr(STORE.serialize_cdr(built((Nodetype.NAME, kind), fields), kind), kind)


def image_message(array, encoding):
    rows = np.pad(np.ascontiguousarray(array).view(np.uint8).reshape(len(array), -1), ((0, 0), (0, 8)))
    size = {"height": len(array), "width": array.shape[1], "step": rows.shape[1]}
    return received("sensor_msgs/msg/Image", {"header": HEADER, "encoding": encoding, "data": rows.ravel(), **size})


@pytest.mark.parametrize("encoding", ["16UC1", "32FC1"])
def test_images_in_and_3d_detections_out(colour_model, encoding):
    frame, depth = rendered([Solid(30, -20, 20, 22)])
    fx, fy, cx, cy = INTRINSICS
    info = received("sensor_msgs/msg/CameraInfo", {"k": np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1])})
    depth = image_message(depth if encoding == "16UC1" else depth / np.float32(1000), encoding)
    with platewatch.Monitor(model=colour_model, recogniser="off", trigger="request") as monitor:
        monitor.start_meal()
        reading, fields = ros2_node.measure(monitor, image_message(frame[..., ::-1], "rgb8"), depth, info)
        dark, nothing = ros2_node.measure(monitor, image_message(frame // 20, "bgr8"), depth, info)
    assert (ros2_node.remaining(reading), math.isnan(ros2_node.remaining(dark)), nothing) == (1, True, None)
    array = received("vision_msgs/msg/Detection3DArray", fields)
    assert (array.header.frame_id, array.header.stamp.sec, array.header.stamp.nanosec) == ("wrist", 1798891391, 240)
    [detection] = array.detections
    target, size = detection.results[0].pose.pose.position, detection.bbox.size
    assert (target.x, target.y, target.z) == approx((0.03, -0.02, 0.37), abs=0.003)
    assert (size.x, size.y, size.z) == approx((0.04, 0.04, 0.022), abs=0.004)
    assert detection.results[0].hypothesis.class_id == "porridge"
