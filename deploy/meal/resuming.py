"""Going on with an earlier meal when its plate comes back, so that it is counted once."""

import numpy as np

from platewatch.deploy.meal.dish import Dish
from platewatch.deploy.meal.layout import layout_likeness
from platewatch.deploy.meal.ledger import Ledger
from platewatch.deploy.meal.meal import CloseLook, Identity, Meal
from platewatch.deploy.meal.record import EndReason, SavedDish, SavedMeal
from platewatch.deploy.meal.tray import MIN_DISH_SHARE
from platewatch.deploy.meal.weighing import Food, total_of

SAME_LAYOUT_FROM = 0.72
SAME_AREA_WITHIN = 0.12  # of what the dish was served
RESTART_GAP_S = 60.0
RETURN_GAP_S = 30 * 60.0
ENDED_FOR_GOOD = (EndReason.COMMAND, EndReason.TIME_LIMIT)
OUTDATED_FLAGS = {"interrupted", "end_unseen", "dish_missing", "plate_cut_off"}


def resume(earlier: SavedMeal, dishes: list[Dish], time_s: float, close_look: CloseLook | None) -> Meal | None:
    """The earlier meal, if these dishes hold its leftovers just as they lay."""
    record, progress = earlier.record, earlier.progress
    names = dishes[0].memory.view.roles.names
    was_interrupted = record.end_reason in (None, EndReason.INTERRUPTED)
    gap_s = time_s - (record.ended_s or record.last_seen_s)
    if abs(gap_s) > (RESTART_GAP_S if was_interrupted else RETURN_GAP_S) or list(progress.served) != names:
        return None
    least_px = MIN_DISH_SHARE * sum(progress.served.values())
    pairs = _pair([d for d in progress.dishes if d.food_px > least_px], [d for d in dishes if d.most_px > least_px])
    if record.end_reason is EndReason.RECORDING_ENDED or not pairs:
        return None
    areas = [np.array(list(by_name.values())) for by_name in (progress.served, progress.left)]
    for saved, dish in pairs:
        dish.scale, dish.most_px = _scale(saved, dish), saved.most_px
        dish.food = dish.food.scaled(dish.scale)
    seen = total_of(dish.food for dish in dishes)
    # A meal that was stored on the other basis goes on from its areas.
    is_weighed = progress.weights is not None and dishes[0].memory.view.mass is not None
    weights = np.array(progress.weights) if is_weighed else np.array(areas) * seen.weights.sum() / seen.area_px
    served, left = map(Food, areas, weights)
    for dish in dishes:
        dish.food = Food(dish.food.areas, dish.food.weights * _density(left) / _density(seen))
    identity = Identity(record.meal_id, record.sitting_id, record.subject, record.started_s)
    meal = Meal(identity, dishes, time_s, close_look)
    flags = set(record.flags - OUTDATED_FLAGS) | {"resumed"}
    meal.ledger = Ledger(
        served, left, lowest=left, is_filling=False, flags=flags, remaining_before_drop=record.remaining_before_drop
    )
    if record.ended_s is not None and record.end_reason in ENDED_FOR_GOOD:
        meal.ended = (record.ended_s, record.end_reason)
    return meal


def _density(food: Food) -> float:
    return float(food.weights.sum() / food.area_px) if food.area_px else 1.0


def _scale(saved: SavedDish, dish: Dish) -> float:
    return saved.baseline_area_px / dish.outline.area_px if saved.is_plate and dish.outline.is_plate else 1.0


def _pair(saved_dishes: list[SavedDish], dishes: list[Dish]) -> list[tuple[SavedDish, Dish]]:
    """Every dish with food on either side has to find its partner."""
    if len(saved_dishes) != len(dishes):
        return []
    pairs, free = [], list(dishes)
    for saved in saved_dishes:
        likeness = {dish: layout_likeness(saved.layout, dish.layout) for dish in free}
        dish = max(likeness, key=likeness.__getitem__)
        difference_px = abs(dish.areas.sum() * _scale(saved, dish) - saved.food_px)
        if likeness[dish] < SAME_LAYOUT_FROM or difference_px > SAME_AREA_WITHIN * saved.most_px:
            return []
        pairs.append((saved, dish))
        free.remove(dish)
    return pairs
