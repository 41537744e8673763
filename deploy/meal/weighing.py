"""Amounts beside areas. A weight is in pixels at the baseline's scale, times grams per cm².

Whether food has gone is always decided by area. The weight only says how much that was, so the model's guess at
density, which shifts with the light and the distance, can never move a reading by itself.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from platewatch.deploy.arrays import Array
from platewatch.deploy.meal.memory import Memory

MAX_DENSITY_RATIO = 2.5  # between what came or went and what was there
PLAINLY_EATEN_FROM = 0.25  # of a dish's food; after a move, a smaller change is more likely the model's


@dataclass(frozen=True, eq=False)
class Food:
    """By class."""

    areas: Array
    weights: Array

    @classmethod
    def seen_in(cls, memory: Memory, areas: Array) -> "Food":
        return cls(areas, areas * _densities(memory))

    @property
    def area_px(self) -> float:
        return float(self.areas.sum())

    def __add__(self, other: "Food") -> "Food":
        return Food(self.areas + other.areas, self.weights + other.weights)

    def scaled(self, factor: float) -> "Food":
        return Food(self.areas * factor, self.weights * factor)

    def changed_to(self, seen: "Food", is_eaten: bool) -> "Food":
        """What was `seen`, with a weight that has moved the way its area has. Unless `is_eaten`, in proportion."""
        if not (self.areas.any() and seen.areas.any()):
            return seen
        ratio = MAX_DENSITY_RATIO if is_eaten else 1.0
        weights = np.where(
            self.areas > 0, _bounded(self.areas, self.weights, seen.areas, seen.weights, ratio), seen.weights
        )
        total = _bounded(self.areas.sum(), self.weights.sum(), seen.areas.sum(), seen.weights.sum(), ratio)
        weights = np.where(seen.areas > 0, weights, 0)
        return Food(seen.areas, weights * total / weights.sum())


def total_of(foods: Iterable[Food]) -> Food:
    return reduce(Food.__add__, foods)


def _bounded(old_area: Array, old_weight: Array, area: Array, weight: Array, ratio: float) -> Array:
    change = (area - old_area) * old_weight / np.maximum(old_area, 1e-9)
    limits = old_weight + change * ratio, old_weight + change / ratio
    return np.asarray(np.clip(weight, np.minimum(*limits), np.maximum(*limits)))


def summed(memory: Memory, values: Array) -> Array:
    return np.bincount(memory.labels[memory.food], values[memory.food], len(memory.view.roles.names))


def _densities(memory: Memory) -> Array:
    """Each class's mean. One that is not there gets 1."""
    pixels = memory.areas
    return np.asarray(np.where(pixels > 0, summed(memory, memory.view.grams_per_cm2) / np.maximum(pixels, 1), 1))
