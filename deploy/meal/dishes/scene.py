"""What has happened around a dish: whether the camera has moved, and whether the dish's place is bare table."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Mask
from platewatch.deploy.meal.dishes.colours import (
    DARK_LEVELS,
    edges_kept,
    edges_of,
    largest_colour,
    log_of,
    shade_and_tint,
)
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.perception.masks import area, dilate, iou, share_of
from platewatch.deploy.perception.observation import Observation

MIN_EDGES = 40  # fewer say nothing
MIN_TABLE_SHARE = 0.15  # of the frame; with less of it unchanged, the whole tray has gone
SAME_EXPOSURE = 0.07  # of the light; a camera's own exposure hunts so far
SAMPLES = 150


class Standstill:
    """How long a shape has stayed where it is."""

    def __init__(self, settings: MealSettings) -> None:
        self._settings = settings
        self._since: tuple[float, Mask] | None = None

    def reset(self) -> None:
        self._since = None

    def for_s(self, mask: Mask, time_s: float) -> float:
        since_s, first = self._since or (time_s, mask)
        is_there = first.shape == mask.shape and iou(first, mask) >= self._settings.standing
        self._since = (since_s, first) if is_there else (time_s, mask)
        return time_s - self._since[0]


@dataclass(frozen=True, eq=False)
class SceneChange:
    """Between the last clear view of a dish, in which it lay at `place`, and now."""

    earlier: Observation
    place: Mask
    later: Observation
    settings: MealSettings

    @property
    def is_comparable(self) -> bool:
        return self.earlier.labels.shape == self.later.labels.shape

    @cached_property
    def _earlier_relit(self) -> Array:
        before, after = (view.picture[3::7, 3::7].reshape(-1, 3) + np.float32(DARK_LEVELS) for view in self._views)
        ratios = after / before
        # A cloth over most of the frame would otherwise pass for a change of light.
        as_before = np.abs(ratios - 1).max(axis=1) < SAME_EXPOSURE
        gain = np.median(ratios[as_before] if as_before.mean() > 0.2 else ratios, axis=0)
        return cv2.transform(self.earlier.picture, np.diag(gain))

    @cached_property
    def changed(self) -> Mask:
        difference = cv2.absdiff(self._earlier_relit, self.later.picture)
        return np.asarray(largest_colour(difference) > self.settings.change_levels)

    @property
    def replaced(self) -> Mask:
        """Changed in a way that no shadow could have changed it."""
        before, after = (log_of(each.astype(np.float32)) for each in (self._earlier_relit, self.later.picture))
        (shade, tint), settings = shade_and_tint(after - before), self.settings
        is_shadow = (-settings.deepest_shadow < shade) & (shade < settings.even_shade)
        return np.asarray(self.changed & ~(is_shadow & (largest_colour(np.abs(tint)) < settings.surface_tint)))

    @cached_property
    def camera_moved(self) -> bool:
        """Whether most of the detail away from the dish has shifted. A table with no detail cannot show it."""
        if not self.is_comparable:
            return True
        away = ~dilate(self.place | self.earlier.occluder | self.later.occluder, 4)
        before, after = (edges_of(view.picture.astype(np.float32))[away.ravel()] for view in self._views)
        is_edge = np.linalg.norm(before, axis=1) > 2 * self.settings.edge_strength
        if area(is_edge) < MIN_EDGES:
            return share_of(self.changed, away) > self.settings.moved_scene
        return bool(
            edges_kept(before[is_edge], after[is_edge], self.settings).mean() < self.settings.rim_partly_in_place
        )

    @cached_property
    def shows_table(self) -> bool:
        """Whether the place now looks like the table around it, rather than like something laid over it."""
        if not (self.is_comparable and self.place.any()):
            return True
        table = self.later.picture[~self.changed & ~self.place & ~self.earlier.tableware]
        if len(table) < MIN_TABLE_SHARE * self.place.size:
            return True
        # Colour by colour, as the mean of a checked cloth is nowhere on it.
        known, seen = (
            table[:: len(table) // SAMPLES + 1],
            self.later.picture[self.place][:: area(self.place) // SAMPLES + 1],
        )
        # A lamp lights the middle of a table more than its edge, and a diner's shadow less.
        shade = np.log((known.mean() + DARK_LEVELS) / (seen.mean() + DARK_LEVELS))
        relit = seen * np.exp(shade) if abs(shade) < self.settings.surface_shade else seen
        apart = np.minimum(*(np.abs(each[:, None].astype(np.int16) - known).max(axis=2) for each in (seen, relit)))
        return bool(((apart < self.settings.change_levels).mean(axis=1) > 0.02).mean() > 0.5)

    @property
    def _views(self) -> tuple[Observation, Observation]:
        return self.earlier, self.later
