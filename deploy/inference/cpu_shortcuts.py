"""Rewrites that compute the same thing with the kernels that ONNX Runtime has tuned for 8 bits.

It keeps such tensors channels-last, so the transposes written here cancel against its own.
"""

from collections.abc import Collection

import numpy as np
import onnx
from onnx import NodeProto, helper

from platewatch.deploy.inference.graph_editor import GraphEditor, Step, chain
from platewatch.deploy.inference.model_file import INPUT_NAME

PIXEL_ZERO = 115  # near the mean of every channel
PACKED_PIXELS = 4
TO_LAST, TO_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


def _attribute(node: NodeProto, name: str) -> object:
    return next((helper.get_attribute_value(each) for each in node.attribute if each.name == name), None)


def read_pixels_directly(editor: GraphEditor, convolutions: list[NodeProto]) -> NodeProto | None:
    """Pixels are 8-bit already: let the first convolution read them as they are, with their mean in its bias."""
    first = [editor.readers[INPUT_NAME][0]]
    while len(first) < 4 and len(readers := editor.readers[first[-1].output[0]]) == 1:
        first.append(readers[0])
    if [node.op_type for node in first] != ["Cast", "Transpose", "Sub", "Conv"] or first[3] not in convolutions:
        return None
    cast, transpose, subtract, stem = first
    shift = PIXEL_ZERO - editor.constants[subtract.input[1]].reshape(1, -1, 1, 1)
    bias = editor.constants[stem.input[2]] if len(stem.input) > 2 else 0
    editor.constants["stem.bias"] = bias + (editor.constants[stem.input[1]] * shift).sum(axis=(1, 2, 3))
    stem.input[2:] = ["stem.bias"]
    transpose.input[0] = INPUT_NAME
    grid = np.array(1, np.float32), np.array(PIXEL_ZERO, np.uint8)
    subtract.CopyFrom(editor.node("DequantizeLinear", transpose.output[0], subtract.output[0], *grid))
    editor.nodes.remove(cast)
    shape = editor.constants[stem.input[1]].shape[1:], _attribute(stem, "strides"), _attribute(stem, "pads")
    if shape == ((3, 3, 3), [2, 2], [1, 1, 1, 1]):
        _pack_stem(editor, transpose, stem)
    return stem


def _pack_stem(editor: GraphEditor, transpose: NodeProto, stem: NodeProto) -> None:
    """The fast kernel wants channels in fours: read four pixels as one of twelve channels, and give two results."""
    weights = editor.constants[stem.input[1]]
    packed = np.zeros((2, len(weights), PACKED_PIXELS, 3, 3, 2), weights.dtype)
    for result in range(2):
        for tap in range(3):
            column, pixel = divmod(2 * result + tap - 1, PACKED_PIXELS)
            packed[result, :, pixel, :, :, column + 1] = weights[..., tap]
    editor.constants[stem.input[1]] = packed.reshape(2 * len(weights), -1, 3, 2)
    editor.constants["stem.bias"] = np.tile(editor.constants["stem.bias"], 2)
    stem.CopyFrom(helper.make_node("Conv", stem.input, stem.output, stem.name, strides=[2, 1], pads=[1, 1, 1, 0]))
    editor.constants["stem.packed"] = np.array([0, 0, -1, 3 * PACKED_PIXELS])
    editor.constants["stem.unpacked"] = np.array([0, 0, -1, len(weights)])
    transpose.input[0] = "stem.pixels"
    result_name = editor.result_of(stem)
    editor.redirect_readers(result_name, "stem.result")
    steps: list[Step] = [
        ("Transpose", [], {"perm": TO_LAST}),
        ("Reshape", ["stem.unpacked"], {}),
        ("Transpose", [], {"perm": TO_FIRST}),
    ]
    after = 1 + next(index for index, node in enumerate(editor.nodes) if node.output[0] == result_name)
    editor.nodes[after:after] = chain(result_name, "stem.result", steps)
    editor.nodes[:0] = chain(INPUT_NAME, "stem.pixels", [("Reshape", ["stem.packed"], {})])
    editor.find_readers()


def upsample_by_copying(editor: GraphEditor, sizes: dict[str, list[int]], but: Collection[str]) -> None:
    """Its nearest-neighbour Resize works a byte at a time; Gather copies whole pixels and rows."""
    for node in [node for node in editor.nodes if node.op_type == "Resize" and _attribute(node, "mode") == b"nearest"]:
        source, result = node.input[0], node.output[0]
        if node.name in but:  # in float, Resize is the faster
            continue
        if source not in sizes or sizes.get(result) != [*sizes[source][:2], *(2 * side for side in sizes[source][2:])]:
            continue
        for axis in (2, 3):
            editor.constants[f"{result}.axis{axis}"] = np.arange(sizes[result][axis]) // 2
        steps: list[Step] = [
            ("Transpose", [], {"perm": TO_LAST}),
            ("Gather", [f"{result}.axis3"], {"axis": 2}),
            ("Gather", [f"{result}.axis2"], {"axis": 1}),
            ("Transpose", [], {"perm": TO_FIRST}),
        ]
        place = editor.nodes.index(node)
        editor.nodes[place : place + 1] = chain(source, result, steps)
    editor.find_readers()


def tensor_sizes(graph: onnx.ModelProto) -> dict[str, list[int]]:
    described = onnx.shape_inference.infer_shapes(graph).graph.value_info
    return {value.name: [side.dim_value for side in value.type.tensor_type.shape.dim] for value in described}
