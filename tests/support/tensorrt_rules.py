"""What TensorRT 10.3 and later accept, from onnx-tensorrt's operator table and TensorRT's Q/DQ rules."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

HIGHEST_OPSET = 20
OPERATORS = set(
    "Add ArgMax AveragePool BatchNormalization Cast Clip Concat Constant ConstantOfShape Conv ConvTranspose "
    "DepthToSpace DequantizeLinear Div Equal Erf Exp Expand Flatten Gather Gelu Gemm GlobalAveragePool Greater "
    "HardSigmoid HardSwish Identity LayerNormalization Log MatMul Max MaxPool Min Mul Pad Pow QuantizeLinear "
    "Reciprocal ReduceL2 ReduceMax ReduceMean ReduceSum Relu Reshape Resize Shape Sigmoid Slice Softmax Split "
    "Sqrt Squeeze Sub Transpose Unsqueeze Where".split()
)
FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16)


def broken_rules(model):
    # With every type checked, as a strongly typed build does.
    graph = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True).graph
    types = {value.name: value.type.tensor_type.elem_type for value in [*graph.input, *graph.value_info, *graph.output]}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    outputs = {value.name for value in graph.output}
    broken = [f"opset {o.domain} {o.version}" for o in model.opset_import if o.domain or o.version > HIGHEST_OPSET]
    for node in graph.node:
        settings = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        kind = node.op_type
        rules = {
            "is not supported": kind not in OPERATORS,
            "gives indices": kind == "MaxPool" and len(node.output) > 1,
            "reads uint8 without a cast to float": any(types.get(name) == TensorProto.UINT8 for name in node.input)
            and not (kind == "Cast" and settings["to"] in FLOATS),
            "makes uint8 other than as an output cast from float": types.get(node.output[0]) == TensorProto.UINT8
            and not (kind == "Cast" and types[node.input[0]] in FLOATS and node.output[0] in outputs),
            "resizes in a way that is not supported": kind == "Resize"
            and (settings.get("antialias") or settings.get("mode") == b"cubic" or types[node.input[0]] not in FLOATS),
            "has a quantised bias": kind == "Conv" and len(node.input) > 2 and node.input[2] not in constants,
        }
        if kind in ("QuantizeLinear", "DequantizeLinear"):
            scale, zero = (constants.get(name, np.array(np.nan)) for name in node.input[1:])
            is_weight = node.input[0].removesuffix(".q") in constants
            rules["needs a positive constant scale"] = not (np.isfinite(scale) & (scale > 0)).all()
            rules["needs a signed zero point of 0"] = zero.dtype != np.int8 or zero.any()
            rules["is per channel other than along a weight's outputs"] = scale.ndim and not (
                is_weight and settings["axis"] == 0
            )
        broken += [f"{kind} {node.name} {rule}" for rule, is_broken in rules.items() if is_broken]
    return broken
