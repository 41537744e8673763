"""The training loss, for masks that may say only "food", "not food" or nothing about a pixel."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from platewatch.deploy.inference.classes import SegmentClass
from platewatch.training.datasets.class_list import SOME_FOOD, UNLABELLED, allowed_classes, food_table
from platewatch.training.datasets.contour_planes import CONTOUR, PLAIN, PROBABLY_PLAIN
from platewatch.training.drawing.sprite import NO_SALIENCY

EPSILON, WORST_CELLS = 1e-6, 8
GROUP_WEIGHT, SALIENCY_WEIGHT, CONTOUR_WEIGHT = 0.6, 0.08, 10


class PartialLabelLoss(nn.Module):
    """Cross-entropy on the summed probability of the classes that a label allows, plus terms on food alone.

    `remaining` rests on where food is, whatever its group, so that question is asked again by itself: per pixel,
    and as an overlap per crop, which gives a last small bite as much say as a full plate.
    """

    allowed: Tensor
    is_food: Tensor

    def __init__(self, classes: Sequence[SegmentClass], is_plain: bool = False) -> None:
        super().__init__()
        self._is_plain = is_plain  # the cross-entropy alone
        self.register_buffer("allowed", torch.from_numpy(allowed_classes(classes)).float(), persistent=False)
        self.register_buffer("is_food", torch.from_numpy(food_table(classes)).float(), persistent=False)

    def forward(self, scores: Tensor, masks: Tensor) -> Tensor:
        """`scores` is NxKxhxw; `masks` is NxHxW, a whole multiple larger."""
        stride = masks.shape[1] // scores.shape[2]
        # The two pixels on either side of a cell's centre, so that outlines are not shifted by half a pixel.
        offsets = {stride // 2, (stride - 1) // 2}
        probabilities = scores.float().softmax(dim=1).permute(0, 2, 3, 1)
        losses = [self._loss(probabilities, masks[:, offset::stride, offset::stride].long()) for offset in offsets]
        return torch.stack(losses).mean()

    def _loss(self, probabilities: Tensor, labels: Tensor) -> Tensor:
        known = (labels != UNLABELLED).float()
        truly_food = self.is_food[labels]
        any_food = (probabilities * self.is_food[: probabilities.shape[-1]]).sum(dim=-1)
        right_class = (probabilities * self.allowed[labels]).sum(dim=-1)
        if self._is_plain:
            return -((right_class + EPSILON).log() * known).sum() / known.sum().clamp(min=1)
        right_side = torch.where(truly_food > 0, any_food, 1 - any_food).clamp(min=0)
        per_pixel = -(right_class + EPSILON).log() - 0.5 * (right_side + EPSILON).log()
        food = any_food * known
        shared = (food * truly_food).sum(dim=(1, 2))
        total = (food + truly_food).sum(dim=(1, 2))
        overlap = (2 * shared + 30) / (total + 30)  # the constant keeps crops without food from dominating
        # Food is a small part of a view, so its groups would otherwise count for little beside the table's pixels.
        grouped = truly_food * (labels != SOME_FOOD)
        wrong_group = ((any_food + EPSILON).log() - (right_class + EPSILON).log()) * grouped
        return (
            (per_pixel * known).sum() / known.sum().clamp(min=1)
            + 0.5 * (1 - overlap).mean()
            + GROUP_WEIGHT * wrong_group.sum() / grouped.sum().clamp(min=0.05 * labels.numel())
        )


def refinement_loss(scores: Tensor, masks: Tensor, saliency: Tensor, is_food: Tensor) -> Tensor:
    """InferCam's activation-aware mask refinement: saliency counts as far as it agrees with the mask on background."""
    stride = masks.shape[1] // scores.shape[2]
    masks, saliency = (plane[:, stride // 2 :: stride, stride // 2 :: stride] for plane in (masks, saliency))
    known = saliency != NO_SALIENCY
    plain = 1 - (saliency.float() - 1) / 254
    by_mask = known & (is_food[masks.long()] == 0) & (masks != UNLABELLED)
    by_saliency = known & (plain > 0.5)
    agreement = (by_mask & by_saliency).sum(dim=(1, 2)) / (by_mask | by_saliency).sum(dim=(1, 2)).clamp(min=1)
    food = (
        (scores.float().softmax(dim=1) * is_food[: scores.shape[1], None, None]).sum(dim=1).clamp(EPSILON, 1 - EPSILON)
    )
    entropy = -(plain * (1 - food).log() + (1 - plain) * food.log()) * known
    return SALIENCY_WEIGHT * (agreement.expm1() * entropy.sum(dim=(1, 2)) / known.sum(dim=(1, 2)).clamp(min=1)).mean()


def contour_loss(logits: Tensor, planes: Tensor) -> Tensor:
    """Cross-entropy in which a contour weighs 10 times the rest, or less at a coarser stride, where it is less rare."""
    stride = planes.shape[1] // logits.shape[2]
    is_contour = F.max_pool2d((planes == CONTOUR).float()[:, None], stride)
    sureness = F.avg_pool2d(((planes == PLAIN) + 0.4 * (planes == PROBABLY_PLAIN))[:, None], stride)
    weights = torch.where(is_contour > 0, max(1, CONTOUR_WEIGHT / stride), sureness)
    return F.binary_cross_entropy_with_logits(logits.float(), is_contour, weights)


def bite_loss(logits: Tensor, masks: Tensor, is_food: Tensor) -> Tensor:
    """Food or not. One false spot or one missed piece decides a plate, so the worst cells count again."""
    stride = masks.shape[1] // logits.shape[2]
    food, unknown = (
        F.avg_pool2d(plane[:, None], stride) for plane in (is_food[masks.long()], (masks == UNLABELLED).float())
    )
    missed = F.softplus(-logits.float()) * food
    false = F.softplus(logits.float()) * (1 - food) * (unknown == 0)
    far_from_food = F.max_pool2d(food, 3, 1, 1) == 0
    worst_false = (false * far_from_food).flatten(1).topk(WORST_CELLS).values.mean()
    per_food = (missed.sum(dim=(1, 2, 3)) / (food.sum(dim=(1, 2, 3)) + 5)).mean()
    return 2 * (missed + false).mean() + 0.3 * (worst_false + per_food)
