"""Which form of a model's graph runs, for a backend and a precision."""

from functools import cache
from pathlib import Path

import onnx

from platewatch.deploy.arrays import Size
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.backend import Backend, Precision
from platewatch.deploy.inference.int8 import int8_for_cpu, int8_for_tensorrt
from platewatch.deploy.inference.model_file import CLASSES_OUTPUT, ModelFile, Outputs
from platewatch.deploy.inference.packed_weights import unpacked

INT8_INSTRUCTIONS = {"avx512_vnni", "avx_vnni", "asimddp"}


@cache
def cpu_has_int8_instructions() -> bool:
    """Without them INT8 gains little, and on x86 its sums can saturate."""
    description = Path("/proc/cpuinfo")
    return description.exists() and not INT8_INSTRUCTIONS.isdisjoint(description.read_text().split())


def choose_precision(model: ModelFile, backend: Backend, asked: Precision) -> Precision:
    has_int8 = backend.value in model.info.int8_float_layers
    if asked is Precision.INT8 and not has_int8:
        raise UserError(f"{model.path} has no INT8 ranges for {backend.value}. Run `platewatch calibrate int8` on it.")
    if asked is Precision.FP16 and backend is Backend.ONNXRUNTIME:
        raise UserError("FP16 needs TensorRT. On the CPU, use --precision fp32 or int8.")
    if asked is not Precision.AUTO:
        return asked
    if backend is Backend.TENSORRT:
        return Precision.FP16
    return Precision.INT8 if has_int8 and cpu_has_int8_instructions() else Precision.FP32


def derive_graph(
    model: ModelFile, input_size: Size, backend: Backend, precision: Precision, outputs: Outputs | None = None
) -> onnx.ModelProto:
    graph = model.graph_for(input_size, outputs or model.loop_outputs)
    if backend is Backend.TENSORRT:
        graph = unpacked(graph)
    if backend is Backend.TENSORRT and precision is not Precision.FP32:
        from platewatch.deploy.inference.fp16 import to_fp16  # noqa: PLC0415  (slow to import)

        graph = to_fp16(graph)
    if precision is not Precision.INT8:
        return graph
    quantise = int8_for_tensorrt if backend is Backend.TENSORRT else int8_for_cpu
    # Ranges are measured for the classes alone, so the small heads of other outputs stay float.
    for_classes = {CLASSES_OUTPUT}
    for node in reversed(graph.graph.node):
        if for_classes.intersection(node.output):
            for_classes.update(node.input)
    heads = [node.name for node in graph.graph.node if node.output[0] not in for_classes]
    try:
        return quantise(graph, model.info.int8_ranges, {*model.info.int8_float_layers[backend.value], *heads})
    except KeyError as error:
        raise UserError(f"{model.path} has no INT8 range for {error}. Run `platewatch calibrate int8` again.") from None
