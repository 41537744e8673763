"""Ids of pieces or dishes that hold from frame to frame."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from platewatch.deploy.arrays import Array
from platewatch.deploy.meal.dishes.recognition import assign
from platewatch.deploy.perception.close_up import CloseUp

MISSED_LOOKS_KEPT = 5  # a piece that the model loses for a moment gets its id back


@dataclass
class Known:
    id: int
    centre: Array  # as shares of the main dish, so that the camera may shift and come nearer
    size: float
    missed: int = 0


class LastingIds:
    def __init__(self) -> None:
        self._known: list[Known] = []
        self._new_ids = itertools.count(1)

    def knows(self, wanted: int) -> bool:
        return any(known.id == wanted for known in self._known)

    def of(self, boxes_px: Sequence[Sequence[float] | Array], areas_px: Sequence[float], dish: CloseUp) -> list[int]:
        """A box is left, top, width and height."""
        seen = []
        for (left, top, width, height), area_px in zip(boxes_px, areas_px, strict=True):
            centre = np.array([left + width / 2 - dish.left, top + height / 2 - dish.top]) / dish.side
            seen.append(Known(0, centre, math.sqrt(max(area_px, 1)) / dish.side))
        pairs = assign(self._costs(seen)) if seen and self._known else []
        for old, new in pairs:
            seen[new].id = self._known[old].id
        for known in seen:
            known.id = known.id or next(self._new_ids)
        matched = {old for old, _ in pairs}
        lost = [known for old, known in enumerate(self._known) if old not in matched]
        for known in lost:
            known.missed += 1
        self._known = seen + [known for known in lost if known.missed <= MISSED_LOOKS_KEPT]
        return [known.id for known in seen]

    def _costs(self, seen: Sequence[Known]) -> Array:
        centres, known_centres = (np.array([each.centre for each in side]) for side in (seen, self._known))
        sizes, known_sizes = (np.array([each.size for each in side]) for side in (seen, self._known))
        apart = np.linalg.norm(known_centres[:, None] - centres, axis=2) / np.maximum(known_sizes[:, None], sizes)
        return np.asarray(1.5 * apart + np.abs(np.log(known_sizes[:, None] / sizes)))
