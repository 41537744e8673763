"""Which losses a network learns by, from what it gives and what its crops hold."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.training.datasets.hints import HINT_CHANNELS
from platewatch.training.loss import PartialLabelLoss, bite_loss, contour_loss, refinement_loss
from platewatch.training.models.light_fpn import LightFpn
from platewatch.training.models.network import Network

HINT_WEIGHT = 2.0


class Learner(nn.Module):
    """A network with its loss: a batch of crops in, one number out."""

    def __init__(
        self, network: Network, classes: Sequence[SegmentClass], distils: bool = False, is_plain: bool = False
    ) -> None:
        super().__init__()
        self.network = network
        self.label_loss = PartialLabelLoss(classes, is_plain)
        if distils:
            if not isinstance(network, LightFpn):
                raise UserError("--distil needs --model fpn.")
            self.to_hints = nn.Conv2d(network.context_channels, HINT_CHANNELS, 1)

    def forward(
        self,
        images: Tensor,
        masks: Tensor,
        hints: Tensor | None = None,
        saliency: Tensor | None = None,
        contours: Tensor | None = None,
    ) -> Tensor:
        maps = self.network(images)
        loss: Tensor = self.label_loss(maps["scores"], masks) if maps["scores"].requires_grad else torch.zeros(())
        if contours is not None:
            sides = [contour_loss(logits, contours) for name, logits in maps.items() if name.startswith("contour")]
            loss = loss + torch.stack(sides).mean()
        if "bite" in maps:
            loss = loss + bite_loss(maps["bite"], masks, self.label_loss.is_food)
        if hints is not None:
            loss = loss + HINT_WEIGHT * self._unlike(maps["context"], hints.float())
        if saliency is not None:
            loss = loss + refinement_loss(maps["scores"], masks, saliency, self.label_loss.is_food)
        return loss

    def _unlike(self, context: Tensor, hints: Tensor) -> Tensor:
        predicted = F.normalize(self.to_hints(context).float().permute(0, 2, 3, 1), dim=-1)
        weight: Tensor = hints.norm(dim=-1).sum()
        return (weight - (predicted * hints).sum()) / weight.clamp(min=1)
