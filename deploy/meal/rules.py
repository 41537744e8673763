"""The part of the meal logic that users may set."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MealRules:
    min_bite: float = 0.002  # of a dish's area: about 1 cm² of a dinner plate
    plate_gone_s: float = 30.0
    max_meal_s: float = 2 * 3600.0
    announced_for_s: float = 10 * 60.0  # longer, and a subject's name might land on someone else's meal
