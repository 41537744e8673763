"""Searching a dish at the camera's own resolution, which tells a last bite from a smear."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from platewatch.deploy.arrays import Bgr, Mask
from platewatch.deploy.inference.classes import Role
from platewatch.deploy.inference.model_file import BITE_OUTPUT, CLASSES_OUTPUT
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.perception.close_look import CELL_PX, INPUT_PX, Bite, Cell, CloseLook, Finding
from platewatch.deploy.perception.close_up import CloseUp
from platewatch.deploy.perception.masks import area, dilate, erode, pieces
from platewatch.deploy.perception.observation import Observation

OUTPUTS = (BITE_OUTPUT,)
# A small dish is enlarged. Beyond the upper size a bite is 30 pixels wide, and more would only cost time.
DISH_PX = (384, 640)
SEEN_SHARE_OF_BITE = 0.7  # the model may outline less of a small piece than there is
BITE_FROM = 100  # of 255: a missed bite does more harm than a smear that is taken for one
CELLS_PER_LOOK = 6  # of a fixed camera, whose next frame must not wait


def cells_over(look: CloseLook, view: Observation) -> Iterator[Cell]:
    dish = CloseUp.around(look.region, view)
    count = math.ceil(min(max(dish.side, DISH_PX[0]), DISH_PX[1]) / CELL_PX - 0.4)
    step = dish.side / count
    side = step * INPUT_PX / CELL_PX
    region = look.region if view.hidden is None else look.region & ~dilate(view.hidden, 1)
    for row, column in np.ndindex(count, count):
        close_up = CloseUp(
            dish.left + column * step - (side - step) / 2, dish.top + row * step - (side - step) / 2, side
        )
        cell = Cell(close_up, region, look.bite_cells * view.frame_px_per_px)
        if (look.wanted & look.region)[cell.window(view)].any():
            yield cell


def contrast_of(cells: Sequence[Cell], view: Observation) -> list[float]:
    """How far any spot in each cell stands out from the plate around it. Cells are searched from the highest."""
    spots = cv2.absdiff(view.picture, cv2.medianBlur(view.picture, 5)).max(axis=2)
    inside = {id(cell.region): cell.region for cell in cells}
    spots = spots * np.any([erode(region, 1) for region in inside.values()], axis=0)
    return [float(spots[cell.window(view)].max()) for cell in cells]


class LastBiteSearch:
    def __init__(self, segmenter: Segmenter) -> None:
        self._segmenter = segmenter
        self._outputs = segmenter.model.offers(*OUTPUTS) or (CLASSES_OUTPUT,)

    def load(self) -> None:
        self._segmenter.load((INPUT_PX, INPUT_PX), self._outputs)

    def search(self, frame: Bgr, view: Observation, look: CloseLook, max_cells: int | None = None) -> Finding:
        bare = np.zeros_like(look.region)
        # The model is not asked again while a find lies untouched: in some frame it would miss it.
        if look.bite and look.bite.lies_as_it_did(frame):
            return Finding(bare, look.bite)
        cells = list(cells_over(look, view)) if look.region.any() else []
        if look.is_for_smears:
            return self._smears(frame, view, cells[:max_cells])
        for index in np.argsort(contrast_of(cells, view))[::-1][:max_cells] if cells else ():
            cell = cells[index]
            if (bite := self.bite_in(frame, cell, view)) is not None:
                return Finding(bare, Bite(cell, bite, cell.close_up.of_frame(frame, len(bite))[bite]))
            bare[cell.window(view)] = True
        return Finding(bare, None)

    def _smears(self, frame: Bgr, view: Observation, cells: Sequence[Cell]) -> Finding:
        searched, food = np.zeros_like(view.food), np.zeros_like(view.food)
        for cell in cells:
            window = cell.window(view)
            searched[window] = True
            food[window] |= cell.close_up.to_view(self._food_in(frame, cell, view), view)[window]
        return Finding(searched & ~food, None, searched)

    def _food_in(self, frame: Bgr, cell: Cell, view: Observation) -> Mask:
        maps = self._segmenter.maps(cell.close_up.of_frame(frame, INPUT_PX), self._outputs)
        if BITE_OUTPUT in maps:
            return maps[BITE_OUTPUT] >= BITE_FROM
        return view.roles.mask(maps[CLASSES_OUTPUT], Role.FOOD)

    def bite_in(self, frame: Bgr, cell: Cell, view: Observation) -> Mask | None:
        food = self._food_in(frame, cell, view)
        if not food.any():
            return None
        side_px = len(food)
        food = food & cell.close_up.of_view(cell.region, view, side_px)
        margin_px = side_px * (INPUT_PX - CELL_PX) // INPUT_PX // 2
        least_px = SEEN_SHARE_OF_BITE * cell.bite_px * (side_px / cell.close_up.side) ** 2
        return next(
            (bite for bite in pieces(food, least_px) if area(bite[margin_px:-margin_px, margin_px:-margin_px])), None
        )
