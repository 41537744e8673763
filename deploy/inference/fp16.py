"""The half-precision form of a graph. TensorRT 11 has no precision flags, so the graph itself must say it."""

import copy

import onnx

from platewatch.deploy.inference.onnx_runtime import load_onnxruntime


def to_fp16(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Input and output are uint8 and stay so; class indices are exact in half precision."""
    load_onnxruntime()
    from onnxruntime.transformers.float16 import convert_float_to_float16  # noqa: PLC0415  (see load_onnxruntime)
    from onnxruntime.transformers.onnx_model import OnnxModel  # noqa: PLC0415

    half = OnnxModel(convert_float_to_float16(copy.deepcopy(graph)))
    half.topological_sort()
    converted: onnx.ModelProto = half.model
    return converted
