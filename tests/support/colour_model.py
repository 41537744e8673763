"""A stand-in model for tests of everything but the network: it reads classes off flat colours."""

import cv2
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from platewatch.deploy.inference.model_file import METADATA_KEY, ModelInfo, ResizeRule
from platewatch.training.datasets.class_list import describe_class

COLOURS_BGR = {"table": (50, 70, 100), "dish": (225, 225, 225), "porridge": (60, 200, 240)}
SIZE = (320, 240)


def write_colour_model(path, **metadata):
    colours = np.array(list(COLOURS_BGR.values()), np.float32) / 255
    weights = np.tile(colours[:, :, None, None] / 255 / 4, (1, 1, 2, 2))
    nodes = [
        helper.make_node("Cast", ["image"], ["float"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["float"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Conv", ["planes", "weights", "bias"], ["scores"], strides=[2, 2]),
        helper.make_node("ArgMax", ["scores"], ["best"], axis=1, keepdims=0),
        helper.make_node("Cast", ["best"], ["best_float"], to=TensorProto.FLOAT),
        helper.make_node("Cast", ["best_float"], ["classes"], to=TensorProto.UINT8),
    ]
    graph = helper.make_graph(
        nodes,
        "nearest colour",
        [helper.make_tensor_value_info("image", TensorProto.UINT8, [1, "height", "width", 3])],
        [helper.make_tensor_value_info("classes", TensorProto.UINT8, [1, "rows", "columns"])],
        [numpy_helper.from_array(weights, "weights"), numpy_helper.from_array(-(colours**2).sum(axis=1) / 2, "bias")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    info = ModelInfo(
        classes=[describe_class(index, name) for index, name in enumerate(COLOURS_BGR)],
        strides={"classes": 2},
        resize=ResizeRule(width=256, height=192),
        network={},
    )
    model.metadata_props.add(key=METADATA_KEY, value=info.model_copy(update=metadata).model_dump_json(warnings=False))
    path.write_bytes(model.SerializeToString())
    return path


def flat_frame(left, size=SIZE):
    """A dish with this share of its porridge left; with None, a bare table."""
    frame = np.full((size[1], size[0], 3), COLOURS_BGR["table"], np.uint8)
    centre, radius_px = (size[0] // 2, size[1] // 2), int(0.4 * min(size))
    if left is not None:
        cv2.circle(frame, centre, radius_px, COLOURS_BGR["dish"], cv2.FILLED)
    if left:
        cv2.ellipse(frame, centre, (radius_px // 2,) * 2, 0, 0, 360 * left, COLOURS_BGR["porridge"], cv2.FILLED)
    return frame


def write_video(path, frames, fps=10):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), fps, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def write_meal(path, lefts=(None, 1, 0.8, 0.6, 0.4, 0.2, 0), seconds_each=3, fps=10, size=SIZE):
    return write_video(path, [flat_frame(left, size) for left in lefts for _ in range(seconds_each * fps)], fps)


def with_bites(places, radius=0.14, size=(640, 480), plate_px=380):
    """Round pieces on a dish. Places and the radius are in radii of the dish."""
    frame, centre = flat_frame(None, size), np.array(size) // 2
    cv2.circle(frame, centre.tolist(), plate_px // 2, COLOURS_BGR["dish"], cv2.FILLED)
    for place in places:
        at = (centre + np.multiply(place, plate_px / 2)).astype(int).tolist()
        cv2.circle(frame, at, round(radius * plate_px / 2), COLOURS_BGR["porridge"], cv2.FILLED)
    return frame
