"""The recogniser's network: a frozen DINOv2 small, and an MLP on each patch with its surroundings."""

import torch
from torch import Tensor, nn

from platewatch.deploy.perception.food_crops import INPUT_PX, PATCHES
from platewatch.training.labelling.features import BACKBONE, CHANNELS
from platewatch.training.models.network import timm_model
from platewatch.training.models.normalise import Normalise

WINDOWS_PATCHES = (1.0, 2.5)  # the sigma of each
FEATURES = (len(WINDOWS_PATCHES) + 1) * CHANNELS
HIDDEN, DIMENSIONS = 2048, 256


def window(sigma_patches: float) -> Tensor:
    """Patches x patches: each row is a Gaussian around one patch, and adds up to 1."""
    places = torch.cartesian_prod(torch.arange(PATCHES), torch.arange(PATCHES)).float()
    return (-torch.cdist(places, places).square() / (2 * sigma_patches**2)).softmax(dim=1)


class Backbone(nn.Module):
    """Images to images x patches x FEATURES."""

    windows: Tensor

    def __init__(self, pretrained: bool = True) -> None:
        super().__init__()
        self.normalise, self.dino = Normalise(), timm_model(BACKBONE, pretrained, img_size=INPUT_PX)
        self.register_buffer("windows", torch.stack(list(map(window, WINDOWS_PATCHES))), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return self.features(self.tokens(images))

    def tokens(self, images: Tensor) -> Tensor:
        pixels = self.normalise(images).to(self.windows.dtype)
        tokens: Tensor = self.dino.forward_features(pixels)  # type: ignore[operator]
        return tokens

    def features(self, tokens: Tensor) -> Tensor:
        whole, patches = tokens[:, :1], tokens[:, -(PATCHES**2) :]
        return torch.cat([*(each @ patches for each in self.windows), whole.expand_as(patches)], dim=2)


class Head(nn.Module):
    def __init__(self, dropout: float = 0.0) -> None:
        super().__init__()
        self.direct = nn.Linear(FEATURES, DIMENSIONS)
        self.hidden = nn.Sequential(
            nn.Linear(FEATURES, HIDDEN), nn.GELU(), nn.Dropout(dropout), nn.Linear(HIDDEN, DIMENSIONS)
        )

    def forward(self, features: Tensor) -> Tensor:
        embeddings: Tensor = self.direct(features) + self.hidden(features)
        return embeddings
