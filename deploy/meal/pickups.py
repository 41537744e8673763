"""Rolls and fruit that have been taken up from the tray. They count as eaten, unless they come back or are cleared."""

from dataclasses import dataclass, replace

from platewatch.deploy.meal.food import Food, total_of
from platewatch.deploy.meal.settings import MealSettings


@dataclass(frozen=True)
class Pickup:
    time_s: float
    food: Food
    area_on_plates: float


class Pickups:
    def __init__(self, settings: MealSettings) -> None:
        self._settings = settings
        self._pickups: list[Pickup] = []

    @property
    def area(self) -> float:
        """So much may come back without being a second helping."""
        return sum(pickup.food.area for pickup in self._pickups)

    def note(self, taken: Food, time_s: float, area_on_plates: float) -> None:
        """`taken` is negative for food that is put back."""
        if taken.area > 0:
            self._pickups.append(Pickup(time_s, taken, area_on_plates))
        elif taken.area < 0:
            kept = max(0.0, 1 + taken.area / self.area) if self._pickups else 0.0
            self._pickups = [replace(pickup, food=pickup.food * kept) for pickup in self._pickups if kept]

    def weight_just_taken(self, time_s: float) -> float:
        return sum(pickup.food.weight for pickup in self._pickups if time_s - pickup.time_s <= self._settings.step_s)

    def cleared_with_tray(self, gone_s: float, area_on_plates: float, served_area: float) -> Food | None:
        """What was taken up just before the plates went, with nothing eaten since."""
        cleared = [
            pickup.food
            for pickup in self._pickups
            if gone_s - pickup.time_s < self._settings.clearing_s
            and pickup.area_on_plates - area_on_plates < self._settings.eating_from * served_area
        ]
        return total_of(cleared) if cleared else None
