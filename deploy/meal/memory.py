"""How a dish looked when it was last in clear view, and how the light has changed since."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, ClassMap, Mask
from platewatch.deploy.perception.masks import grown, shrunk
from platewatch.deploy.perception.outlines import Outline
from platewatch.deploy.perception.view import View

CHANGE_LEVELS = 14  # between two pictures of one still scene, after allowing for exposure
MIN_EDGE_STRENGTH = 4
LOOSE_MARGIN_PX = 5  # loose food has no rim, so the surface around it stands in for one


@dataclass(frozen=True, eq=False)
class Memory:
    view: View
    outline: Outline
    food: Mask  # with what was under cutlery
    labels: ClassMap
    # The memory in which the outline was found. The rim is always checked against that one, so it cannot drift.
    first: "Memory | None" = None

    @cached_property
    def areas(self) -> Array:
        """Of its food, by class."""
        return self.view.roles.count(self.labels, self.food)

    @cached_property
    def gain_since_first(self) -> Array:
        return exposure_gain(self.first.view, self.view) if self.first else np.ones(3, np.float32)

    @cached_property
    def region(self) -> Mask:
        return self.outline.mask if self.outline.is_plate else grown(self.outline.mask, LOOSE_MARGIN_PX)

    @cached_property
    def inner(self) -> Mask:
        return shrunk(self.region, 2)

    @cached_property
    def near(self) -> Mask:
        return grown(self.region, 6)

    @cached_property
    def bare(self) -> Mask:
        surface = self.view.plate if self.outline.is_plate else ~self.view.utensil
        return self.region & surface & ~grown(self.food, 1)

    @cached_property
    def bare_colour(self) -> Array:
        return plate_colour(self.view, self.bare if self.bare.any() else self.region)

    @cached_property
    def movable(self) -> Mask:
        """Things that lay on or by the dish. Their going is no sign of a cover."""
        things = self.view.utensil | self.view.occluder
        if self.outline.is_plate:
            things = things | (self.inner & ~self.view.tableware)
        return grown(things, 1)

    @cached_property
    def rim_edges(self) -> Array:
        """Flat indices of the pixels where the rim shows most clearly."""
        if self.first:
            return self.first.rim_edges
        band = np.flatnonzero(grown(self.region, 1) & ~self.inner & ~self.movable & ~grown(self.food, 1))
        strength = np.linalg.norm(self.view.gradient_at(band), axis=1)
        return band[strength >= max(MIN_EDGE_STRENGTH, np.median(strength))] if band.size else band


def plate_colour(view: View, bare: Mask) -> Array:
    """The median, which smears and glints do not move."""
    return np.asarray(np.median(view.picture[bare], axis=0))


def exposure_gain(earlier: View, later: View) -> Array:
    """For each colour, how much brighter the same scene has become."""
    before = earlier.light_samples
    ratios = later.light_samples / before
    # A cloth over most of the frame would otherwise pass for a change of light.
    as_before = cv2.inRange(ratios[None], np.full(3, 0.93), np.full(3, 1.07))[0] > 0
    if np.count_nonzero(as_before & (before[:, 1] > 2 * CHANGE_LEVELS)) > 0.2 * len(ratios):
        ratios = ratios[as_before]
    return np.asarray(np.partition(ratios, len(ratios) // 2, axis=0)[len(ratios) // 2])


def changed_pixels(earlier: View, later: View, gain: Array) -> Mask:
    difference = cv2.absdiff(cv2.transform(earlier.picture, np.diag(gain)), later.picture)
    limit = round(CHANGE_LEVELS * min(1.0, float(gain.mean()) ** 0.5))
    return np.asarray(cv2.inRange(difference, np.zeros(3), np.full(3, float(limit))) == 0)
