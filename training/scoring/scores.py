"""Scoring predicted class maps against masks that may be partly labelled."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from platewatch.deploy.arrays import Array, ClassMap
from platewatch.deploy.inference.classes import Role, SegmentClass
from platewatch.training.datasets.class_list import NOT_FOOD, SOME_FOOD, UNLABELLED, allowed_classes, food_table
from platewatch.training.scoring.boundaries import boundary_f1

ALL_BUT_FOOD = "not food"


@dataclass(frozen=True)
class Target:
    """Something to score: the mask values that belong to it, and those that leave it open. Both are 256 booleans."""

    members: Array
    open: Array
    in_the_mean: bool


def targets_of(classes: Sequence[SegmentClass]) -> dict[str, Target]:
    """The mean is over "not food" and the food groups, which sets that outline no plates or hands can share."""
    values = np.arange(256)
    targets = {ALL_BUT_FOOD: Target(~food_table(classes), values >= SOME_FOOD, True)}
    for index, segment_class in enumerate(classes):
        if segment_class.role is not Role.BACKGROUND:
            is_food = segment_class.role is Role.FOOD
            targets[segment_class.name] = Target(
                values == index, values >= (SOME_FOOD if is_food else NOT_FOOD), is_food
            )
    return targets


def mean_of(scores: Iterable[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return sum(known) / len(known) if known else None


@dataclass(frozen=True)
class Confusion:
    """Pixel counts, by mask value and predicted class. A score with nothing to measure is None."""

    classes: Sequence[SegmentClass]
    counts: Array

    @classmethod
    def empty(cls, classes: Sequence[SegmentClass]) -> "Confusion":
        return cls(classes, np.zeros((256, len(classes)), np.int64))

    @classmethod
    def of(cls, classes: Sequence[SegmentClass], truth: ClassMap, predicted: ClassMap) -> "Confusion":
        pairs = truth.astype(np.int32) * len(classes) + predicted
        counts = np.bincount(pairs.ravel(), minlength=256 * len(classes)).reshape(256, len(classes))
        counts[UNLABELLED] = 0
        return cls(classes, counts)

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(self.classes, self.counts + other.counts)

    def present(self) -> dict[str, Target]:
        totals = self.counts.sum(axis=1)
        return {name: t for name, t in targets_of(self.classes).items() if totals[t.members & ~t.open].any()}

    def iou(self, target: Target) -> float | None:
        shared, true, predicted = self._overlap(target)
        return shared / (true + predicted - shared) if true + predicted else None

    def accuracy(self, target: Target) -> float | None:
        shared, true, _ = self._overlap(target)
        return shared / true if true else None

    def _overlap(self, target: Target) -> tuple[int, int, int]:
        counts = self.counts * ~target.open[:, None]
        predicted = target.members[: len(self.classes)]
        true = counts[target.members]
        return int(true[:, predicted].sum()), int(true.sum()), int(counts[:, predicted].sum())

    def food_iou(self) -> float | None:
        return self.iou(self._all_food)

    def food_recall(self) -> float | None:
        return self.accuracy(self._all_food)

    @property
    def _all_food(self) -> Target:
        return Target(food_table(self.classes), np.arange(256) == UNLABELLED, False)

    def wrong_share(self) -> float:
        return float(self.counts[~allowed_classes(self.classes)].sum() / max(self.counts.sum(), 1))

    def iou_by_class(self) -> dict[str, float | None]:
        return {name: self.iou(target) for name, target in self.present().items() if target.in_the_mean}

    def mean_iou(self) -> float | None:
        return mean_of(self.iou_by_class().values())


def boundary_scores(confusion: Confusion, truth: ClassMap, predicted: ClassMap) -> dict[str, float | None]:
    """For the classes that this one photo's mask holds."""
    return {
        name: boundary_f1(target.members.take(truth), target.members.take(predicted), ~target.open.take(truth))
        for name, target in confusion.present().items()
    }
