"""What is left of a meal, from one view before and one after. Always an estimate, with flags for doubts."""

import math

from pydantic import BaseModel

from platewatch.deploy.meal.covers import is_covered
from platewatch.deploy.meal.dish import Dish, as_seen
from platewatch.deploy.meal.doubts import fills_its_dish
from platewatch.deploy.meal.ledger import HELPING_FROM, Ledger
from platewatch.deploy.meal.matching import match, scale_for
from platewatch.deploy.meal.memory import Memory
from platewatch.deploy.meal.on_table import OnTable, with_interval
from platewatch.deploy.meal.record import Basis, FoodLeft, Grams, IfKnown
from platewatch.deploy.meal.tray import holds_a_serving
from platewatch.deploy.meal.weighing import PLAINLY_EATEN_FROM, Food, total_of
from platewatch.deploy.perception.outlines import Outline, find_outlines
from platewatch.deploy.perception.view import View

SAME_DISTANCE_WITHIN = 0.2  # of the log of a dish's area


class Comparison(BaseModel):
    remaining: float | None  # None only if the first view holds no food
    foods: dict[str, FoodLeft]
    flags: list[str]
    basis: Basis
    area_cm2: IfKnown[float] = None
    grams: IfKnown[Grams] = None
    served_grams: IfKnown[Grams] = None


def compare_views(before: View, after: View, min_bite: float) -> Comparison:
    flags = {view.problem for view in (before, after) if view.problem}
    dishes = [Dish.first_seen(outline, before, min_bite) for outline in find_outlines(before)]
    basis: Basis = "area" if before.mass is None else "amount"
    if not any(dish.most_px for dish in dishes):
        return Comparison(remaining=None, foods={}, flags=sorted(flags | {"no_food"}), basis=basis)

    leftovers, doubts = _leftovers(dishes, after)
    served = total_of(dish.food for dish in dishes)
    left = total_of([served.scaled(0), *(food for _, food in leftovers)])
    if left.area_px > (1 + HELPING_FROM) * served.area_px:
        doubts.add("more_than_before")
    ledger = Ledger.opened_with(served)
    if left.weights.sum() < served.weights.sum():
        # An area that has grown would be booked as a second helping.
        ledger.enter(Food(left.areas * min(1, (1 - 1e-6) * served.area_px / max(left.area_px, 1)), left.weights))

    foods = ledger.foods(before.roles.names, before.frame_px_per_px)
    at_first = OnTable.of([(dish.memory, dish.food) for dish in dishes], before.ground) if before.ground else None
    on_table = OnTable.of(leftovers, after.ground) if after.ground and leftovers else None
    return Comparison(
        remaining=ledger.remaining_rounded,
        foods=on_table.added_to(foods, before.roles.names) if on_table else foods,
        flags=sorted(flags | doubts),
        basis=basis,
        area_cm2=on_table.area_cm2 if on_table else None,
        grams=with_interval(on_table.grams if on_table else None, after.ground),
        served_grams=with_interval(at_first.grams if at_first else None, before.ground),
    )


def _leftovers(dishes: list[Dish], after: View) -> tuple[list[tuple[Memory, Food]], set[str]]:
    """All the food that counts as left, at the first view's scale, and the flags for what is in doubt."""
    before, min_bite = dishes[0].memory.view, dishes[0].min_bite
    outlines = find_outlines(after)
    places, zoom = match(dishes, outlines, after, None)
    seen = []
    missing = []
    flags = set()
    for dish in dishes:
        if outline := places.get(dish):
            now = as_seen(outline, after, min_bite)
            seen.append((now, _food_left(dish, now, scale_for(dish, outline, zoom))))
        if not dish.most_px or not holds_a_serving(dish.outline, before, min_bite):
            continue
        flags |= _doubts(dish.outline, before) | ({"depth_unknown"} if fills_its_dish(dish) else set())
        flags |= _doubts(outline, after) if outline else {"dish_missing"}
        # A roll that has gone has most likely been eaten. A plate that has gone may have been full.
        if not outline and (dish.outline.is_plate or after.problem):
            missing.append((dish.memory, dish.food))
    unclaimed = [as_seen(outline, after, min_bite) for outline in outlines if outline not in places.values()]
    strays = [(now, Food.seen_in(now, now.areas / zoom)) for now in unclaimed]
    # Food that belongs to no known dish may well be the missing one, unrecognised.
    is_found = sum(food.area_px for _, food in strays) > 0.1 * sum(food.area_px for _, food in missing)
    return seen + strays + ([] if is_found else missing), flags


def _food_left(dish: Dish, now: Memory, scale: float) -> Food:
    """From one distance the two weights can be set against each other. From another, the model's densities shift."""
    is_as_near = abs(math.log(scale)) < SAME_DISTANCE_WITHIN
    scale, is_untouched = dish.corrected_scale(now, scale, top_too=is_as_near and now.view.mass is not None)
    food = Food.seen_in(now, now.areas * scale)
    if is_untouched or is_as_near:
        return dish.food if is_untouched else food
    return dish.food.changed_to(food, is_eaten=food.area_px < (1 - PLAINLY_EATEN_FROM) * dish.most_px)


def _doubts(outline: Outline, view: View) -> set[str]:
    doubts = {"plate_cut_off": outline.is_cut_off, "covered": is_covered(outline, view)}
    return {flag for flag, holds in doubts.items() if holds}
