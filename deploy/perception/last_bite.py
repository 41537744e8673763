"""Before a plate is called empty: a search of every part of it at the camera's own resolution."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Bgr, Mask
from platewatch.deploy.inference.classes import Role
from platewatch.deploy.inference.model_file import BITE_OUTPUT, CLASSES_OUTPUT
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.meal.dish import bite_px
from platewatch.deploy.meal.memory import CHANGE_LEVELS
from platewatch.deploy.perception.close_up import CloseUp
from platewatch.deploy.perception.masks import area, grown, pieces, shrunk
from platewatch.deploy.perception.outlines import Outline
from platewatch.deploy.perception.view import View

INPUT_PX = 160
OUTPUTS = (BITE_OUTPUT,)
CELL_PX = 128  # the rest of the input is context
# A small dish is enlarged. Beyond the upper size a bite is 30 pixels wide, and more would only cost time.
DISH_PX = (384, 640)
SEEN_SHARE_OF_BITE = 0.7  # the model may outline less of a small piece than there is
BITE_FROM = 100  # of 255: a missed bite does more harm than a smear that is taken for one
CELLS_PER_LOOK = 6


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

    def window(self, view: View) -> tuple[slice, slice]:
        inner = self.inner
        scale = np.divide(view.labels.shape[::-1], view.frame_size)
        (left, top), (right, bottom) = np.maximum(np.add([inner.left, inner.top], [[0.0], [inner.side]]) * scale, 0)
        return np.s_[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]


def cells_over(outline: Outline, view: View, min_bite: float) -> Iterator[Cell]:
    dish = CloseUp.around(outline.mask, view)
    count = math.ceil(min(max(dish.side, DISH_PX[0]), DISH_PX[1]) / CELL_PX - 0.4)
    step = dish.side / count
    side = step * INPUT_PX / CELL_PX
    region = outline.mask if view.hidden is None else outline.mask & ~grown(view.hidden, 1)
    for row, column in np.ndindex(count, count):
        close_up = CloseUp(
            dish.left + column * step - (side - step) / 2, dish.top + row * step - (side - step) / 2, side
        )
        cell = Cell(close_up, region, bite_px(outline, min_bite) * view.frame_px_per_px)
        if region[cell.window(view)].any():
            yield cell


def contrast_of(cells: Sequence[Cell], view: View) -> list[float]:
    """How far any spot in each cell stands out from the plate around it. Cells are searched from the highest."""
    spots = cv2.absdiff(view.picture, cv2.medianBlur(view.picture, 5)).max(axis=2)
    inside = {id(cell.region): cell.region for cell in cells}
    spots = spots * np.any([shrunk(region, 1) for region in inside.values()], axis=0)
    return [float(spots[cell.window(view)].max()) for cell in cells]


class LastBiteSearch:
    """The meal logic's `CloseLook`. Set `frame` before each view."""

    def __init__(self, segmenter: Segmenter, min_bite: float, cells_per_look: float = CELLS_PER_LOOK) -> None:
        self.frame: Bgr = np.zeros((1, 1, 3), np.uint8)
        self._segmenter = segmenter
        self._min_bite = min_bite
        self._cells_per_look = cells_per_look
        self._outputs = segmenter.model.offers(*OUTPUTS) or (CLASSES_OUTPUT,)
        self._outlines: list[Outline] = []
        self._waiting: list[Cell] = []
        self._find: tuple[Cell, Mask, Array] | None = None  # with the bite's place in the cell, and how that looked

    @property
    def found(self) -> bool:
        return self._find is not None

    def load(self) -> None:
        self._segmenter.load((INPUT_PX, INPUT_PX), self._outputs)

    def restart(self) -> None:
        self._outlines, self._find = [], None

    def is_bare(self, view: View, outlines: list[Outline]) -> bool:
        # The model is not asked again while a find lies untouched: in some frame it would miss it.
        if self._find and _lies_as_it_did(*self._find, self.frame):
            return False
        count = self._cells_per_look
        if self._find or outlines != self._outlines:
            if self._outlines and not self._find:
                count = math.inf  # a dish that moves in every view would otherwise never be searched to its end
            cells = [cell for outline in outlines for cell in cells_over(outline, view, self._min_bite)]
            self._outlines, self._find = outlines, None
            self._waiting = [cells[index] for index in np.argsort(contrast_of(cells, view))] if cells else []
        for _ in range(int(min(count, len(self._waiting)))):
            cell = self._waiting.pop()
            if (bite := self.bite_in(cell, view)) is not None:
                self._find = (cell, bite, cell.close_up.of_frame(self.frame, len(bite))[bite])
                return False
        return not self._waiting

    def bite_in(self, cell: Cell, view: View) -> Mask | None:
        maps = self._segmenter.maps(cell.close_up.of_frame(self.frame, INPUT_PX), self._outputs)
        food = (
            maps[BITE_OUTPUT] >= BITE_FROM if BITE_OUTPUT in maps else view.roles.mask(maps[CLASSES_OUTPUT], Role.FOOD)
        )
        if not food.any():
            return None
        side_px = len(food)
        food = food & cell.close_up.of_view(cell.region, view, side_px)
        margin_px = side_px * (INPUT_PX - CELL_PX) // INPUT_PX // 2
        least_px = SEEN_SHARE_OF_BITE * cell.bite_px * (side_px / cell.close_up.side) ** 2
        return next(
            (bite for bite in pieces(food, least_px) if area(bite[margin_px:-margin_px, margin_px:-margin_px])), None
        )


def _lies_as_it_did(cell: Cell, bite: Mask, pixels: Array, frame: Bgr) -> bool:
    return bool(cv2.absdiff(cell.close_up.of_frame(frame, len(bite))[bite], pixels).mean() < CHANGE_LEVELS / 2)
