"""Which cells of a dish are hidden.

The model has no class for most things that can lie over a plate. The picture tells: a cover hides rim or bare surface
as well as food, whereas eating changes only the place where the food was, and a shadow leaves every edge in place.
"""

import math
from functools import cached_property

import cv2
import numpy as np

from platewatch.deploy.arrays import Mask
from platewatch.deploy.inference.classes import Role
from platewatch.deploy.meal.dishes.change import Change
from platewatch.deploy.meal.dishes.colours import edges_kept, is_colourless, largest_colour
from platewatch.deploy.meal.dishes.recognition import Palette
from platewatch.deploy.perception.masks import (
    area,
    border_contacts_px,
    dilate,
    erode,
    filled,
    hull,
    mostly_within,
    pieces,
    share_of,
    thick_parts,
    without_specks,
)
from platewatch.deploy.perception.outlines import CUTLERY_WIDTH

FEW_CELLS = 4  # fewer are chance
SMALLEST_BLOB_BITES = 4


class Occlusion:
    def __init__(self, change: Change, served: Palette) -> None:
        self._served = served
        self._change, self._dish, self._patch, self._settings = change, change.dish, change.patch, change.settings
        self._least_cells = self._settings.min_cover * self._dish.region_cells

    @cached_property
    def hand(self) -> Mask:
        """One that has been part of the picture all along is a pattern."""
        hand = self._patch.having(Role.OCCLUDER)
        return dilate(hand & dilate(self._change.cells | self._dish.never_seen, 2), 1) if hand.any() else hand

    @cached_property
    def cutlery(self) -> Mask:
        return dilate(self._patch.having(Role.UTENSIL) & ~self._wide_utensil, 1)

    @cached_property
    def objects(self) -> Mask:
        """Covers that are neither hand nor cutlery."""
        dish, named = self._dish, self._wide_utensil | self._glare() | self._background_on_dish()
        found = dilate(named, 1)
        changed = self._change.cells & ~dish.movable & ~dish.never_seen
        for blob in self._blobs(changed & ~self.hand & ~self.cutlery):
            is_named = share_of(named, blob) > self._settings.cover_evidence
            if is_named or self._is_paper(blob) or self._hides_dish(blob):
                found |= dilate(self._without_cleared_part(blob), 1)
        if dish.is_plate and area(changed & dish.food & ~self.hand & ~found) >= self._least_cells:
            for blob in filter(self._is_patchwork, self._blobs(changed)):
                found |= dilate(blob, 1)
        return found

    def _blobs(self, changed: Mask) -> list[Mask]:
        if area(changed) < self._least_cells:
            return []
        closed = thick_parts(filled(erode(dilate(changed, 1), 1)), 1)
        return list(pieces(closed, SMALLEST_BLOB_BITES * self._dish.bite_cells))

    def _is_patchwork(self, blob: Mask) -> bool:
        """The model sees food, cutlery and plate in a printed card, but the picture shows one solid thing."""
        dish, patch, settings = self._dish, self._patch, self._settings
        on_food, on_bare = blob & dish.food, blob & dish.region & ~dilate(dish.food, 1) & ~self.hand
        is_across_both = area(on_food) >= settings.min_paper * dish.region_cells and area(on_bare) >= self._least_cells
        if not is_across_both or share_of(self.hand, blob) > settings.cover_evidence:
            return False
        if share_of(blob, hull(blob)) < settings.solid_cover or share_of(patch.food, blob) > settings.all_food:
            return False
        if share_of(dish.faded(self._change.picture), on_food & ~self.cutlery) >= 0.5:
            return False  # eaten, or smeared
        return (
            Palette.of(patch.view, patch.to_view(blob & ~self.cutlery)).share_within(self._served)
            < settings.same_colours
        )

    @cached_property
    def _wide_utensil(self) -> Mask:
        radius = round(CUTLERY_WIDTH * math.sqrt(self._dish.outline.share_in_cells(1) / math.pi))
        return thick_parts(self._patch.having(Role.UTENSIL), max(radius, 2))

    def _background_on_dish(self) -> Mask:
        dish = self._dish
        unknown = thick_parts(self._patch.having(Role.BACKGROUND) & erode(dish.region, 1), 1)
        if not dish.is_plate or area(unknown) < self._least_cells:
            return np.zeros_like(unknown)
        is_new = self._change.near_cells | dish.never_seen
        return mostly_within(without_specks(unknown, self._least_cells), is_new, self._settings.cover_evidence)

    def _glare(self) -> Mask:
        """Burnt out, on a dish that is not."""
        dish, level = self._dish, self._settings.burnt_level
        burnt = cv2.inRange(self._patch.picture, np.full(3, level), np.full(3, 255.0)) > 0
        if not burnt.any() or dish.surface_colour.min() > level - self._settings.change_levels / 2:
            return np.zeros_like(burnt)
        large = without_specks(thick_parts(burnt, 1), self._least_cells)
        return large if share_of(large, dish.region & ~dish.food) < 0.5 else np.zeros_like(burnt)

    def _is_paper(self, blob: Mask) -> bool:
        """A napkin on a heap of food hides nothing else, and may pass for food. But it has no colour."""
        dish, settings, on_food = self._dish, self._settings, blob & self._dish.food
        if not dish.is_plate or area(on_food) < settings.min_paper * dish.region_cells:
            return False
        before, now = dish.picture[on_food], self._change.picture[on_food]
        was, is_now = (is_colourless(colours, dish.surface_colour, settings) for colours in (before, now))
        if was or not is_now or share_of(self._patch.having(Role.PLATE), blob) > 0.5:
            return False
        is_bright = np.median(now) > dish.surface_colour.mean() - settings.change_levels
        return bool(is_bright) or share_of(dish.faded(self._change.picture), on_food) < 0.5  # a smear is neither

    def _hides_dish(self, blob: Mask) -> bool:
        # When a whole meal goes between two photos, the shadows that it cast on the dish go too.
        was_food = share_of(self._dish.food, blob & self._dish.region) > self._settings.mostly
        is_heap_gone = was_food and not self._settings.is_bite_by_bite
        return not is_heap_gone and (self._hides_rim(blob) or self._lies_on_dish(blob))

    def _hides_rim(self, blob: Mask) -> bool:
        dish, patch = self._dish, self._patch
        rim = dish.rim[dilate(blob, 1).ravel()[dish.rim]]
        # With nothing changed beyond the dish, those were the edges of food that the model had missed.
        if not dish.is_plate or min(len(rim), area(blob & self._change.cells & ~dish.region)) < FEW_CELLS:
            return False
        if edges_kept(dish.edges[rim], patch.edges[rim], self._settings).mean() >= 0.5:
            return False
        # Food may be pushed over the rim, but only an arm that passes for food goes on from there.
        return share_of(patch.food, blob & dish.region) < 0.5 or any(border_contacts_px(blob))

    def _lies_on_dish(self, blob: Mask) -> bool:
        dish, change, settings = self._dish, self._change, self._settings
        if dish.is_plate and share_of(dish.region, blob) < settings.within_dish:
            return False  # it crosses the rim without hiding it, as a shadow does
        bare = dish.region & ~dilate(dish.food, 1)
        if dish.is_plate and share_of(blob & change.cells, bare & ~dish.well) > settings.lid_on_rim:
            return True  # neither food nor sauce comes over so much of a rim at once
        # What has become more like the bare dish was the food's shadow, or food that the model had missed.
        before, now = (largest_colour(np.abs(each - dish.surface_colour)) for each in (dish.picture, change.picture))
        on_bare = blob & bare & ~dilate(self._patch.food, 1) & change.cells & (now > before)
        if area(on_bare) < max(self._least_cells, settings.on_bare * area(blob)):
            return False
        is_seen_through = share_of(self._patch.having(Role.PLATE) & change.sauce, on_bare) > 0.5
        is_sauce = is_seen_through and share_of(on_bare, bare) < settings.mostly
        return share_of(blob, hull(blob)) >= settings.solid_cover and not is_sauce

    def _without_cleared_part(self, blob: Mask) -> Mask:
        """An arm is often next to the place that has just been eaten bare. Their colours tell them apart."""
        dish, picture = self._dish, self._change.picture
        near_food = dilate(dish.food, 1)
        evidence = blob & self._change.cells & ~near_food
        if not evidence.any() or share_of(dish.region, blob) >= self._settings.within_dish:
            return blob
        colour = np.median(picture[evidence], axis=0)
        if np.abs(colour - dish.surface_colour).max() < 2 * self._settings.change_levels:
            return blob
        to_dish, to_cover = (np.abs(picture - each).sum(axis=2) for each in (dish.surface_colour, colour))
        return thick_parts(blob & ~(self._patch.having(Role.PLATE) & near_food & (to_dish < to_cover)), 1)
