"""Weights that are stored in 8 bits, to keep a file small, and computed with as floats."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

MIN_VALUES = 100_000
LEVELS, SCALE, UNSCALED = ".levels", ".scale", ".unscaled"


def packed(model: onnx.ModelProto) -> onnx.ModelProto:
    """Each large matrix becomes levels times a scale for each column. ONNX Runtime folds that as it loads."""
    graph = model.graph
    nodes = []
    for tensor in [each for each in graph.initializer if len(each.dims) == 2 and np.prod(each.dims) >= MIN_VALUES]:
        name, weights = tensor.name, numpy_helper.to_array(tensor)
        scale = np.maximum(np.abs(weights).max(axis=0), 1e-12) / np.float32(127)
        tensor.CopyFrom(numpy_helper.from_array(np.rint(weights / scale).astype(np.int8), name + LEVELS))
        graph.initializer.append(numpy_helper.from_array(scale, name + SCALE))
        nodes.append(helper.make_node("Cast", [name + LEVELS], [name + UNSCALED], to=TensorProto.FLOAT))
        nodes.append(helper.make_node("Mul", [name + UNSCALED, name + SCALE], [name]))
    for node in reversed(nodes):
        graph.node.insert(0, node)
    return model


def unpacked(model: onnx.ModelProto) -> onnx.ModelProto:
    """For TensorRT, which takes 8-bit constants only as the weights of a quantised layer."""
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    names = {node.output[0].removesuffix(UNSCALED) for node in graph.node if node.output[0].endswith(UNSCALED)}
    for name in sorted(names):
        weights = numpy_helper.to_array(stored[name + LEVELS]) * numpy_helper.to_array(stored[name + SCALE])
        stored[name + LEVELS].CopyFrom(numpy_helper.from_array(weights.astype(np.float32), name))
        graph.initializer.remove(stored[name + SCALE])
    for node in [node for node in graph.node if node.output[0].removesuffix(UNSCALED) in names]:
        graph.node.remove(node)
    return model
