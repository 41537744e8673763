"""So much food, by kind. Areas are in cells of the meal's first view, and weights in those cells times density."""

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
        """The change in the total, shared among the kinds that moved that way.

        Food that passes from one kind to another leaves the total alone, and so is neither eaten nor served.
        """
        return Food(_shared_out(other.areas - self.areas), _shared_out(other.weights - self.weights))


@dataclass(frozen=True, eq=False)
class Renaming:
    """Kinds x kinds: the share of each column's food that is the row's from now on."""

    areas: Array
    weights: Array

    @classmethod
    def of(cls, held: Food, moves: Iterable[tuple[int, Food]]) -> "Renaming":
        """Each move is a kind, and the part of `held` that goes to it."""
        areas, weights = np.zeros((2, len(held.areas), len(held.areas)))
        for kind, part in moves:
            areas[kind] += part.areas / np.maximum(held.areas, 1e-9)
            weights[kind] += part.weights / np.maximum(held.weights, 1e-9)
        return cls(*(shares + np.diag(1 - shares.sum(axis=0)) for shares in (areas, weights)))

    def __call__(self, food: Food) -> Food:
        return Food(self.areas @ food.areas, self.weights @ food.weights)


def total_of(foods: Iterable[Food]) -> Food:
    return reduce(Food.__add__, foods)


def _shared_out(changes: Array) -> Array:
    net = changes.sum()
    moved = np.maximum(changes * np.sign(net), 0)
    return np.asarray(net * moved / moved.sum()) if moved.any() else moved
