"""The INT8 forms of a graph: Q/DQ nodes placed by the ranges in the model file.

The CPU wants unsigned activations, with every layer's result quantised. TensorRT wants signed ones centred on zero,
only where a convolution reads them, and biases left in float.
"""

from collections.abc import Collection, Mapping

import numpy as np
import onnx

from platewatch.deploy.arrays import Array
from platewatch.deploy.inference.cpu_shortcuts import read_pixels_directly, tensor_sizes, upsample_by_copying
from platewatch.deploy.inference.graph_editor import GraphEditor

Ranges = Mapping[str, tuple[float, float]]

HALF_SCALES_OPSET = 19
SMALLEST_SCALE = 1e-6


def _weight_scale(weights: Array) -> Array:
    return np.asarray(
        np.maximum(np.abs(weights).reshape(len(weights), -1).max(axis=1) / 127, SMALLEST_SCALE), weights.dtype
    )


def int8_for_cpu(graph: onnx.ModelProto, ranges: Ranges, float_layers: Collection[str]) -> onnx.ModelProto:
    editor, first = GraphEditor(graph), []
    grids: dict[str, tuple[float, int]] = {}  # scale and zero point, by tensor

    def grid(name: str) -> tuple[float, int]:
        if name in grids:
            return grids[name]
        low, high = min(ranges[name][0], 0.0), max(ranges[name][1], 0.0)
        scale = max((high - low) / 255, SMALLEST_SCALE)
        return grids.setdefault(name, (scale, round(-low / scale)))

    convolutions = editor.convolutions(but=float_layers)
    names = {node.name for node in convolutions}
    stem = read_pixels_directly(editor, convolutions)
    upsample_by_copying(editor, tensor_sizes(graph), but=float_layers)
    for node in editor.nodes:
        if node.name in names:
            input_scale = 1.0 if node is stem else grid(node.input[0])[0]
            weights = editor.constants[node.input[1]]
            scale = _weight_scale(weights)
            if len(node.input) > 2:
                bias = editor.constants[node.input[2]]
                # A channel whose weights have withered must still have room for its bias.
                scale = np.maximum(scale, np.abs(bias) / np.float32(input_scale * 2**30))
                first.append(editor.store_quantised(node, 2, bias, scale * np.float32(input_scale), np.int32))
            first.append(editor.store_quantised(node, 1, weights, scale, np.int8))
            grid(editor.result_of(node))
        elif node.op_type == "Add" and all(name in grids for name in node.input):
            grid(editor.result_of(node))
        elif node.op_type in ("Transpose", "Reshape", "Gather") and node.input[0] in grids:
            grids[node.output[0]] = grids[node.input[0]]
    after = {
        n: editor.round_trip(n, np.array(s, np.float32), np.array(zero, np.uint8)) for n, (s, zero) in grids.items()
    }
    return editor.finished(first, after)


def int8_for_tensorrt(graph: onnx.ModelProto, ranges: Ranges, float_layers: Collection[str]) -> onnx.ModelProto:
    """What is not quantised keeps the graph's own type, FP16 or FP32, and so do the scales."""
    editor, first = GraphEditor(graph), []
    # The stem has three input channels, too few for an INT8 kernel to pay.
    convolutions = [
        conv for conv in editor.convolutions(but=float_layers) if conv.name != editor.convolutions(())[0].name
    ]
    scales = {}
    for conv in convolutions:
        weights = editor.constants[conv.input[1]]
        scales[conv.input[0]] = np.array(max(*np.abs(ranges[conv.input[0]]) / 127, SMALLEST_SCALE), weights.dtype)
        if not conv.input[1].endswith(".dq"):
            first += editor.round_trip(conv.input[1], _weight_scale(weights), np.zeros(len(weights), np.int8))
    after = {name: editor.round_trip(name, scale, np.array(0, np.int8)) for name, scale in scales.items()}
    for opset in editor.model.opset_import:
        if not opset.domain:
            opset.version = max(opset.version, HALF_SCALES_OPSET)
    return editor.finished(first, after)
