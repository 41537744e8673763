"""The books of one meal: what was served and what is left, by class."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from platewatch.deploy.arrays import Array
from platewatch.deploy.meal.record import FoodLeft
from platewatch.deploy.meal.weighing import Food

# As shares of the area served.
EATING_FROM = 0.04
HELPING_FROM = 0.2  # less growth than this is food being spread out
SUDDEN_DROP_FROM = 0.25
LEAST_REMAINING = 0.001  # 0 is kept for a plate that has been seen to be empty
MIN_GROUP = 0.02  # a smaller group is the model's speckle, and counts only towards the total


@dataclass
class Ledger:
    served: Food
    left: Food
    lowest: Food  # `left` at its least since the last serving
    is_filling: bool = True  # nothing has been eaten since food was last served
    flags: set[str] = field(default_factory=set)
    remaining_before_drop: float | None = None

    @classmethod
    def opened_with(cls, food: Food) -> "Ledger":
        return cls(food, food, food)

    @property
    def served_px(self) -> float:
        return self.served.area_px

    @property
    def left_px(self) -> float:
        return self.left.area_px

    @property
    def remaining(self) -> float:
        return min(1.0, float(self.left.weights.sum() / self.served.weights.sum()))

    @property
    def remaining_rounded(self) -> float:
        return max(round(self.remaining, 3), LEAST_REMAINING if self.left_px else 0.0)

    def foods(self, names: Sequence[str], frame_px_per_px: float) -> dict[str, FoodLeft]:
        shares = (self.left.weights / np.maximum(self.served.weights, 1e-9)).tolist()
        left, served = self.left.areas.tolist(), self.served.areas.tolist()
        return {
            names[index]: FoodLeft(
                remaining=round(min(1.0, max(0.0, shares[index])), 3),
                area_px=round(left[index] * frame_px_per_px),
                served_px=round(served[index] * frame_px_per_px),
            )
            for index in np.flatnonzero(self.served.areas >= MIN_GROUP * self.served_px).tolist()
        }

    def enter(self, seen: Food, is_new_dish: bool = False) -> None:
        """Book a new steady measurement."""
        before, before_px, served_px = self.remaining, self.left_px, self.served_px
        self.left = self.left + _net_change(self.left, seen) if seen.area_px else seen
        growth_px = self.left_px - self.lowest.area_px
        if growth_px > (0 if self.is_filling or is_new_dish else HELPING_FROM * served_px):
            if not self.is_filling:
                self.flags.add("second_helping")
            self.served = self.served + _net_change(self.lowest, self.left)
            self.lowest, self.is_filling = self.left, True
        elif growth_px < (-EATING_FROM * served_px if self.is_filling else 0):
            self.lowest, self.is_filling = self.left, False
        if max(before - self.remaining, (min(before_px, served_px) - self.left_px) / served_px) > SUDDEN_DROP_FROM:
            self.flags.add("sudden_drop")
            self.remaining_before_drop = max(before, self.remaining_before_drop or 0.0)


def _net_change(old: Food, new: Food) -> Food:
    return Food(_shared_out(old.areas, new.areas), _shared_out(old.weights, new.weights))


def _shared_out(old: Array, new: Array) -> Array:
    """The change in the total, shared among the classes that moved that way.

    Food that passes from one class to another leaves the total alone, and so is neither eaten nor served.
    """
    net = new.sum() - old.sum()
    moved = np.maximum((new - old) * np.sign(net), 0)
    return np.asarray(net * moved / moved.sum()) if moved.any() else moved
