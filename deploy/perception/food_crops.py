"""A square around each food, for the recogniser. Its training crops are cut in the same way."""

from dataclasses import dataclass

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Mask
from platewatch.deploy.perception.close_up import CloseUp
from platewatch.deploy.perception.masks import area, dilate, pieces
from platewatch.deploy.perception.observation import Observation

INPUT_PX, PATCHES = 224, 16  # across
NEAR_CELLS = 2  # pieces so close together share a crop
MARGIN = 1.2
LEAST_SIDE_SHARE = 0.18  # of the frame's long side; a crumb is seen with its surroundings
MIN_FOOD_CELLS = 8
MAX_CROPS = 8


@dataclass(frozen=True, eq=False)
class FoodCrop:
    close_up: CloseUp
    food: Mask  # of the observation

    def coverage(self, view: Observation, patches: int = PATCHES) -> Array:
        """The share of each patch that is this food."""
        fine = self.close_up.of_view(self.food, view, 4 * patches).astype(np.float32)
        return cv2.resize(fine, (patches, patches), interpolation=cv2.INTER_AREA)


def food_crops(food: Mask, view: Observation) -> list[FoodCrop]:
    """The largest first."""
    groups = sorted((food & near for near in pieces(dilate(food, NEAR_CELLS))), key=area, reverse=True)[:MAX_CROPS]
    least_px = LEAST_SIDE_SHARE * max(view.frame_size)
    return [
        FoodCrop(CloseUp.around(group, view, MARGIN, least_px), group)
        for group in groups
        if area(group) >= MIN_FOOD_CELLS
    ]
