"""A model's `mass` output: a small layer on the features that its classes come from, added to its graph."""

import copy
from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.utils import Extractor

from platewatch.deploy.arrays import Array, Bgr, ClassMap, Size
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.graph_editor import Step, chain
from platewatch.deploy.inference.mass import GRAMS_PER_CM2_PER_LEVEL, GramsInterval
from platewatch.deploy.inference.model_file import CLASSES_OUTPUT, INPUT_NAME, MASS_OUTPUT, ModelFile
from platewatch.deploy.inference.onnx_runtime import open_session

STRIDE = 16
CLASS_LAYERS = ("network.groups.weight", "network.head.weight")
DENSITIES = (0.2, 255 * GRAMS_PER_CM2_PER_LEVEL - 0.02)  # grams per cm², from a leaf to a whole orange


@dataclass(frozen=True)
class MassLayer:
    """Gives the logarithm of grams per cm². Weighed plates are too few to fit a hidden layer, which stays as is."""

    weights: Array
    bias: float
    hidden: tuple[Array, Array] | None = None  # weights (features x units) and biases, in front of a ReLU

    def inputs(self, features: Array) -> Array:
        return features if self.hidden is None else np.maximum(features @ self.hidden[0] + self.hidden[1], 0)

    def __call__(self, features: Array) -> Array:
        return np.asarray(self.inputs(features) @ self.weights + self.bias)


def stored_layer(model: ModelFile) -> MassLayer | None:
    stored = {t.name: numpy_helper.to_array(t) for t in model.proto.graph.initializer if t.name.startswith("mass.")}
    if not stored:
        return None
    has_hidden = "mass.hidden_weights" in stored
    hidden = (stored["mass.hidden_weights"][:, :, 0, 0].T, stored["mass.hidden_bias"]) if has_hidden else None
    return MassLayer(stored["mass.weights"].ravel(), stored["mass.bias"].item(), hidden)


def _feature_name(model: ModelFile) -> str:
    for node in model.proto.graph.node:
        if node.op_type == "Conv" and node.input[1] in CLASS_LAYERS:
            return str(node.input[0])
    raise UserError(f"{model.path} has no features to weigh food by. Use a model that `platewatch train` wrote.")


class FeatureReader:
    def __init__(self, model: ModelFile, input_size: Size) -> None:
        graph, self._name = model.graph_for(input_size), _feature_name(model)
        graph.graph.output.append(helper.make_tensor_value_info(self._name, TensorProto.FLOAT, None))
        self._session = open_session(graph)

    def read(self, image: Bgr) -> tuple[ClassMap, Array]:
        """The features are rows x columns x channels, at STRIDE or coarser."""
        classes, features = self._session.run([CLASSES_OUTPUT, self._name], {INPUT_NAME: image[None]})
        _, channels, rows, columns = features.shape
        pooled = max(1, STRIDE * rows // image.shape[0])
        blocks = features[0].reshape(channels, rows // pooled, pooled, columns // pooled, pooled)
        return classes[0], blocks.mean(axis=(2, 4)).transpose(1, 2, 0)


def with_mass(model: ModelFile, layer: MassLayer, interval: GramsInterval | None) -> ModelFile:
    others = [value.name for value in model.proto.graph.output if value.name != MASS_OUTPUT]
    proto = Extractor(copy.deepcopy(model.proto)).extract_model([INPUT_NAME], others)
    shapes = onnx.shape_inference.infer_shapes(model.graph_for((64, 64))).graph.value_info
    source = _feature_name(model)
    rows = next(value for value in shapes if value.name == source).type.tensor_type.shape.dim[2].dim_value
    pooled = max(1, STRIDE * rows // 64)
    constants = {
        "weights": layer.weights.astype(np.float32).reshape(1, -1, 1, 1),
        "bias": np.array([layer.bias], np.float32),
        "least": np.float32(np.log(DENSITIES[0])),
        "most": np.float32(np.log(DENSITIES[1])),
        "levels": np.float32(1 / GRAMS_PER_CM2_PER_LEVEL),
        "half": np.float32(0.5),
        "channel": np.array([1]),
    }
    steps: list[Step] = [
        ("Conv", ["weights", "bias"], {}),
        *([("AveragePool", [], {"kernel_shape": [pooled] * 2, "strides": [pooled] * 2})] if pooled > 1 else []),
        ("Clip", ["least", "most"], {}),
        ("Exp", [], {}),
        ("Mul", ["levels"], {}),
        ("Add", ["half"], {}),
        ("Squeeze", ["channel"], {}),
        ("Cast", [], {"to": TensorProto.UINT8}),
    ]
    if layer.hidden:
        constants["hidden_weights"] = layer.hidden[0].T.astype(np.float32)[:, :, None, None]
        constants["hidden_bias"] = layer.hidden[1].astype(np.float32)
        steps[:0] = [("Conv", ["hidden_weights", "hidden_bias"], {}), ("Relu", [], {})]
    proto.graph.node.extend(
        chain(source, MASS_OUTPUT, [(op, [f"mass.{n}" for n in more], at) for op, more, at in steps])
    )
    proto.graph.initializer.extend(numpy_helper.from_array(np.asarray(v), f"mass.{n}") for n, v in constants.items())
    proto.graph.output.append(helper.make_tensor_value_info(MASS_OUTPUT, TensorProto.UINT8, [1, None, None]))
    strides = model.info.strides | {MASS_OUTPUT: 64 * pooled // rows}
    return replace(
        model, proto=proto, info=model.info.model_copy(update={"strides": strides, "grams_interval": interval})
    )
