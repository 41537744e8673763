"""A light Feature Pyramid Network (Lin et al., 2017): narrow, with depthwise convolutions, on a timm backbone."""

import timm
import torch.nn.functional as F
from torch import Tensor, nn

from training.models.normalise import Normalise

PYRAMID_STRIDES = (4, 8, 16, 32)


def _pointwise(channels_in: int, channels_out: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(channels_in, channels_out, 1, bias=False), nn.BatchNorm2d(channels_out))


def _separable(channels: int, kernel: int) -> nn.Sequential:
    depthwise = nn.Conv2d(channels, channels, kernel, padding=kernel // 2, groups=channels, bias=False)
    return nn.Sequential(depthwise, nn.BatchNorm2d(channels), nn.ReLU(), *_pointwise(channels, channels), nn.ReLU())


class LightFpn(nn.Module):
    """NxHxWx3 BGR to class scores at a quarter of the size."""

    stride = PYRAMID_STRIDES[0]

    def __init__(self, class_count: int, backbone: str, channels: int, pretrained: bool) -> None:
        super().__init__()
        self.normalise: nn.Module = Normalise()
        self.backbone = timm.create_model(
            backbone, pretrained=pretrained, features_only=True, out_indices=range(-len(PYRAMID_STRIDES), 0)
        )
        widths = self.backbone.feature_info.channels()  # type: ignore[union-attr, operator]
        self.laterals = nn.ModuleList(_pointwise(width, channels) for width in widths)
        self.merges = nn.ModuleList(_separable(channels, 3 if stride <= 8 else 5) for stride in PYRAMID_STRIDES)
        self.classifier = nn.Conv2d(channels, class_count, 1)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.backbone(self.normalise(images))
        merged = self.merges[-1](self.laterals[-1](maps[-1]))
        for level in reversed(range(len(maps) - 1)):
            merged = self.merges[level](self.laterals[level](maps[level]) + F.interpolate(merged, scale_factor=2.0))
        return self.classifier(merged)  # type: ignore[no-any-return]
