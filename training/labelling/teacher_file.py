"""The teacher as an ordinary model file: far slower than the starter model, and better on food groups."""

from collections.abc import Sequence
from pathlib import Path

import torch.nn.functional as F
from torch import Tensor

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.inference.model_file import ModelInfo, ResizeRule
from platewatch.deploy.progress import console
from platewatch.training.datasets.folder import LABEL_MAKER
from platewatch.training.export import write_model
from platewatch.training.labelling.features import BACKBONE, CHANNELS, PATCH_PX
from platewatch.training.labelling.teacher import PX_PER_PATCH, Teacher
from platewatch.training.models.network import Maps, Network, timm_model

ROWS, COLUMNS = 28, 38  # every frame is squeezed to this grid, since the backbone's positions are fixed in the graph


class TeacherNetwork(Network):
    stride = 2

    def __init__(self, teacher: Teacher) -> None:
        super().__init__()
        self.teacher = teacher
        self.backbone = timm_model(BACKBONE, True, img_size=(ROWS * PATCH_PX, COLUMNS * PATCH_PX))

    def forward(self, image: Tensor) -> Maps:
        pixels = image.float().permute(0, 3, 1, 2)
        large, guide = (
            F.interpolate(pixels, (ROWS * px, COLUMNS * px), mode="bilinear") for px in (PATCH_PX, PX_PER_PATCH)
        )
        tokens = self.backbone.forward_features(self.normalise(large.permute(0, 2, 3, 1)))  # type: ignore[operator]
        probabilities = self.teacher(tokens[0, -ROWS * COLUMNS :].reshape(ROWS, COLUMNS, CHANNELS), guide[0])
        size = (image.shape[1] // self.stride, image.shape[2] // self.stride)
        return {"scores": (F.interpolate(probabilities[None], size, mode="bilinear") + 1e-4).log()}


def export_teacher(teacher: Teacher, path: Path, photos: Sequence[Bgr]) -> None:
    network = TeacherNetwork(teacher).eval()
    info = ModelInfo(
        classes=teacher.classes,
        strides={},
        resize=ResizeRule(width=512, height=384),
        network={"name": "teacher", "backbone": BACKBONE},
    )
    agreement = write_model(network, network, info, path, photos, LABEL_MAKER)
    console.print(f"Wrote {path}. It agrees with PyTorch on {agreement:.2%} of pixels.")
