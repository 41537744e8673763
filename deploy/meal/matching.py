"""Which outline in a new view is which known dish."""

import math
from collections.abc import Sequence

import numpy as np

from deploy.arrays import Array
from deploy.meal.dish import Dish, food_on
from deploy.meal.masks import mean_colour
from deploy.meal.outlines import Outline
from deploy.meal.view import View

UNMATCHED_COST = 1.1
MAX_AREA_RATIO = 3.5  # the camera at about half or twice the distance
MAX_STRAY = 0.35  # of the log of a dish's area, against the other dishes; more is a faulty outline
OTHER_FOOD_SHARE = 0.5
OTHER_FOOD_LEVELS = 14


def match(
    dishes: Sequence[Dish], outlines: Sequence[Outline], view: View, zoom: float | None
) -> tuple[dict[Dish, Outline], float]:
    """Pair dishes with outlines. Also gives `zoom`, areas now over areas remembered, finding it if it is None."""
    ratios = np.array([[o.area_px / d.outline.area_px for o in outlines] for d in dishes]).reshape(len(dishes), -1)
    both_plates = np.outer([d.outline.is_plate for d in dishes], [o.is_plate for o in outlines]).astype(bool)
    whole = both_plates & np.array([not o.is_cut_off for o in outlines], bool)
    zooms = [zoom] if zoom else [1.0, *(r for r in ratios[whole] if 1 / MAX_AREA_RATIO < r < MAX_AREA_RATIO)]
    foods = [view.roles.count(view.labels, view.food & outline.mask) for outline in outlines]
    apart = np.array([[_apart(d, o) for o in outlines] for d in dishes]).reshape(ratios.shape)

    def attempt(candidate: float) -> tuple[float, list[tuple[int, int]]]:
        unlike = [[_food_cost(d, food * d.scale / candidate) for food in foods] for d in dishes]
        sizes = np.minimum(np.abs(np.log(ratios / candidate)), np.where(whole, np.inf, 0.25)) * both_plates
        cost, pairs = _cheapest_first(apart + np.reshape(unlike, ratios.shape) + sizes)
        return cost + 0.1 * abs(math.log(candidate)), pairs

    best_zoom, (_, pairs) = min(((z, attempt(z)) for z in zooms), key=lambda tried: tried[1][0])
    measured = [ratios[pair] for pair in pairs if whole[pair]]
    return {dishes[d]: outlines[o] for d, o in pairs}, zoom or float(np.median(measured or [best_zoom]))


def _apart(dish: Dish, outline: Outline) -> float:
    distance = np.linalg.norm(dish.outline.centre - outline.centre) / math.hypot(*outline.mask.shape)
    return 0.6 * float(distance) + 0.45 * (dish.outline.is_plate != outline.is_plate)


def _food_cost(dish: Dish, amounts: Array) -> float:
    """Food goes down, and seldom changes group; a dish that never held food is no likely home for any."""
    larger = max(dish.most_px, amounts.sum(), 0.05 * dish.baseline_area_px)
    change = amounts - dish.amounts
    return float(0.3 * np.maximum(change, 0).sum() + 0.3 * max(change.sum(), 0) + 0.2 * max(-change.sum(), 0)) / larger


def _cheapest_first(costs: Array) -> tuple[float, list[tuple[int, int]]]:
    costs, pairs, total = costs.copy(), [], UNMATCHED_COST * len(costs)
    while costs.size and costs.min() < UNMATCHED_COST:
        row, column = divmod(int(costs.argmin()), costs.shape[1])
        total += costs[row, column] - UNMATCHED_COST
        pairs.append((row, column))
        costs[row] = costs[:, column] = np.inf
    return total, pairs


def scale_for(dish: Dish, outline: Outline, zoom: float) -> float:
    """Baseline pixels per pixel: by the dish's own outline where that can be trusted, else by the others'."""
    ratio = outline.area_px / dish.outline.area_px
    trusted = dish.outline.is_plate and outline.is_plate and abs(math.log(ratio / zoom)) < MAX_STRAY
    return dish.scale / (ratio if trusted else zoom)


def holds_other_food(dish: Dish, outline: Outline, view: View, scale: float) -> bool:
    """Groups alone would not do, since the model confuses them: the colour has to differ too."""
    food = food_on(outline, view, dish.min_bite)
    amounts = view.roles.count(view.labels, food) * scale
    new_px = np.maximum(amounts - dish.amounts, 0).sum()
    if not dish.memory.food.any() or new_px < max(OTHER_FOOD_SHARE * amounts.sum(), 0.3 * dish.most_px):
        return False
    before, now = dish.food_colour + 1, mean_colour(view.picture, food) + 1
    return bool(128 * np.abs(now / now.mean() - before / before.mean()).max() > OTHER_FOOD_LEVELS)
