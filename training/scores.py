"""Scoring predicted class maps against masks that may be partly labelled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deploy.arrays import Array, ClassMap
from deploy.inference.classes import Role, SegmentClass, indices_with_role
from training.datasets.class_list import SOME_FOOD, UNLABELLED, allowed_classes, food_table


@dataclass(frozen=True)
class Confusion:
    """Pixel counts, by mask value and predicted class. A score with nothing to measure is None."""

    classes: Sequence[SegmentClass]
    counts: Array

    @classmethod
    def of(cls, classes: Sequence[SegmentClass], truth: ClassMap, predicted: ClassMap) -> "Confusion":
        pairs = truth.astype(np.int32) * len(classes) + predicted
        counts = np.bincount(pairs.ravel(), minlength=256 * len(classes)).reshape(256, len(classes))
        counts[UNLABELLED] = 0
        return cls(classes, counts)

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(self.classes, self.counts + other.counts)

    def food_iou(self) -> float | None:
        return _iou(self.counts, food_table(self.classes))

    def wrong_share(self) -> float:
        return float(self.counts[~allowed_classes(self.classes)].sum() / max(self.counts.sum(), 1))

    def iou_by_class(self) -> dict[str, float]:
        """For "not food" and each food group in the masks. Food of unknown group cannot be scored, and is left out."""
        counts = self.counts.copy()
        counts[SOME_FOOD] = 0
        present = [index for index in indices_with_role(self.classes, Role.FOOD) if counts[index].any()]
        scores = {"not food": _iou(counts, ~food_table(self.classes))}
        scores |= {self.classes[index].name: _iou(counts, np.arange(256) == index) for index in present}
        return {name: score for name, score in scores.items() if score is not None}

    def mean_iou(self) -> float | None:
        scores = list(self.iou_by_class().values())
        return sum(scores) / len(scores) if scores else None


def _iou(counts: Array, members: Array) -> float | None:
    predicted = members[: counts.shape[1]]
    shared = counts[members][:, predicted].sum()
    either = counts[members].sum() + counts[:, predicted].sum() - shared
    return float(shared / either) if either else None
