"""So much food, by class. Areas are in cells of the meal's first view, and weights in those cells times g/cm²."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from platewatch.deploy.arrays import Array


@dataclass(frozen=True, eq=False)
class Food:
    areas: Array
    weights: Array

    @cached_property
    def area(self) -> float:
        return float(self.areas.sum())

    @cached_property
    def weight(self) -> float:
        return float(self.weights.sum())

    def __add__(self, other: "Food") -> "Food":
        return Food(self.areas + other.areas, self.weights + other.weights)

    def __mul__(self, factor: float) -> "Food":
        return Food(self.areas * factor, self.weights * factor)

    def net_change_to(self, other: "Food") -> "Food":
        """The change in the total, shared among the classes that moved that way.

        Food that passes from one class to another leaves the total alone, and so is neither eaten nor served.
        """
        return Food(_shared_out(other.areas - self.areas), _shared_out(other.weights - self.weights))


def total_of(foods: Iterable[Food]) -> Food:
    return reduce(Food.__add__, foods)


def _shared_out(changes: Array) -> Array:
    net = changes.sum()
    moved = np.maximum(changes * np.sign(net), 0)
    return np.asarray(net * moved / moved.sum()) if moved.any() else moved
