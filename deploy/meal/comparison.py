"""What is left of a meal, from one view before and one after. Always an estimate, with flags for doubts."""

import numpy as np
from pydantic import BaseModel

from deploy.meal.dish import Dish, food_on
from deploy.meal.doubts import fills_its_dish
from deploy.meal.ledger import HELPING_FROM, Ledger
from deploy.meal.matching import match, scale_for
from deploy.meal.memory import Memory
from deploy.meal.outlines import Outline, find_outlines
from deploy.meal.record import FoodLeft
from deploy.meal.tray import holds_a_serving, is_covered
from deploy.meal.view import View


class Comparison(BaseModel):
    remaining: float | None  # None only if the first view holds no food
    foods: dict[str, FoodLeft]
    flags: list[str]


def compare_views(before: View, after: View, min_bite: float) -> Comparison:
    flags = {view.problem for view in (before, after) if view.problem}
    dishes = [Dish.first_seen(outline, before, min_bite) for outline in find_outlines(before)]
    served = np.sum([dish.amounts for dish in dishes], axis=0)
    if not np.any(served):
        return Comparison(remaining=None, foods={}, flags=sorted(flags | {"no_food"}))
    outlines = find_outlines(after)
    places, zoom = match(dishes, outlines, after, None)
    left, missing = np.zeros_like(served), np.zeros_like(served)
    for dish in dishes:
        outline = places.get(dish)
        if outline is not None:
            now = Memory(after, outline, food_on(outline, after, min_bite), after.labels)
            scale, _ = dish.corrected_scale(now, scale_for(dish, outline, zoom))
            left += after.roles.count(after.labels, now.food) * scale
        if not dish.most_px or not holds_a_serving(dish.outline, before, min_bite):
            continue
        flags |= _doubts(dish.outline, before) | ({"depth_unknown"} if fills_its_dish(dish) else set())
        if outline is not None:
            flags |= _doubts(outline, after)
            continue
        flags.add("dish_missing")
        # A roll that has gone has most likely been eaten. A plate that has gone may have been full.
        if dish.outline.is_plate or after.problem:
            missing += dish.amounts
    strays = [outline for outline in outlines if outline not in places.values()]
    stray = np.sum([after.roles.count(after.labels, food_on(o, after, min_bite)) for o in strays], axis=0) / zoom
    # Food that belongs to no known dish may well be the missing one, unrecognised.
    left += stray if np.sum(stray) > 0.1 * missing.sum() else missing + stray
    if left.sum() > (1 + HELPING_FROM) * served.sum():
        flags.add("more_than_before")
    ledger = Ledger.opened_with(served)
    if left.sum() < served.sum():
        ledger.enter(left)
    return Comparison(
        remaining=ledger.remaining_rounded,
        foods=ledger.foods(before.roles.names, before.frame_px_per_px),
        flags=sorted(flags),
    )


def _doubts(outline: Outline, view: View) -> set[str]:
    return {
        flag for flag, holds in (("plate_cut_off", outline.is_cut_off), ("covered", is_covered(outline, view))) if holds
    }
