"""From the student to the recogniser's model file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.model_file import EMBEDDING_OUTPUT, ModelFile, ModelInfo
from platewatch.deploy.inference.onnx_runtime import OnnxRuntimeRunner
from platewatch.deploy.inference.packed_weights import packed
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.perception.food_crops import INPUT_PX
from platewatch.training.export import traced
from platewatch.training.recogniser.student import Backbone, Head

MAX_ERROR_LEVELS = 1.5  # on average, from weights of 8 bits


class AsLevels(nn.Module):
    """Runners deal in bytes."""

    def __init__(self, backbone: Backbone, head: Head, step: float) -> None:
        super().__init__()
        self.backbone, self.head, self._step = backbone, head, step

    def forward(self, image: Tensor) -> Tensor:
        levels: Tensor = self.head(self.backbone(image)) / self._step + 128.5
        return levels.clamp(0, 255).to(torch.uint8)


def export_recogniser(backbone: Backbone, head: Head, info: ModelInfo, path: Path, crops: Sequence[Bgr]) -> None:
    assert info.vocabulary
    network = AsLevels(backbone, head, info.vocabulary.step).eval()
    example = torch.zeros(1, INPUT_PX, INPUT_PX, 3, dtype=torch.uint8)
    model = ModelFile(path, info, packed(traced(network, example, [EMBEDDING_OUTPUT])))
    onnx.checker.check_model(model.proto)
    runner = OnnxRuntimeRunner(model.proto)
    with torch.inference_mode():
        expected = network(torch.from_numpy(np.stack(crops))).numpy().astype(int)
    error = np.abs(np.stack([runner.run(crop)[EMBEDDING_OUTPUT] for crop in crops]) - expected).mean()
    if error > MAX_ERROR_LEVELS:
        raise UserError(f"The exported graph is {error:.1f} levels from PyTorch, so it was not saved.")
    with OutputFolder(path.parent, "starter").writing(path) as partial:
        model.write(partial)
