"""Finding a model's INT8 ranges from real frames, and proving them against the float model."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import onnx

from platewatch.calibration.model_copy import require_room_for, write_calibrated
from platewatch.deploy.arrays import Bgr, ClassMap, Size, size_of
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.backend import Backend
from platewatch.deploy.inference.classes import Role, role_table
from platewatch.deploy.inference.int8 import Ranges, int8_for_cpu, int8_for_tensorrt
from platewatch.deploy.inference.model_file import CLASSES_OUTPUT, INPUT_NAME, ModelFile, read_model
from platewatch.deploy.inference.onnx_runtime import OnnxRuntimeRunner, open_session
from platewatch.deploy.perception.masks import iou, share_of
from platewatch.deploy.progress import with_progress

MIN_FRAMES = 8
# Against the float model, on frames that set no range.
MIN_FOOD_IOU, MIN_SAME_CLASS, MIN_SAME_GROUP = 0.96, 0.97, 0.97
MIN_FOOD_SHARE = 0.005  # of all pixels; with less, agreement on food says nothing
MAX_FLOAT_SHARE = 0.3  # of the layers; with more in float, INT8 is no longer worth having
CLIPPED_SHARE = 2e-4  # of a tensor's values at either end
FRAMES_FOR_SENSITIVITY = 8
RECIPES = {Backend.ONNXRUNTIME: int8_for_cpu, Backend.TENSORRT: int8_for_tensorrt}


@dataclass(frozen=True)
class Agreement:
    food_iou: float
    same_class: float
    same_group: float  # where both find food; groups give way to rounding long before outlines do
    float_layers: list[str]

    @property
    def holds(self) -> bool:
        return self.food_iou >= MIN_FOOD_IOU and self.same_class >= MIN_SAME_CLASS and self.same_group >= MIN_SAME_GROUP


def calibrate_file(model: Path, frames: Sequence[Bgr], out: Path) -> dict[Backend, Agreement]:
    source = read_model(model)
    require_room_for(source, out, "calibrate int8")
    calibrated, agreements = calibrate(source, frames)
    write_calibrated(calibrated, out, "calibrate int8")
    return agreements


def calibrate(model: ModelFile, frames: Sequence[Bgr]) -> tuple[ModelFile, dict[Backend, Agreement]]:
    """The model with its ranges, for each recipe that holds. Both recipes are computed by ONNX Runtime."""
    if len(frames) < MIN_FRAMES:
        raise UserError(
            f"Calibration needs at least {MIN_FRAMES} frames, and got {len(frames)}. Give it a few hundred."
        )
    size: Size = model.info.resize.input_size(size_of(frames[0]))
    images = [cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames]
    graph = model.graph_for(size)
    check = _Check(model, graph, images[1::2])
    ranges = _ranges(graph, images[::2])
    agreements = {backend: _fewest_float_layers(check, ranges, backend) for backend in RECIPES}
    layers = {backend.value: agreement.float_layers for backend, agreement in agreements.items() if agreement.holds}
    if not layers:
        best = max(agreements.values(), key=lambda agreement: agreement.food_iou)
        raise UserError(
            f"INT8 is too far from the float model (food IoU {best.food_iou:.3f}, same class {best.same_class:.1%}), "
            "so nothing was written. Use frames like those the station will see, or stay with float."
        )
    info = model.info.model_copy(update={"int8_ranges": ranges, "int8_float_layers": layers})
    return replace(model, info=info), agreements


def _ranges(graph: onnx.ModelProto, images: Sequence[Bgr]) -> Ranges:
    """Wide enough for nearly every frame, but not stretched by the odd extreme value."""
    probed = copy.deepcopy(graph)
    inferred = onnx.shape_inference.infer_shapes(probed).graph.value_info
    probed.graph.output.extend(
        value for value in inferred if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    )
    names = [value.name for value in probed.graph.output[1:]]
    session = open_session(probed)
    ends = defaultdict(list)
    for image in with_progress(images, "Measuring ranges"):
        for name, tensor in zip(names, session.run(names, {INPUT_NAME: image[None]}), strict=True):
            clipped = int(CLIPPED_SHARE * tensor.size)
            ends[name].append(np.partition(tensor.ravel(), [clipped, -1 - clipped])[[clipped, -1 - clipped]])
    return {
        name: (float(np.quantile(np.array(e)[:, 0], 0.1)), float(np.quantile(np.array(e)[:, 1], 0.9)))
        for name, e in ends.items()
    }


class _Check:
    def __init__(self, model: ModelFile, graph: onnx.ModelProto, images: Sequence[Bgr]) -> None:
        self.graph, self._images = graph, images
        self._is_food = role_table(model.info.classes, Role.FOOD)
        self._expected = self._class_maps(graph, len(images))
        if self._is_food[self._expected].mean() < MIN_FOOD_SHARE:
            raise UserError("The model finds almost no food in these frames. Calibrate on frames with meals in view.")

    def _class_maps(self, graph: onnx.ModelProto, count: int) -> ClassMap:
        with closing(OnnxRuntimeRunner(graph)) as runner:
            return np.stack(
                [runner.run(image)[CLASSES_OUTPUT] for image in self._images[:: -(-len(self._images) // count)]]
            )

    def agreement(
        self, backend: Backend, ranges: Ranges, float_layers: list[str], count: int | None = None
    ) -> Agreement:
        count = count or len(self._images)
        found = self._class_maps(RECIPES[backend](self.graph, ranges, float_layers), count)
        expected = self._expected[:: -(-len(self._images) // count)]
        food, true_food = self._is_food[found], self._is_food[expected]
        food_iou = iou(food, true_food)
        return Agreement(
            food_iou, float(np.mean(found == expected)), share_of(found == expected, food & true_food), float_layers
        )


def _fewest_float_layers(check: _Check, ranges: Ranges, backend: Backend) -> Agreement:
    agreement = check.agreement(backend, ranges, [])
    if agreement.holds:
        return agreement
    layers = [node.name for node in check.graph.graph.node if node.op_type == "Conv"]
    alone = {
        layer: check.agreement(backend, ranges, [other for other in layers if other != layer], FRAMES_FOR_SENSITIVITY)
        for layer in with_progress(layers, f"Finding sensitive layers for {backend.value}")
    }
    worst_first = sorted(layers, key=lambda layer: alone[layer].same_class + alone[layer].same_group)
    count = 1
    while not agreement.holds and count <= MAX_FLOAT_SHARE * len(layers):
        agreement = check.agreement(backend, ranges, worst_first[:count])
        count += 1 + count // 3
    return agreement
