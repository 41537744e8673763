"""From camera pixels to what ImageNet backbones expect."""

import torch
from timm.data.constants import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn


class Normalise(nn.Module):
    """NxHxWx3 BGR in 0..255 to Nx3xHxW RGB with ImageNet's mean and spread."""

    mean: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_DEFAULT_MEAN), persistent=False)
        self.register_buffer("spread", 255 * torch.tensor(IMAGENET_DEFAULT_STD), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return ((images.float().flip(-1) - self.mean) / self.spread).permute(0, 3, 1, 2)


class Centre(Normalise):
    """What is left of `Normalise` once its channel order and spread are in the first convolution."""

    def forward(self, images: Tensor) -> Tensor:
        return images.float().permute(0, 3, 1, 2) - self.mean.flip(0)[:, None, None]


@torch.no_grad()
def fold_into_stem(backbone: nn.Module) -> Centre:
    """Change the backbone so that `Centre` can stand in for `Normalise`, which saves two passes over each frame."""
    centre = Centre()
    stem = next(module for module in backbone.modules() if isinstance(module, nn.Conv2d))
    stem.weight.copy_((stem.weight / centre.spread[:, None, None]).flip(1))
    return centre
