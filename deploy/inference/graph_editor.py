"""A copy of an ONNX graph in a form that is easy to change."""

import copy
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from platewatch.deploy.arrays import Array

Step = tuple[str, list[str], dict[str, Any]]


def chain(source: str, result: str, steps: Sequence[Step]) -> list[NodeProto]:
    """Nodes one behind the other. A step is an operator, its further inputs and its attributes."""
    names = [source, *(f"{result}.{number}" for number in range(1, len(steps))), result]
    return [
        helper.make_node(operator, [names[index], *inputs], [names[index + 1]], names[index + 1], **attributes)
        for index, (operator, inputs, attributes) in enumerate(steps)
    ]


class GraphEditor:
    def __init__(self, graph: onnx.ModelProto) -> None:
        self.model = copy.deepcopy(graph)
        self.nodes = list(self.model.graph.node)
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in self.model.graph.initializer}
        self.find_readers()

    def find_readers(self) -> None:
        self.readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in self.nodes:
            for name in node.input:
                self.readers[name].append(node)

    def redirect_readers(self, name: str, new_name: str) -> None:
        for reader in self.readers[name]:
            reader.input[:] = [new_name if source == name else source for source in reader.input]

    def convolutions(self, but: Collection[str]) -> list[NodeProto]:
        return [n for n in self.nodes if n.op_type == "Conv" and n.name not in but and n.input[1] in self.constants]

    def result_of(self, node: NodeProto) -> str:
        """Its output or, since the two run as one, that of the ReLU behind it."""
        readers = self.readers[node.output[0]]
        return readers[0].output[0] if [reader.op_type for reader in readers] == ["Relu"] else node.output[0]

    def node(self, operator: str, source: str, output: str, scale: Array, zero: Array) -> NodeProto:
        self.constants[f"{output}.scale"], self.constants[f"{output}.zero"] = scale, zero
        inputs = [source, f"{output}.scale", f"{output}.zero"]
        return helper.make_node(operator, inputs, [output], output, axis=0 if scale.ndim else None)

    def round_trip(self, name: str, scale: Array, zero: Array) -> list[NodeProto]:
        self.redirect_readers(name, f"{name}.dq")
        return [
            self.node("QuantizeLinear", name, f"{name}.q", scale, zero),
            self.node("DequantizeLinear", f"{name}.q", f"{name}.dq", scale, zero),
        ]

    def store_quantised(self, conv: NodeProto, index: int, values: Array, scale: Array, dtype: type) -> NodeProto:
        """Replace a weight or bias by integers, one scale to an output channel."""
        name = conv.input[index] = f"{conv.name}.{index}"
        limit = np.iinfo(dtype).max
        self.constants[f"{name}.q"] = np.round(values.T.astype(float) / scale).T.clip(-limit, limit).astype(dtype)
        return self.node("DequantizeLinear", f"{name}.q", name, scale, np.zeros(len(scale), dtype))

    def finished(self, first: list[NodeProto], after: Mapping[str, list[NodeProto]]) -> onnx.ModelProto:
        nodes = copy.deepcopy(first + [each for node in self.nodes for each in (node, *after.get(node.output[0], ()))])
        used, graph = {name for node in nodes for name in node.input}, self.model.graph
        del graph.node[:], graph.initializer[:], graph.value_info[:]
        graph.node.extend(nodes)
        graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in self.constants.items() if name in used)
        return self.model
