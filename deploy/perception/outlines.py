"""Finding the dishes in one view."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Mask, size_of
from platewatch.deploy.perception.masks import (
    area,
    border_contacts_px,
    grown,
    hull,
    iou,
    pieces,
    share_of,
    shrunk,
    thick_parts,
)
from platewatch.deploy.perception.view import View

MIN_PLATE_RADIUS_PX = 5
MIN_LOOSE_FOOD_PX = 16  # about a square inch at the usual distance
MIN_PLATE_SHARE = 0.12  # with less plate around it, food lies loose on the table
CONVEX_FROM = 0.94  # of a shape's area over its hull's; two plates that touch give 0.88
NECK = 0.88  # two dishes are told apart where the shape narrows to this share of the smaller one's width
MAX_DISHES_TOUCHING, MAX_OUTLINES = 12, 24  # far more than a tray holds; they bound the work on a frame of nonsense
MAX_OUTSIDE_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Outline:
    """A plate or bowl, or some food that lies loose."""

    mask: Mask
    is_plate: bool

    @cached_property
    def _moments(self) -> dict[str, float]:
        return cv2.moments(self.mask.view(np.uint8), binaryImage=True)

    @property
    def centre(self) -> Array:
        return np.asarray(np.array([self._moments["m10"], self._moments["m01"]]) / self._moments["m00"])

    @cached_property
    def outside_share(self) -> float:
        """How much is beyond the frame, taking the dish as round and each stretch of border as a chord of it."""
        visible_px, hidden_px = self._moments["m00"], 0.0
        chords_px = [chord for chord in border_contacts_px(self.mask) if chord]
        for _ in range(4):
            radius_px = math.sqrt((visible_px + hidden_px) / math.pi)
            angles = [2 * math.asin(min(1.0, chord / 2 / radius_px)) for chord in chords_px]
            hidden_px = sum(radius_px**2 * (angle - math.sin(angle)) / 2 for angle in angles)
        return hidden_px / (visible_px + hidden_px)

    @property
    def is_cut_off(self) -> bool:
        return self.outside_share > MAX_OUTSIDE_SHARE

    @property
    def area_px(self) -> float:
        """Of the whole dish, with the part beyond the frame."""
        return self._moments["m00"] / (1 - self.outside_share)

    def shape_likeness(self, other: "Outline") -> float:
        """The IoU of two outlines, once one is moved, turned and scaled onto the other."""
        scale = math.sqrt(other._moments["m00"] / self._moments["m00"])
        size = size_of(other.mask)
        best = 0.0
        # A square plate has no long axis to line up by.
        for extra_deg in (0, 22, 45, 67):
            matrix = cv2.getRotationMatrix2D(tuple(self.centre), self._axis_deg - other._axis_deg + extra_deg, scale)
            matrix[:, 2] += other.centre - self.centre
            best = max(best, iou(cv2.warpAffine(self.mask.view(np.uint8), matrix, size).view(bool), other.mask))
            if best > 0.93:
                break
        return best

    @property
    def _axis_deg(self) -> float:
        return math.degrees(math.atan2(2 * self._moments["mu11"], self._moments["mu20"] - self._moments["mu02"]) / 2)


def find_outlines(view: View) -> list[Outline]:
    if not view.roles.knows_plates:
        own = [food for food in pieces(view.food, MIN_LOOSE_FOOD_PX) if view.is_in_region(Outline(food, False).centre)]
        return [Outline(hull(np.any(own, axis=0)), is_plate=False)] if own else []
    # Cutlery must not cut a plate in two, nor add its handle to it.
    solid = view.tableware | (view.utensil & shrunk(grown(view.tableware, 4), 4))
    outlines, claimed = [], np.zeros_like(solid)
    for group in pieces(solid, math.pi * MIN_PLATE_RADIUS_PX**2):
        for part in _split(_with_covers_filled(group)):
            if share_of(view.plate, part) >= MIN_PLATE_SHARE and (mask := hull(part) & ~claimed).any():
                outlines.append(Outline(mask, is_plate=True))
                claimed |= mask
    for food in pieces(view.food & ~claimed, MIN_LOOSE_FOOD_PX):
        outlines.append(Outline(food, is_plate=False))
    largest_first = sorted(outlines, key=lambda outline: -area(outline.mask))[: 2 * MAX_OUTLINES]
    return [outline for outline in largest_first if view.is_in_region(outline.centre)][:MAX_OUTLINES]


def _with_covers_filled(group: Mask) -> Mask:
    """A napkin on a plate leaves a convex hole, which is filled. The gap between three plates is not convex."""
    filled = group.astype(np.uint8)
    contours, family = cv2.findContours(filled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for contour, (_, _, _, parent) in zip(contours, family[0], strict=True):
        if parent >= 0 and cv2.contourArea(contour) > 0.62 * cv2.contourArea(cv2.convexHull(contour)):
            cv2.drawContours(filled, [contour], 0, 1, cv2.FILLED)
    return filled.view(bool)


def _split(group: Mask) -> Iterator[Mask]:
    """Take dishes that touch apart, by growing each back from its widest part."""
    if share_of(group, hull(group)) >= CONVEX_FROM:
        yield group
        return
    depth = _distance_to(~group)
    unexplained = depth.copy()
    cores = np.zeros_like(group)
    beyond_rims = []
    for _ in range(MAX_DISHES_TOUCHING):
        _, radius_px, _, (x, y) = cv2.minMaxLoc(unexplained)
        if radius_px < MIN_PLATE_RADIUS_PX:
            break
        _, numbered = cv2.connectedComponents((depth > NECK * radius_px).view(np.uint8))
        core = numbered == numbered[y, x]
        beyond_rim = _distance_to(core) / radius_px - NECK
        unexplained[beyond_rim <= 0] = 0
        if not (core & cores).any():
            cores |= core
            beyond_rims.append(beyond_rim)
    if beyond_rims:
        nearest = np.argmin(beyond_rims, axis=0)
        for index, beyond_rim in enumerate(beyond_rims):
            part = group & (nearest == index) & (beyond_rim < 0.12)
            if area(part):
                yield part
        # A bowl wedged between two plates has no neck of its own, but is what is left once they are taken away.
        rest = group & (np.min(beyond_rims, axis=0) >= 0)
        for part in pieces(thick_parts(rest, 2 * MIN_PLATE_RADIUS_PX)):
            if share_of(part, hull(part)) >= CONVEX_FROM:
                yield part


def _distance_to(mask: Mask) -> Array:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5)
