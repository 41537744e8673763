"""The Feature Pyramid Network as in its paper (Lin et al., 2017), on a timm backbone."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from platewatch.deploy.errors import UserError
from platewatch.training.models.network import Maps, Network, timm_model

PYRAMID_STRIDES = (4, 8, 16, 32)
HEAD_CHANNELS = 128


def pyramid_backbone(name: str, pretrained: bool) -> tuple[nn.Module, list[int]]:
    """A backbone that gives its maps at the pyramid's strides, and their channels."""
    backbone = timm_model(name, pretrained, features_only=True, out_indices=tuple(range(-len(PYRAMID_STRIDES), 0)))
    try:
        with torch.no_grad():
            shapes = [maps.shape for maps in backbone.eval()(torch.zeros(1, 3, 64, 96))]
    except (AssertionError, RuntimeError):
        shapes = []
    if [shape[2:] for shape in shapes] != [(64 // stride, 96 // stride) for stride in PYRAMID_STRIDES]:
        raise UserError(
            f"{name} does not give maps at strides 4 to 32 for any input size, which a pyramid needs. "
            "Take a convolutional backbone, such as resnet18.a1_in1k."
        )
    return backbone.train(), [shape[1] for shape in shapes]


class Fpn(Network):
    """One head is shared by the levels, and their scores are added up at the finest."""

    stride = PYRAMID_STRIDES[0]

    def __init__(self, class_count: int, backbone: str, width: int, pretrained: bool) -> None:
        super().__init__()
        self.backbone, sources = pyramid_backbone(backbone, pretrained)
        self.laterals = nn.ModuleList(nn.Conv2d(channels, width, 1) for channels in sources)
        self.finishes = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in sources)
        self.shared = nn.Conv2d(width, HEAD_CHANNELS, 3, padding=1)
        self.head = nn.Conv2d(HEAD_CHANNELS, class_count, 1)

    def forward(self, images: Tensor) -> Maps:
        maps = self.backbone(self.normalise(images))
        merged = self.laterals[-1](maps[-1])
        scores = self._scores(merged, -1)
        for level in reversed(range(len(maps) - 1)):
            merged = self.laterals[level](maps[level]) + F.interpolate(merged, scale_factor=2.0)
            scores = self._scores(merged, level) + F.interpolate(scores, scale_factor=2.0, mode="bilinear")
        return {"scores": scores}

    def _scores(self, merged: Tensor, level: int) -> Tensor:
        scores: Tensor = self.head(self.shared(self.finishes[level](merged)).relu())
        return scores.float()
