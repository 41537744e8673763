"""Which outline in a new view is which known dish."""

import math
from collections.abc import Sequence

import numpy as np

from platewatch.deploy.arrays import Array, Mask
from platewatch.deploy.meal.assignment import assign
from platewatch.deploy.meal.dish import Dish
from platewatch.deploy.meal.memory import Memory
from platewatch.deploy.perception.masks import hue_of, share_of
from platewatch.deploy.perception.outlines import Outline
from platewatch.deploy.perception.view import View

MAX_AREA_RATIO = 3.5  # the camera at about half or twice the distance
MAX_ZOOMS_TRIED = 12
MAX_STRAY = 0.35  # of the log of a dish's area, against the other dishes; more is a faulty outline
ALL_FOOD_FROM = 0.65
OTHER_FOOD_SHARE = 0.5
OTHER_FOOD_HUE = 0.13


def match(
    dishes: Sequence[Dish], outlines: Sequence[Outline], view: View, zoom: float | None
) -> tuple[dict[Dish, Outline], float]:
    """Pair dishes with outlines. Also gives `zoom`, areas now over areas remembered, finding it if it is None."""
    if not dishes or not outlines:
        return {}, zoom or 1.0
    ratios = np.array([[outline.area_px / dish.expected_area_px for outline in outlines] for dish in dishes])
    both_plates = np.outer([dish.outline.is_plate for dish in dishes], [outline.is_plate for outline in outlines])
    whole = both_plates & np.array([not outline.is_cut_off for outline in outlines])
    foods = [view.food & outline.mask for outline in outlines]
    areas = np.array([view.roles.count(view.labels, food) for food in foods])
    hues_now = np.array([hue_of(view.picture, food) for food in foods])
    hues_apart = np.array([np.abs(hues_now - hue_of(d.memory.view.picture, d.memory.food)).max(axis=1) for d in dishes])
    places_apart = np.array([[_apart(dish, *seen) for seen in zip(outlines, foods, strict=True)] for dish in dishes])

    def attempt(candidate: float) -> tuple[float, list[tuple[int, int]]]:
        unlike = [
            _food_costs(dish, areas * dish.scale / dish.zoom_missed / candidate, hues_apart[row], both_plates[row])
            for row, dish in enumerate(dishes)
        ]
        sizes = np.minimum(np.abs(np.log(ratios / candidate)), np.where(whole, np.inf, 0.25)) * both_plates
        cost, pairs = assign(places_apart + np.array(unlike) + sizes)
        return cost + 0.1 * abs(math.log(candidate)), pairs

    plausible = sorted(
        (r for r in ratios[whole] if 1 / MAX_AREA_RATIO < r < MAX_AREA_RATIO), key=lambda r: abs(math.log(r))
    )
    zooms = [zoom] if zoom else [1.0, *plausible[:MAX_ZOOMS_TRIED]]
    best_zoom, (_, pairs) = min(((z, attempt(z)) for z in zooms), key=lambda tried: tried[1][0])
    # Large plates have the truest outlines.
    measured = [(dishes[d].outline.area_px ** 2, float(ratios[d, o])) for d, o in pairs if whole[d, o]]
    weights, values = np.array(measured or [(1.0, best_zoom)]).T
    mean_zoom = float(np.exp(np.average(np.log(values), weights=weights)))
    return {dishes[d]: outlines[o] for d, o in pairs}, zoom or mean_zoom


def _apart(dish: Dish, outline: Outline, food: Mask) -> float:
    distance = np.linalg.norm(dish.outline.centre - outline.centre) / math.hypot(*outline.mask.shape)
    # A roll on a napkin is a small, full plate in one view and loose food in the next.
    are_all_food = min(share_of(dish.memory.food, dish.outline.mask), share_of(food, outline.mask)) > ALL_FOOD_FROM
    return 0.3 * float(distance) + (0.1 if are_all_food else 0.35) * (dish.outline.is_plate != outline.is_plate)


def _food_costs(dish: Dish, areas: Array, hues_apart: Array, both_plates: Array) -> Array:
    """For each outline. Food goes down, and keeps its group and colour."""
    totals, change = areas.sum(axis=1), areas - dish.areas
    larger = np.maximum(totals, max(dish.most_px, 0.05 * dish.baseline_area_px))
    net = change.sum(axis=1)
    area_cost = 0.3 * np.maximum(change, 0).sum(axis=1) + 0.3 * np.maximum(net, 0) + 0.2 * np.maximum(-net, 0)
    colour_cost = np.minimum(hues_apart / OTHER_FOOD_HUE, 2) * 0.3 * np.minimum(totals, dish.areas.sum())
    # Without a plate on both sides the food is all there is to go by, and a speck must not pass for a roll.
    resized = np.maximum(np.abs(np.log((totals + 1) / (dish.areas.sum() + 1))) - 0.7, 0) * ~both_plates
    return np.asarray((area_cost + colour_cost) / larger + 0.6 * resized)


def scale_for(dish: Dish, outline: Outline, zoom: float) -> float:
    """Baseline pixels per pixel: by the dish's own outline where that can be trusted, else by the others'."""
    ratio = outline.area_px / dish.expected_area_px
    trusted = dish.outline.is_plate and outline.is_plate and abs(math.log(ratio / zoom)) < MAX_STRAY
    return dish.scale / dish.zoom_missed / (ratio if trusted else zoom)


def holds_other_food(dish: Dish, now: Memory, scale: float) -> bool:
    """Groups alone would not do, since the model confuses them: the colour has to differ too."""
    areas = now.areas * scale
    new_px = np.maximum(areas - dish.areas, 0).sum()
    if not dish.memory.food.any() or new_px < max(OTHER_FOOD_SHARE * areas.sum(), 0.3 * dish.most_px):
        return False
    # A second helping looks like the first, whatever was left of that.
    known_hues = np.array([hue_of(dish.memory.view.picture, dish.memory.food), dish.served_hue])
    return bool(np.abs(hue_of(now.view.picture, now.food) - known_hues).max(axis=1).min() > OTHER_FOOD_HUE)
