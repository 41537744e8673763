"""A light Feature Pyramid Network (Lin et al., 2017): narrow, with depthwise convolutions, on a timm backbone."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from platewatch.deploy.inference.classes import Role, SegmentClass
from platewatch.training.models.fpn import PYRAMID_STRIDES, pyramid_backbone
from platewatch.training.models.network import Maps, Network, timm_model
from platewatch.training.models.normalise import Normalise, fold_into_stem

CONTEXT_LEVEL, HEAD_CHANNELS = 2, 48
ANY_FOOD = ""  # the name of the row that says food of whatever group; no class can have it


def _pointwise(channels_in: int, channels_out: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(channels_in, channels_out, 1, bias=False), nn.BatchNorm2d(channels_out))


def _separable(channels: int, kernel: int) -> nn.Sequential:
    depthwise = nn.Conv2d(channels, channels, kernel, padding=kernel // 2, groups=channels, bias=False)
    return nn.Sequential(depthwise, nn.BatchNorm2d(channels), nn.ReLU(), *_pointwise(channels, channels), nn.ReLU())


class BiteNetwork(nn.Module):
    """Food or smear, in a close-up. The trunk has learned to ignore both, so this trains a copy of its first stages."""

    def __init__(self, trunk: nn.Module, name: str) -> None:
        super().__init__()
        self.normalise: nn.Module = Normalise()
        levels = tuple(range(-len(PYRAMID_STRIDES), -1))
        # This kind of feature reader drops the stages after its last map.
        self.backbone = timm_model(name, False, features_only=True, feature_cls="getter", out_indices=levels)
        self.backbone.get_submodule("model").load_state_dict(trunk.state_dict(), strict=False)
        sources = self.backbone.feature_info.channels()  # type: ignore[union-attr, operator]
        self.laterals = nn.ModuleList(_pointwise(channels, HEAD_CHANNELS) for channels in sources)
        self.merges = nn.ModuleList(_separable(HEAD_CHANNELS, 3) for _ in sources)
        self.last = nn.Conv2d(HEAD_CHANNELS, 1, 1)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.backbone(self.normalise(images))
        merged = self.merges[-1](self.laterals[-1](maps[-1]))
        for level in reversed(range(len(maps) - 1)):
            merged = self.merges[level](self.laterals[level](maps[level]) + F.interpolate(merged, scale_factor=2.0))
        logits: Tensor = self.last(merged)
        return logits


class LightFpn(Network):
    """It also gives two levels of its pyramid, `context` and `detail`, and what its later heads make of them.

    Where food is comes from the finest level. Which group it is comes from a coarse one, which sees a whole portion:
    from the finest, groups follow specks of colour and break up within one dish.
    """

    stride = PYRAMID_STRIDES[0]
    class_order: Tensor

    def __init__(self, classes: Sequence[SegmentClass], backbone: str, widths: Sequence[int], pretrained: bool) -> None:
        super().__init__()
        self.backbone, sources = pyramid_backbone(backbone, pretrained)
        self.laterals = nn.ModuleList(map(_pointwise, sources, widths))
        self.narrowings = nn.ModuleList(
            _pointwise(coarse, fine) if coarse != fine else nn.Identity() for fine, coarse in pairwise(widths)
        )
        self.merges = nn.ModuleList(
            _separable(width, 3 if level < CONTEXT_LEVEL else 5) for level, width in enumerate(widths)
        )
        self.context_channels = widths[CONTEXT_LEVEL]
        self._backbone_name = backbone
        self.contour_head: nn.Module | None = None
        self.bite_head: nn.Module | None = None
        self._fine_channels = sources[0] + widths[0] + widths[1]
        rows = self.head_rows(classes)
        self.kinds = nn.Conv2d(widths[0], len(rows["kinds"]), 1)
        self.groups = nn.Conv2d(self.context_channels, len(rows["groups"]), 1)
        joined = rows["kinds"][:-1] + rows["groups"]
        self.register_buffer(
            "class_order", torch.tensor([joined.index(c.name.casefold()) for c in classes]), persistent=False
        )

    def head_rows(self, classes: Sequence[SegmentClass]) -> dict[str, list[str]]:
        groups = [c.name.casefold() for c in classes if c.role is Role.FOOD]
        return {"kinds": [*(c.name.casefold() for c in classes if c.role is not Role.FOOD), ANY_FOOD], "groups": groups}

    def add_close_up_heads(self) -> None:
        """They train alone, so that the classes stay just as they are."""
        self.requires_grad_(False)
        entry = _pointwise(self._fine_channels, HEAD_CHANNELS)
        layers = (_separable(HEAD_CHANNELS, 3) for _ in range(4))
        self.contour_head = nn.Sequential(*entry, nn.ReLU(), *layers, nn.Conv2d(HEAD_CHANNELS, 1, 1))
        self.bite_head = BiteNetwork(self.backbone, self._backbone_name)

    def train(self, mode: bool = True) -> "LightFpn":
        super().train(mode and self.contour_head is None)
        for head in filter(None, (self.contour_head, self.bite_head)):
            head.train(mode)
        return self

    @torch.no_grad()
    def shift_odds_of_food(self, log_odds: float) -> None:
        assert self.kinds.bias is not None
        self.kinds.bias[-1] += log_odds

    def for_export(self) -> Network:
        network = super().for_export()
        for part in network.modules():
            if isinstance(part, LightFpn | BiteNetwork):
                part.normalise = fold_into_stem(part.backbone)
        return network

    def forward(self, images: Tensor) -> Maps:
        maps = self.backbone(self.normalise(images))
        merged = [self.merges[-1](self.laterals[-1](maps[-1]))]
        for level in reversed(range(len(maps) - 1)):
            from_above = F.interpolate(self.narrowings[level](merged[0]), scale_factor=2.0)
            merged.insert(0, self.merges[level](self.laterals[level](maps[level]) + from_above))
        kinds, context = self.kinds(merged[0]).float(), merged[CONTEXT_LEVEL]
        groups = F.interpolate(self.groups(context).float(), scale_factor=2.0**CONTEXT_LEVEL, mode="bilinear")
        # Training wants probabilities that add up. In use, doubt between groups must not count against food itself.
        groups = groups - (groups.logsumexp(dim=1, keepdim=True) if self.training else groups.amax(dim=1, keepdim=True))
        scores = torch.cat([kinds[:, :-1], kinds[:, -1:] + groups], dim=1)
        outputs = {"scores": scores.index_select(1, self.class_order), "context": context, "detail": merged[0]}
        if self.contour_head:
            # The pyramid has learned to smooth over the gaps within a food; the backbone's first map still has them.
            sources = [maps[0], merged[0], F.interpolate(merged[1], scale_factor=2.0)]
            outputs["contour"] = self.contour_head(torch.cat(sources, dim=1))
        if self.bite_head:
            outputs["bite"] = self.bite_head(images)
        return outputs
