"""How a dish's picture differs from its map. The model flickers, so the picture is asked to bear it out."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Mask
from platewatch.deploy.meal.dishes.colours import (
    DARK_LEVELS,
    differs,
    largest_colour,
    log_of,
    roughness_of,
    shade_and_tint,
    spread_of,
    tint_of,
)
from platewatch.deploy.meal.dishes.dish_map import DishMap
from platewatch.deploy.meal.dishes.patch import Patch
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.perception.masks import dilate, mean_colour, mostly_within, thick_parts

SHADE_CELLS = (9, 41)  # shade is taken from the near cells, or failing those from the far ones
FAR_WEIGHT = 0.05
BRIGHTEST_LEVELS = 300  # a cell that is lifted out of deep shade must not outshine all others
NEAR_CELLS, NEAR_PERCENT = 5, 20


@dataclass(frozen=True, eq=False)
class Change:
    """A patch set against its map, cell for cell."""

    dish: DishMap
    patch: Patch

    @property
    def settings(self) -> MealSettings:
        return self.dish.settings

    @cached_property
    def picture(self) -> Array:
        """The patch in the map's light: without the change of exposure and colour, and without soft shadows."""
        dish, patch, even = self.dish, self.patch, self.settings.even_shade
        alike = ~(patch.blocked | dish.never_seen | dish.movable | (dish.food ^ patch.food))
        if not alike.any():
            return patch.picture
        ratio = log_of(cv2.blur(patch.picture, (3, 3))) - log_of(cv2.blur(dish.picture, (3, 3)))
        gain = np.median(ratio.reshape(-1, 3)[np.flatnonzero(alike)[::5]], axis=0)
        shade, tint = shade_and_tint(ratio - gain)
        weights = (alike & (largest_colour(np.abs(tint)) <= even) & (spread_of(shade) < even)).astype(np.float32)
        near, far = (cv2.blur(cv2.merge([shade * weights, weights]), (cells, cells)) for cells in SHADE_CELLS)
        near = cv2.scaleAdd(far, FAR_WEIGHT, near)
        light = cv2.exp(-near[..., 0] / (near[..., 1] + 1e-4))[..., None] * np.exp(-gain)
        return np.asarray((patch.picture + DARK_LEVELS) * light - DARK_LEVELS).clip(0, BRIGHTEST_LEVELS)

    @cached_property
    def cells(self) -> Mask:
        return differs(self.picture, self.dish.picture, self.settings.change_levels) & ~self.patch.outside

    @cached_property
    def near_cells(self) -> Mask:
        """Where enough has changed round about. Within a heap, single cells look the same by chance."""
        percent = cv2.blur((self.cells & ~self.patch.blocked) * np.uint8(100), (NEAR_CELLS, NEAR_CELLS))
        return np.asarray(percent >= NEAR_PERCENT)

    def borne_out(self, disputed: Mask) -> Mask:
        """The cells in which the picture supports the model's change of mind."""
        if not disputed.any():
            return disputed
        thick, changed = thick_parts(disputed, 1), self.near_cells | self.dish.reworked
        if (thick & ~changed).any():
            thick = mostly_within(thick, changed | self._retextured, self.settings.changed_piece) | thick & changed
        return disputed & (self.near_cells | dilate(thick, 2))

    @cached_property
    def _retextured(self) -> Mask:
        """Where fine detail has halved or doubled. Nothing else shows white rice on a white plate."""
        before, now = (roughness_of(picture) for picture in (self.dish.picture, self.picture))
        return np.asarray(np.minimum(before, now) < np.maximum(before, now) / 2 - self.settings.noise_levels)

    @property
    def like_a_stain(self) -> Mask:
        """Fainter than the food that was there, or without its texture."""
        return self.dish.faded(self.picture) | self._retextured

    @cached_property
    def looks_bare(self) -> Mask:
        """Smooth, and of the dish's own colour."""
        settings = self.settings
        shade, tint = shade_and_tint(log_of(self.picture) - np.log(self.dish.surface_colour + DARK_LEVELS))
        is_plain = (np.abs(shade) < settings.surface_shade) & (largest_colour(np.abs(tint)) <= settings.surface_tint)
        return np.asarray(is_plain & (largest_colour(spread_of(self.picture)) <= settings.change_levels))

    @cached_property
    def _tint(self) -> Array:
        return tint_of(self.picture, self.dish.surface_colour)

    @cached_property
    def keeps_colour(self) -> Mask:
        """Cells that still have the tint of the food that was served there. Shade does not alter a tint."""
        served, settings = self.dish.served_tint, self.settings
        strength, along = (np.einsum("yxc,yxc->yx", tint, served) for tint in (served, self._tint))
        is_as_strong = (along > settings.same_tint * strength) & (along < strength / settings.same_tint)
        return np.asarray(is_as_strong & (strength > settings.surface_tint**2))

    @cached_property
    def sauce(self) -> Mask:
        """Sauce that has been wiped over the plate tints it towards the food's own colour."""
        served, settings = mean_colour(self.dish.served_tint, self.dish.first.food & self.dish.region), self.settings
        along = self._tint @ (served / (np.linalg.norm(served) + 1e-6))
        least = np.maximum(settings.sauce_cosine * np.linalg.norm(self._tint, axis=2), settings.surface_tint / 2)
        return np.asarray(along > least)
