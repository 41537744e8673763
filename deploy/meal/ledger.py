"""The books of one meal: what was served and what is left. Food is conserved, so only the total counts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

from platewatch.deploy.meal.food import Food, Renaming
from platewatch.deploy.meal.settings import MealSettings

ROUNDING = 1e-6


@dataclass(frozen=True)
class Balance:
    served: Food
    left: Food
    lowest: Food  # `left` at its least since food was last served
    is_filling: bool = True  # nothing has been eaten since then
    helping: Food | None = None  # the last one, if there was more than the first
    dropped: float = 0.0  # the weight that went too quickly to have been eaten
    remaining_before_drop: float | None = None

    @property
    def remaining(self) -> float:
        return min(1.0, max(0.0, self.left.weight / self.served.weight))

    @property
    def remaining_by_area(self) -> float:
        return min(1.0, max(0.0, self.left.area / self.served.area))

    def with_found(self, found: Food) -> "Balance":
        return replace(self, served=self.served + found, left=self.left + found, lowest=self.lowest + found)

    def renamed(self, renaming: Renaming) -> "Balance":
        books: dict[str, Any] = {name: renaming(food) for name, food in vars(self).items() if isinstance(food, Food)}
        return replace(self, **books)


class Ledger:
    def __init__(self, balance: Balance, settings: MealSettings, is_by_volume: bool = False) -> None:
        self.balance, self._settings = balance, settings
        # The model's densities drift, so only an area tells that food has come or gone, unless depth has measured it.
        self._size: Callable[[Food], float] = attrgetter("weight" if is_by_volume else "area")
        self._step_start = self._previous_step_start = balance
        self._noise = settings.margin_of_volume * is_by_volume
        self._step_s = -math.inf
        self._allowance = 0.0

    def would_be_served(self, seen: Food, in_hand: float) -> bool:
        """Whether so much food is more than what was left, spread out or put back."""
        balance, size = self.balance, self._size
        spread = self._settings.helping_from + in_hand / balance.served.area
        least = self._noise if balance.is_filling else spread
        return size(seen) - size(balance.lowest) > least * size(balance.served) + ROUNDING

    def add_found(self, found: Food) -> None:
        """Food that had been there from the start, unseen."""
        self.balance = self.balance.with_found(found)
        self._step_start = self._step_start.with_found(found)
        self._previous_step_start = self._previous_step_start.with_found(found)

    def rename(self, renaming: Renaming) -> None:
        balances = (self.balance, self._step_start, self._previous_step_start)
        self.balance, self._step_start, self._previous_step_start = (each.renamed(renaming) for each in balances)

    def enter(self, seen: Food, time_s: float, is_served: bool = False, allowance: float = 0.0) -> None:
        """`allowance` is the share that may go at once beyond a bite: a roll, or what was eaten out of sight."""
        if abs(seen.area - self.balance.left.area) + abs(seen.weight - self.balance.left.weight) < ROUNDING:
            return
        if time_s - self._step_s >= self._settings.step_s or not self._settings.is_continuous:
            if not self._is_level(self._step_start, self.balance.left):
                self._previous_step_start = self._step_start
            self._step_start = self.balance
            self._step_s, self._allowance = time_s, 0.0
        self._allowance = max(self._allowance, allowance)
        if self._undoes_previous_step(seen):
            # Something had been over the food, and nothing was eaten or served.
            self.balance = self._step_start = self._previous_step_start
            is_served = False
        self.balance = self._after(seen, is_served)

    def _undoes_previous_step(self, seen: Food) -> bool:
        before, between = self._previous_step_start, self._step_start
        jump = abs(self._size(between.left) - self._size(before.left))
        return self._is_level(before, seen) and jump > self._settings.last_bite * self._size(before.served)

    def _is_level(self, balance: Balance, seen: Food) -> bool:
        size = self._size
        return abs(size(seen) - size(balance.left)) < self._settings.hidden_food * size(balance.served)

    def _after(self, seen: Food, is_served: bool) -> Balance:
        old, start, settings = self.balance, self._step_start, self._settings
        left = old.left + old.left.net_change_to(seen) if seen.area else seen
        new = replace(old, left=left)
        if is_served:
            change = old.lowest.net_change_to(left)
            added = Food(change.areas.clip(0), change.weights.clip(0))
            helping = added if not old.is_filling else old.helping and old.helping + added
            return replace(new, served=old.served + added, lowest=left, is_filling=True, helping=helping)
        size = self._size
        if size(left) < size(old.lowest) - (settings.eating_from * size(old.served) if old.is_filling else 0):
            new = replace(new, lowest=left, is_filling=False)
        drop = min(start.left.weight / new.served.weight, 1) - new.remaining
        if settings.is_bite_by_bite and drop > settings.sudden_drop_from + self._allowance:
            before = max(start.remaining, start.remaining_before_drop or 0.0)
            return replace(new, dropped=start.dropped + drop * new.served.weight, remaining_before_drop=before)
        return new
