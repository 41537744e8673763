"""Object contours: CEDN (Yang et al., 2016) and its top-down, deeply supervised form (Liu et al., 2017).

Beside the contour each predicts the classes, which makes it an ordinary model. Their decoders have batch norm.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from platewatch.training.models.network import Maps, timm_model
from platewatch.training.models.segnet import Stage
from platewatch.training.models.unpooling import UnpoolingNetwork

STAGE_CHANNELS = (64, 128, 256, 512, 512)
FC6_CHANNELS = 4096


class OnFrozenVgg(UnpoolingNetwork):
    def __init__(self, vgg: nn.Module) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(vgg.get_submodule("features").children()).requires_grad_(False)

    def encode(self, images: Tensor) -> tuple[Tensor, list[Tensor], list[object]]:
        """The last pooled map, and each stage's map and pooling places."""
        values = self.normalise(images)
        maps = []
        places = []
        for layer in self.encoder:
            if isinstance(layer, nn.MaxPool2d):
                maps.append(values)
                values, place = self.pooling.pool(values)
                places.append(place)
            else:
                values = layer(values)
        return values, maps, places


class Cedn(OnFrozenVgg):
    def __init__(self, class_count: int, backbone: str, pretrained: bool) -> None:
        super().__init__(vgg := timm_model(backbone, pretrained))
        self.fc6 = vgg.get_submodule("pre_logits.fc1").requires_grad_(False)
        self.narrowing = Stage(FC6_CHANNELS, "1:512")
        widths = zip(reversed(STAGE_CHANNELS), (512, 256, 128, 64, 32), strict=True)
        self.decoder = nn.ModuleList(Stage(channels, f"5:{filters}") for channels, filters in widths)
        self.head = nn.Conv2d(32, class_count, 5, padding=2)
        self.contour_head = nn.Conv2d(32, 1, 5, padding=2)

    def forward(self, images: Tensor) -> Maps:
        values, _, places = self.encode(images)
        values = self.narrowing(self.fc6(F.pad(values, [3] * 4)).relu())
        for stage in self.decoder:
            values = stage(self.pooling.unpool(values, places.pop()))
        return {"scores": self.head(values), "contour": self.contour_head(values)}


class TopDownCedn(OnFrozenVgg):
    def __init__(self, class_count: int, backbone: str, pretrained: bool) -> None:
        super().__init__(timm_model(backbone, pretrained))
        widths = (256, 256, 128, 64, 32)
        sources = zip((STAGE_CHANNELS[-1], *widths[:-1]), reversed(STAGE_CHANNELS), widths, strict=True)
        self.decoder = nn.ModuleList(Stage(above + beside, f"1:{width} 3:{width}") for above, beside, width in sources)
        self.contour_head = nn.ModuleList(nn.Conv2d(width, 1, 3, padding=1) for width in widths)
        self.head = nn.Conv2d(widths[-1], class_count, 3, padding=1)

    def forward(self, images: Tensor) -> Maps:
        values, maps, _ = self.encode(images)
        contours = {}
        for stage, side in zip(self.decoder, self.contour_head, strict=True):
            values = stage(torch.cat([F.interpolate(values, scale_factor=2.0), maps.pop()], dim=1))
            contours[f"contour at stride {2 ** len(maps)}" if maps else "contour"] = side(values)
        return {"scores": self.head(values), **contours}
