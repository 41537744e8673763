"""One photo while it is labelled: a draft, and what has been clicked over it."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from platewatch.deploy.arrays import Bgr, ClassMap, Mask
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.perception.masks import dilate, iou, pieces, thick_parts
from platewatch.training.datasets.class_list import NOT_FOOD, UNLABELLED, food_table
from platewatch.training.labelling.clicks.sam import Point

UNDO_STEPS = 30
SLIVER_SHARE = 0.008  # of the photo's long side


class Worksheet:
    """Only `labels` is saved, so no draft that nobody has looked at ends up in the data set."""

    def __init__(self, path: Path, photo: Bgr, draft: ClassMap, labels: ClassMap | None) -> None:
        self.path, self.photo, self._draft = path, photo, draft
        self.labels = np.full_like(draft, UNLABELLED) if labels is None else labels
        self.outlines: list[Mask] = []  # for the last click, the chosen one first
        self._earlier = deque[ClassMap](maxlen=UNDO_STEPS)

    @property
    def shown(self) -> ClassMap:
        return np.where(self.labels == UNLABELLED, self._draft, self.labels)

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier)

    def offer(self, outlines: Sequence[tuple[Mask, float]], point: Point) -> None:
        """SAM is surest of a single piece or a whole dish. The draft knows better how far a food reaches."""
        height, width = self._draft.shape
        pixel = round(point.y * (height - 1)), round(point.x * (width - 1))
        region = next(piece for piece in pieces(self._draft == self._draft[pixel]) if piece[pixel])
        self.outlines = [mask for mask, _ in sorted(outlines, key=lambda each: -each[1] - iou(each[0], region))]

    def paint(self, label: int, classes: Sequence[SegmentClass]) -> None:
        """The chosen outline. The slivers of the draft's food that it leaves around itself go too."""
        outline, labels = self.outlines[0], self.labels.copy()
        radius_px = max(1, round(SLIVER_SHARE * max(labels.shape)))
        left = food_table(classes)[self._draft] & (labels == UNLABELLED) & ~outline
        labels[left & ~thick_parts(left, radius_px) & dilate(outline, 2 * radius_px)] = NOT_FOOD
        labels[outline] = label
        self._change_to(labels)

    def accept_draft(self) -> None:
        self._change_to(self.shown)

    def undo(self) -> None:
        self.labels, self.outlines = self._earlier.pop() if self._earlier else self.labels, []

    def _change_to(self, labels: ClassMap) -> None:
        self._earlier.append(self.labels)
        self.labels, self.outlines = labels, []
