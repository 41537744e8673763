"""Bringing a map's food up to date with one look. Cells in view are measured afresh; hidden ones keep their value."""

import math
from dataclasses import dataclass

import numpy as np

from platewatch.deploy.arrays import Mask
from platewatch.deploy.inference.classes import Role
from platewatch.deploy.meal.dishes.change import Change
from platewatch.deploy.meal.dishes.patch import zoom_of
from platewatch.deploy.meal.food import Food
from platewatch.deploy.perception.masks import (
    area,
    dilate,
    erode,
    mostly_within,
    pieces,
    share_of,
    thick_parts,
    without_specks,
)

MAX_INTERVAL_S = 1.0  # one look counts for no more, however long ago the last one was
FIRST_DISPUTE_S = 1e-3


@dataclass(frozen=True, eq=False)
class Measurement:
    """What one look has shown. Areas and weights are at the scale of the meal's first view."""

    has_food_in_sight: bool
    is_changed: bool = False
    found: Food | None = None  # it had been there from the start
    gained: Mask | None = None  # it has been put there
    arriving_area: float = 0.0  # it has turned up, and is not yet believed
    unwatched_s: float = 0.0  # how long the food that went had been out of sight
    missed_weight: float = 0.0  # it may have gone from cells before they were first seen


class Measurer:
    """For one look. `most_area` is the most food that the dish has held."""

    def __init__(self, change: Change, hidden: Mask, cutlery: Mask, most_area: float) -> None:
        self._change, self._dish, self._patch, self._settings = change, change.dish, change.patch, change.settings
        self._hidden, self._cutlery, self._most_area = hidden, cutlery, most_area
        dish = self._dish
        self._seen = without_specks(change.patch.food & dish.region & ~hidden & ~dish.smeared, dish.bite_cells / 2)

    def update_map(self, interval_s: float) -> Measurement:
        dish, change, seen, hidden = self._dish, self._change, self._seen, self._hidden
        has_food_in_sight = bool(without_specks(seen, dish.bite_cells).any())
        disputed = (seen != dish.food) & ~hidden
        waited_s = np.where(dish.disputed_s > 0, dish.disputed_s + min(interval_s, MAX_INTERVAL_S), FIRST_DISPUTE_S)
        dish.disputed_s = np.where(hidden, dish.disputed_s, waited_s * disputed).astype(np.float32)
        revealed = dish.never_seen & ~hidden & ~self._patch.blocked
        is_reweighed = self._patch.view.is_by_volume and self._weigh_by_depth()
        if not (disputed.any() or revealed.any() or change.cells.any()):
            return Measurement(has_food_in_sight, is_reweighed)

        is_due = dish.disputed_s >= self._settings.rise_s
        added, arriving = (change.borne_out(disputed & seen & when) for when in (is_due, ~is_due))
        gone, come = self._gone(disputed & dish.food), added | self._overlooked(disputed & seen & is_due)
        is_afresh = not self._settings.is_continuous and self._is_plainly_touched(gone | come)
        food = seen | dish.food & hidden if is_afresh else dish.food & ~gone | come
        if (disputed & dish.food).any():
            food &= ~self._remnants(food)
        food = without_specks(food, dish.bite_cells)
        gone, come, settled = dish.food & ~food, food & ~dish.food, revealed & (food == seen)

        self._weigh(come, is_afresh)
        found = come & (dish.never_seen | dish.untouched & ~added)
        gained = come & ~found
        measurement = Measurement(
            has_food_in_sight,
            is_changed=bool(is_reweighed or is_afresh or gone.any() or come.any()),
            found=dish.food_in(found) if found.any() else None,
            gained=gained if gained.any() else None,
            arriving_area=area(arriving) * dish.scale,
            unwatched_s=self._unwatched_s(gone),
            missed_weight=self._missed_weight(settled & dish.well & ~food),
        )
        dish.renew(dilate(gone | come, 1) & ~hidden & (food == seen) | settled, change.picture)
        dish.reworked |= gone | gained
        dish.untouched &= ~dilate(gone | gained, 2)
        dish.never_seen = dish.never_seen & ~settled
        dish.disputed_s[gone | come] = 0
        dish.food, dish.foreign = food, dish.foreign & food
        return measurement

    def _gone(self, missing: Mask) -> Mask:
        """Of the food that the model sees no longer."""
        dish, change, settings = self._dish, self._change, self._settings
        gone = change.borne_out(missing & (dish.disputed_s >= settings.fall_s))
        insisted = missing & (dish.disputed_s >= settings.correction_s)
        if gone.any() and settings.is_continuous:
            # The model loses pale food in dim light, and above all in the shadow of a hand.
            is_trusted = insisted.any() and not self._patch.having(Role.OCCLUDER).any()
            stains = mostly_within(insisted, change.like_a_stain, settings.mostly) if is_trusted else False
            gone &= ~change.keeps_colour | stains
        return gone | insisted & change.looks_bare if insisted.any() else gone

    def _overlooked(self, new: Mask) -> Mask:
        """Food that had been hidden, or that the model had missed and now insists on."""
        dish, settings = self._dish, self._settings
        if not (insisted := new & (dish.disputed_s >= settings.correction_s)).any():
            return new & dish.never_seen
        large = without_specks(insisted, settings.min_serving * dish.region_cells)
        return new & dish.never_seen | large & ~self._change.looks_bare

    def _is_plainly_touched(self, moved: Mask) -> bool:
        """A single look has no later one to correct it, so once a dish is touched the model is taken at its word."""
        in_view = self._dish.food & ~dilate(self._hidden, 2)
        return area(thick_parts(moved | in_view & self._change.cells, 1)) > self._settings.touched_from * area(in_view)

    def _remnants(self, food: Mask) -> Mask:
        """Pieces of the map with no food in sight: the fringe of a heap that has gone, or its trace under a fork."""
        dish, settings, cutlery, remnants = self._dish, self._settings, self._cutlery, np.zeros_like(food)
        vouched_for = self._seen | self._hidden & ~cutlery | ~self._hidden & (dish.disputed_s < settings.fall_s)
        for piece in pieces(food & ~mostly_within(food, vouched_for, 0)):
            is_under_spoon = share_of(cutlery, mostly_within(dish.food, piece, 0)) > settings.mostly
            is_small = area(piece & ~cutlery) * dish.scale < settings.last_bite * self._most_area
            is_as_served = share_of(dish.untouched & ~self._change.near_cells, piece & ~cutlery) >= settings.mostly
            if is_small and not (is_as_served or is_under_spoon):
                remnants |= piece
        return remnants

    def _weigh(self, come: Mask, is_afresh: bool) -> None:
        """Food that stays keeps its weight and its group, since the model's guesses at both shift with the light.

        Only two photos of a whole meal are weighed anew, as much may have gone from the top of a heap.
        """
        dish, patch = self._dish, self._patch
        weighed = named = come
        is_as_near = abs(math.log(zoom_of(patch.pose))) < self._settings.same_distance
        if is_afresh and is_as_near and not self._settings.is_bite_by_bite:
            weighed, named = self._seen, come | self._seen & erode(self._change.cells, 1)
        weighed = weighed | self._seen & is_afresh if patch.view.is_by_volume else weighed
        dish.density[weighed] = patch.density[weighed]
        dish.classify(named, patch.labels)

    def _weigh_by_depth(self) -> bool:
        """Depth sees food go from the top of a heap, which no outline shows. Gives whether any has come or gone."""
        dish, density = self._dish, self._patch.density
        cells = dish.food & self._seen & ~dilate(self._hidden, 2)
        held = dish.density[dish.food].sum()
        is_changed = abs(density[cells].sum() - dish.density[cells].sum()) > self._settings.depth_noise * held
        if is_changed:
            dish.density[cells] = density[cells]
        return bool(is_changed)

    def _unwatched_s(self, cells: Mask) -> float:
        return max(0.0, float(self._dish.exposed_s[cells].mean()) - self._settings.reach_s) if cells.any() else 0.0

    def _missed_weight(self, found_bare: Mask) -> float:
        if not found_bare.any():
            return 0.0
        dish, could_go = self._dish, self._settings.eating_rate_per_s * self._unwatched_s(found_bare) * self._most_area
        return min(area(found_bare) * dish.scale, could_go) * float(dish.first.density[found_bare].mean())
