"""From a trained network to the one-file model, checked against PyTorch."""

import copy
import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from platewatch.deploy.arrays import Bgr, size_of
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.model_file import (
    CLASSES_OUTPUT,
    CONFIDENCE_OUTPUT,
    INPUT_NAME,
    ModelFile,
    ModelInfo,
)
from platewatch.deploy.inference.onnx_runtime import OnnxRuntimeRunner
from platewatch.deploy.output_folder import OutputFolder
from platewatch.training.models.network import Network

OPSET = 18
MIN_AGREEMENT = 0.995


class WithOutputs(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        maps = self.network(image)
        scores = maps["scores"]
        # TensorRT makes uint8 only from a float.
        outputs = [scores.argmax(dim=1).float(), 255 * scores.softmax(dim=1).amax(dim=1)]
        outputs += [255 * maps[name].sigmoid().squeeze(1) for name in self.network.further_outputs]
        return tuple(output.to(torch.uint8) for output in outputs)


def export_network(network: Network, info: ModelInfo, path: Path, photos: Sequence[Bgr], maker: str = "train") -> float:
    """Write the model file, with the trainable weights beside it. Returns the agreement with PyTorch on `photos`."""
    network = copy.deepcopy(network).cpu().float().eval().to(memory_format=torch.contiguous_format)
    agreement = write_model(network.for_export(), network, info, path, photos, maker)
    with OutputFolder(path.parent, maker).writing(path.with_suffix(".safetensors")) as partial:
        save_file({k: v.half() if v.ndim > 1 else v for k, v in network.state_dict().items()}, partial)
        partial.chmod(path.stat().st_mode)  # safetensors writes for its owner only
    return agreement


def write_model(
    network: Network, reference: Network, info: ModelInfo, path: Path, photos: Sequence[Bgr], maker: str
) -> float:
    outputs = [CLASSES_OUTPUT, CONFIDENCE_OUTPUT, *network.further_outputs]
    info = info.model_copy(update={"strides": dict.fromkeys(outputs, network.stride)})
    model = ModelFile(path, info, _at_any_size(network, info))
    agreement = min(_agreement(model, reference, photo) for photo in photos)
    if agreement < MIN_AGREEMENT:
        raise UserError(
            f"The exported graph agrees with PyTorch on only {agreement:.1%} of pixels, so it was not saved."
        )
    with OutputFolder(path.parent, maker).writing(path) as partial:
        model.write(partial)
    return agreement


def _at_any_size(network: Network, info: ModelInfo) -> onnx.ModelProto:
    multiple = info.resize.multiple
    example = torch.zeros(1, 7 * multiple, 9 * multiple, 3, dtype=torch.uint8)
    sides = {1: multiple * torch.export.Dim("rows"), 2: multiple * torch.export.Dim("columns")}
    return traced(WithOutputs(network).eval(), example, list(info.strides), sides)


def traced(
    network: nn.Module, example: Tensor, outputs: Sequence[str], free_sides: Mapping[int, object] | None = None
) -> onnx.ModelProto:
    for noisy in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the exporter warns about its own internals
        program = torch.onnx.export(
            network,
            (example,),
            input_names=[INPUT_NAME],
            output_names=outputs,
            opset_version=OPSET,
            dynamic_shapes=(free_sides,) if free_sides else None,
            verbose=False,
        )
    assert program is not None
    proto: onnx.ModelProto = program.model_proto
    # The exporter notes a stack trace on every node, with the paths of the machine it ran on.
    graph = proto.graph
    for part in (proto, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    onnx.checker.check_model(proto)
    return proto


@torch.inference_mode()
def _agreement(model: ModelFile, reference: nn.Module, photo: Bgr) -> float:
    size = model.info.resize.input_size(size_of(photo))
    image = cv2.resize(photo, size)
    expected = reference(torch.from_numpy(image)[None])["scores"].argmax(dim=1)[0].numpy()
    return float(np.mean(OnnxRuntimeRunner(model.graph_for(size)).run(image)[CLASSES_OUTPUT] == expected))
