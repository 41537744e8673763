"""The meal logic's requests for a closer look at a dish, and the answers."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Bgr, Mask
from platewatch.deploy.perception.close_up import CloseUp
from platewatch.deploy.perception.observation import Observation

INPUT_PX = 160
CELL_PX = 128  # the rest of the input is context
UNTOUCHED_LEVELS = 7


@dataclass(frozen=True, eq=False)
class Cell:
    close_up: CloseUp
    region: Mask  # the part of the view in which food counts
    bite_px: float  # of the frame

    @property
    def inner(self) -> CloseUp:
        side = self.close_up.side * CELL_PX / INPUT_PX
        margin = (self.close_up.side - side) / 2
        return CloseUp(self.close_up.left + margin, self.close_up.top + margin, side)

    def window(self, view: Observation) -> tuple[slice, slice]:
        inner = self.inner
        scale = np.divide(view.labels.shape[::-1], view.frame_size)
        (left, top), (right, bottom) = np.maximum(np.add([inner.left, inner.top], [[0.0], [inner.side]]) * scale, 0)
        return np.s_[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]


@dataclass(frozen=True, eq=False)
class Bite:
    cell: Cell
    mask: Mask  # its place in the cell
    pixels: Array  # and how that looked

    def lies_as_it_did(self, frame: Bgr) -> bool:
        now = self.cell.close_up.of_frame(frame, len(self.mask))[self.mask]
        return bool(cv2.absdiff(now, self.pixels).mean() < UNTOUCHED_LEVELS)


@dataclass(frozen=True, eq=False)
class CloseLook:
    """A request to search one dish. The masks are of the view."""

    region: Mask  # where food counts
    wanted: Mask  # the part of it that has yet to be searched
    bite_cells: float
    bite: Bite | None = None  # found earlier
    is_for_smears: bool = False  # the dish holds food; the question is which of the wanted cells hold none


@dataclass(frozen=True, eq=False)
class Finding:
    bare: Mask  # what was searched and holds nothing
    bite: Bite | None
    searched: Mask | None = None  # for smears
