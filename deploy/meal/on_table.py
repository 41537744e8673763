"""What a calibrated camera adds to a meal: cm², places in millimetres, and grams."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from platewatch.deploy.arrays import Array
from platewatch.deploy.meal.dishes.dish_track import DishTrack
from platewatch.deploy.meal.dishes.patch import zoom_of
from platewatch.deploy.meal.record import Grams
from platewatch.deploy.perception.observation import Ground


@dataclass(frozen=True)
class OnTable:
    """Food in the table's own units, by kind."""

    areas_cm2: Array
    centres_mm: Array  # kinds x 2
    grams: float

    @classmethod
    def of(cls, tracks: Sequence[DishTrack], ground: Ground) -> "OnTable":
        sums, grams = np.zeros((3, len(tracks[0].food.areas))), 0.0
        for track in tracks:
            dish, pose = track.map, track.patch.pose
            food = dish.food & ~dish.foreign
            places = np.rint(np.argwhere(food)[:, ::-1] @ pose[:, :2].T + pose[:, 2]).astype(int)
            columns, rows = places.clip(0, np.subtract(ground.area_cm2.shape[::-1], 1)).T
            cm2 = ground.area_cm2[rows, columns] * zoom_of(pose)
            for total, factor in zip(sums, (1, ground.x_mm[rows, columns], ground.y_mm[rows, columns]), strict=True):
                total += np.bincount(dish.kinds[food], cm2 * factor, len(total))
            grams += float(cm2 @ dish.density[food])
        return cls(sums[0], (sums[1:] / np.maximum(sums[0], 1e-9)).T, grams)

    @property
    def area_cm2(self) -> float:
        return round(float(self.areas_cm2.sum()), 1)

    def place_of(self, kinds: list[int]) -> dict[str, Any]:
        """The fields of `FoodLeft` for these kinds together."""
        areas_cm2 = self.areas_cm2[kinds]
        area_cm2 = round(float(areas_cm2.sum()), 1)
        centre_mm = np.average(self.centres_mm[kinds], 0, areas_cm2).round().tolist() if area_cm2 else None
        return {"area_cm2": area_cm2, "centre_mm": centre_mm}


def with_interval(grams: float | None, ground: Ground) -> Grams | None:
    if grams is None or ground.grams_interval is None:
        return None
    known = ground.grams_interval
    return Grams(
        estimate=round(grams), low=int(grams * known.low), high=math.ceil(grams * known.high), coverage=known.coverage
    )
