"""What a calibrated camera adds to a meal: cm², places in millimetres, and grams."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from platewatch.deploy.arrays import Array
from platewatch.deploy.meal.dish import Dish
from platewatch.deploy.meal.ledger import Ledger
from platewatch.deploy.meal.memory import Memory
from platewatch.deploy.meal.record import FoodLeft, Grams, Measured
from platewatch.deploy.meal.weighing import Food, summed
from platewatch.deploy.perception.view import Ground


@dataclass(frozen=True)
class OnTable:
    """Food in the table's own units, by class."""

    areas_cm2: Array
    centres_mm: Array  # classes x 2
    grams: float

    @property
    def area_cm2(self) -> float:
        return round(float(self.areas_cm2.sum()), 1)

    def added_to(self, foods: dict[str, FoodLeft], names: Sequence[str]) -> dict[str, FoodLeft]:
        for name, food in foods.items():
            x_mm, y_mm = self.centres_mm[names.index(name)].round().tolist()
            food.area_cm2 = round(float(self.areas_cm2[names.index(name)]), 1)
            food.centre_mm = (x_mm, y_mm) if food.area_cm2 else None
        return foods

    @classmethod
    def of(cls, dishes: Sequence[tuple[Memory, Food]], ground: Ground) -> "OnTable":
        sums, grams = np.zeros((3, len(dishes[0][1].areas))), 0.0
        for memory, food in dishes:
            if food.areas.any() and memory.food.shape == ground.area_cm2.shape:
                dish = np.array([summed(memory, ground.area_cm2 * factor) for factor in (1, ground.x_mm, ground.y_mm)])
                sums += dish
                grams += dish[0].sum() * food.weights.sum() / food.areas.sum()
        return cls(sums[0], (sums[1:] / np.maximum(sums[0], 1e-9)).T, grams)


def with_interval(grams: float | None, ground: Ground | None) -> Grams | None:
    if grams is None or ground is None or ground.grams_interval is None:
        return None
    known = ground.grams_interval
    return Grams(
        estimate=round(grams), low=int(grams * known.low), high=math.ceil(grams * known.high), coverage=known.coverage
    )


class TableMeasure:
    """For one meal. It measures again only when a dish's memory or food has changed."""

    def __init__(self) -> None:
        self._last: tuple[list[object], OnTable] | None = None
        self._grams_per_weight: float | None = None

    def of(self, dishes: Sequence[Dish], ledger: Ledger, ground: Ground | None) -> tuple[OnTable | None, Measured]:
        if ground is None:
            return None, Measured()
        seen = [(dish.memory, dish.food) for dish in dishes]
        if self._last is None or self._last[0] != [ground, *seen]:
            self._last = ([ground, *seen], OnTable.of(seen, ground))
        on_table, weight = self._last[1], ledger.left.weights.sum()
        # Taken once, while the plate is full and the books have not yet had time to lag behind it.
        if on_table.grams and weight and self._grams_per_weight is None:
            self._grams_per_weight = on_table.grams / weight
        served = None if self._grams_per_weight is None else self._grams_per_weight * ledger.served.weights.sum()
        left_grams = with_interval(on_table.grams, ground)
        served_grams = with_interval(served, ground)
        return on_table, Measured(area_cm2=on_table.area_cm2, grams=left_grams, served_grams=served_grams)
