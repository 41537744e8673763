"""The encoder-decoder of the SegNets and ResSeg (Pinzón-Arenas et al., 2020), and the paper's eight layouts.

A stage is a list of kernel:filters. K is the number of classes, and * marks a residual stage.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from platewatch.training.models.network import Maps, timm_model
from platewatch.training.models.unpooling import UnpoolingNetwork


@dataclass(frozen=True)
class Layout:
    encoder: list[str]
    decoder: list[str]  # deepest first


_PLAIN = "3:64 3:64"
_V2_ENCODER = ["3:64 1:32 3:64", "1:64 3:128 1:64*", "1:64 3:256 1:256*"]
_D5_DEEP = ["3:128 3:128 1:128*"] * 3
LAYOUTS = {
    "segnet-d3": Layout([_PLAIN] * 3, [*[_PLAIN] * 2, "3:64 3:K"]),
    "segnet-d4": Layout([_PLAIN] * 4, [*[_PLAIN] * 3, "3:64 3:K"]),
    "segnet-d3-modified": Layout(["5:64 5:64", "3:64 3:128", "3:128 3:256"], ["3:256 3:128", "3:128 3:64", "5:64 5:K"]),
    "e-residual-v1": Layout(
        ["3:128 1:64 3:128", "1:128 3:256 1:128*", "1:128 3:512 1:512*"],
        ["1:512 3:512 1:128", "1:128 3:256 1:128", "3:128 1:128 3:K"],
    ),
    "e-residual-v2": Layout(_V2_ENCODER, ["1:256 3:256 1:64", "1:64 3:128 1:64", "3:64 1:64 3:K"]),
    "resseg-d3": Layout(_V2_ENCODER, ["1:256 3:256 1:64*", "1:64 3:128 1:64*", "3:64 1:64 3:K"]),
    "resseg-d5": Layout(
        ["3:32 3:64 3:64", "3:64 3:64 1:128*", *_D5_DEEP], [*_D5_DEEP, "3:64 3:64 1:64*", "3:64 3:64 3:K"]
    ),
    "segnet-vgg16": Layout(
        [_PLAIN, "3:128 3:128", "3:256 3:256 3:256", *["3:512 3:512 3:512"] * 2],
        ["3:512 3:512 3:512", "3:512 3:512 3:256", "3:256 3:256 3:128", "3:128 3:64", "3:64 3:K"],
    ),
}


def _normalised(channels_in: int, kernel: int, filters: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels_in, filters, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(filters)
    )


class Stage(nn.Module):
    def __init__(self, channels: int, description: str) -> None:
        super().__init__()
        shapes = [tuple(map(int, layer.split(":"))) for layer in description.rstrip("*").split() if "K" not in layer]
        self.layers = nn.ModuleList()
        for kernel, filters in shapes:
            self.layers.append(_normalised(channels, kernel, filters))
            channels = filters
        self.channels = channels
        self.shortcut = _normalised(shapes[0][1], 1, channels) if description.endswith("*") else None

    def forward(self, values: Tensor) -> Tensor:
        first: Tensor = self.layers[0](values).relu()
        values = first
        for layer in self.layers[1:]:
            values = layer(values)
            if self.shortcut and layer is self.layers[-1]:
                values = values + self.shortcut(first)
            values = values.relu()
        return values


class SegNet(UnpoolingNetwork):
    """The last convolution gives the scores as they are: a ReLU behind it would leave classes tied at zero."""

    def __init__(self, layout: Layout, class_count: int, pretrained_encoder: str | None) -> None:
        super().__init__()
        self.encoder = nn.ModuleList()
        self.decoder = nn.ModuleList()
        channels = 3
        for stages, descriptions in ((self.encoder, layout.encoder), (self.decoder, layout.decoder)):
            for description in descriptions:
                stages.append(stage := Stage(channels, description))
                channels = stage.channels
        kernel = int(layout.decoder[-1].split()[-1].removesuffix(":K"))
        self.head = nn.Conv2d(channels, class_count, kernel, padding=kernel // 2)
        if pretrained_encoder:
            self._copy_filters(timm_model(pretrained_encoder, True).get_submodule("features"))

    @torch.no_grad()
    def _copy_filters(self, source: nn.Module) -> None:
        for ours, theirs in zip(_convolutions(self.encoder), _convolutions(source), strict=True):
            ours.weight.copy_(theirs.weight)

    def forward(self, images: Tensor) -> Maps:
        values, places = self.normalise(images), []
        for stage in self.encoder:
            values, place = self.pooling.pool(stage(values))
            places.append(place)
        for stage in self.decoder:
            values = stage(self.pooling.unpool(values, places.pop()))
        return {"scores": self.head(values)}


def _convolutions(module: nn.Module) -> Sequence[nn.Conv2d]:
    return [layer for layer in module.modules() if isinstance(layer, nn.Conv2d)]
