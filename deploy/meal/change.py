"""What a new view shows against the memory of a dish.

The model has no class for most things that can lie over a plate. The picture itself tells: a cover hides the rim or
bare plate as well as food, whereas eating changes only the place where the food was.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from platewatch.deploy.arrays import Array, Mask
from platewatch.deploy.meal.memory import (
    CHANGE_LEVELS,
    MIN_EDGE_STRENGTH,
    Memory,
    changed_pixels,
    exposure_gain,
    plate_colour,
)
from platewatch.deploy.perception.masks import area, grown, hull, mean_colour, pieces, share_of, shrunk, thick_parts
from platewatch.deploy.perception.view import View


@dataclass(frozen=True, eq=False)
class Change:
    """A view set against a memory, pixel for pixel."""

    memory: Memory
    view: View

    @cached_property
    def gain(self) -> Array:
        return exposure_gain(self.memory.view, self.view)

    @cached_property
    def pixels(self) -> Mask:
        return changed_pixels(self.memory.view, self.view, self.gain)

    @cached_property
    def camera_moved(self) -> bool:
        return self.view.is_from_wrist or self.surroundings_moved

    @cached_property
    def surroundings_moved(self) -> bool:
        """Whether most of the detail away from the dish has shifted. A table with no detail cannot show it."""
        away = np.flatnonzero(~self.memory.near)[::3]
        edges = away[np.abs(self.memory.view.gradient_at(away)).max(axis=1) > 2 * MIN_EDGE_STRENGTH]
        if len(edges) < 20:
            return share_of(self.pixels, ~self.memory.near) > 0.3
        return bool(_edges_kept(self.memory.view, self.view, edges, self.gain).mean() < 0.25)

    @cached_property
    def _rim_edges_kept(self) -> Array:
        first = self.memory.first or self.memory
        return _edges_kept(first.view, self.view, first.rim_edges, self.gain * self.memory.gain_since_first)

    @cached_property
    def rim_kept(self) -> float:
        """The share of the rim that is still exactly where it was."""
        if self.memory.outline.is_plate and len(self.memory.rim_edges) >= 12:
            return float(self._rim_edges_kept.mean())
        return share_of(~self.pixels, self.memory.bare)

    @cached_property
    def intruders(self) -> Mask:
        """Whatever has come over the dish, judged by the picture alone."""
        memory, found = self.memory, np.zeros_like(self.pixels)
        changed = self.pixels & memory.near
        if area(changed & memory.bare) < 8:
            return found
        changed = shrunk(grown(changed, 1), 1) & ~memory.movable
        for blob in pieces(thick_parts(changed, 2)):
            on_rim = blob.ravel()[memory.rim_edges]
            reaches_rim = memory.outline.is_plate and on_rim.sum() >= 4
            hides_rim = reaches_rim and self._rim_edges_kept[on_rim].mean() < 0.5
            is_shadow = reaches_rim and not hides_rim and share_of(memory.region, blob) < 0.9
            if hides_rim or (not is_shadow and self._lies_on_dish(blob)):
                found |= grown(blob, 1)
        return found

    def _lies_on_dish(self, blob: Mask) -> bool:
        bare = self.memory.bare_colour * self.gain
        # What has become more like bare plate was the food's shadow, or food that the model had missed.
        before, now = (np.abs(p - bare).max(axis=2) for p in (self.memory.view.picture * self.gain, self.view.picture))
        on_bare = blob & self.memory.bare & ~self.view.food & (now > before)
        least_px = max(0.025 * area(self.memory.region), 0.12 * area(blob))
        if area(on_bare) < least_px or share_of(blob, hull(blob)) < 0.75:
            return False
        # Sauce that has been wiped over the plate tints it towards the food's own colour.
        tint = _chroma(mean_colour(self.view.picture, on_bare) - bare)
        food_tint = _chroma(mean_colour(self.memory.view.picture, self.memory.food & blob) * self.gain - bare)
        lengths = np.linalg.norm(tint), np.linalg.norm(food_tint)
        is_sauce = lengths[0] > 8 and tint @ food_tint > 0.85 * lengths[0] * lengths[1]
        is_thin = share_of(self.view.plate, on_bare) > 0.7 and share_of(on_bare, self.memory.bare) < 0.55
        return not (is_sauce and is_thin)

    def looks_the_same(self, where: Mask) -> bool:
        """Whether the same detail is still there, whatever the light."""
        before, after = (view.gradient_at(np.flatnonzero(where)).ravel() for view in (self.memory.view, self.view))
        return bool(before @ after > 0.8 * np.linalg.norm(before) * np.linalg.norm(after))

    def shows_table(self) -> bool:
        """Whether the dish's place now looks like the table around it, rather than like something laid over it."""
        table = self.view.picture[~self.pixels & ~self.memory.region & ~self.memory.view.tableware]
        if len(table) < 0.15 * self.pixels.size:
            return True
        seen = plate_colour(self.view, self.memory.region)
        return bool((np.abs(table - seen).max(axis=1) < CHANGE_LEVELS).mean() > 0.03)


def _edges_kept(earlier: View, later: View, edges: Array, gain: Array) -> Array:
    before, after = (view.gradient_at(edges) for view in (earlier, later))
    before *= np.concatenate([gain, gain])
    return np.asarray(np.square(after - before).sum(axis=1) < 0.17 * np.square(before).sum(axis=1))


def _chroma(colour: Array) -> Array:
    return np.asarray(colour - colour.mean())
