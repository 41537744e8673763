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
    dilate,
    erode,
    hull,
    iou,
    pieces,
    share_of,
    thick_parts,
    without_specks,
)
from platewatch.deploy.perception.observation import Observation

MIN_PLATE_RADIUS_PX = 5
MIN_LOOSE_FOOD_PX = 16  # about a square inch at the usual distance
MIN_PLATE_SHARE = 0.12  # with less plate around it, food lies loose on the table
CONVEX_FROM = 0.94  # of a shape's area over its hull's; two plates that touch give 0.88
NECK = 0.88  # two dishes are told apart where the shape narrows to this share of the smaller one's width
MAX_DISHES_TOUCHING, MAX_OUTLINES = 12, 24  # far more than a tray holds; they bound the work on a frame of nonsense
MAX_OUTSIDE_SHARE = 0.1
LOOSE_DISH_SHARE = 0.3  # loose food is taken to be this share of a dish, for the size of a bite
CUTLERY_WIDTH = 0.24  # of a plate's; nothing to eat with is wider
# A small patch of "plate" that its food reaches the edge of is the napkin or tray under a roll.
MAT_SIZE, MAT_FOOD_AT_EDGE = 0.25, 0.2
FOOD_EDGE_STEP, PLATE_EDGE_STEP = 0.25, 0.12  # of the log of brightness
EDGE_SHARE = 0.8  # of an outline
WALL_TO_WALL, LIQUID_FROM, LIQUID_SHAPE = 0.72, 0.3, 0.95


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

    def share_in_cells(self, share_of_dish: float) -> float:
        return share_of_dish * self.area_px / (1 if self.is_plate else LOOSE_DISH_SHARE)

    def food_on(self, view: Observation, min_bite: float) -> Mask:
        return without_specks(view.food & self.mask, self.share_in_cells(min_bite))

    def objects_on(self, view: Observation) -> Mask:
        """What the model sees on a plate that is neither dish, food, hand nor ordinary cutlery."""
        unknown = thick_parts(erode(self.mask, 2) & ~view.tableware & ~view.utensil & ~view.occluder, 2)
        return unknown | thick_parts(view.utensil & self.mask, round(CUTLERY_WIDTH * math.sqrt(self.area_px / math.pi)))

    def is_covered(self, view: Observation, hand_share: float, object_share: float) -> bool:
        """By the model alone, for a dish that has not been seen before."""
        if share_of(view.occluder, dilate(self.mask, 1 if self.is_plate else 3)) > hand_share:
            return True
        return self.is_plate and share_of(self.objects_on(view), self.mask) > object_share

    def stands_out(self, view: Observation) -> bool:
        """A roll or a plate has an edge all round it. A stretch of table that passes for either has none."""
        if not (edge := self.mask & ~erode(self.mask, 1)).any():
            return False
        square = np.ones((5, 5), np.uint8)
        brightest, darkest = (spread(view.picture, square)[edge] + 8.0 for spread in (cv2.dilate, cv2.erode))
        steps = np.log(brightest / darkest).max(axis=1)
        return bool((steps > (PLATE_EDGE_STEP if self.is_plate else FOOD_EDGE_STEP)).mean() > EDGE_SHARE)

    def is_filled_by(self, food: Mask) -> bool:
        """From wall to wall, or in the dish's own shape, which a liquid takes and a heap does not."""
        share = share_of(food, self.mask)
        return share > WALL_TO_WALL or (
            share > LIQUID_FROM and Outline(food, False).shape_likeness(self) > LIQUID_SHAPE
        )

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


def find_outlines(view: Observation) -> list[Outline]:
    if not view.roles.knows_plates:
        own = [food for food in pieces(view.food, MIN_LOOSE_FOOD_PX) if view.is_in_region(Outline(food, False).centre)]
        return [Outline(hull(np.any(own, axis=0)), is_plate=False)] if own else []
    # Cutlery must not cut a plate in two, nor add its handle to it.
    solid = view.tableware | (view.utensil & erode(dilate(view.tableware, 4), 4))
    outlines, claimed = [], np.zeros_like(solid)
    for group in pieces(solid, math.pi * MIN_PLATE_RADIUS_PX**2):
        parts = list(_split(_with_covers_filled(group)))
        if view.occluder.any() and sum(map(area, parts)) < CONVEX_FROM * area(group):
            # An arm across a plate leaves a crescent, whose horns are too narrow to be a dish.
            parts = list(_split(_with_covers_filled(group | dilate(view.occluder, 1) & hull(group))))
        for part in parts:
            if share_of(view.plate, part) >= MIN_PLATE_SHARE and (mask := hull(part) & ~claimed).any():
                outlines.append(Outline(mask, is_plate=True))
                claimed |= mask
    largest_px = max((area(outline.mask) for outline in outlines), default=0)
    for mat in [o for o in outlines if area(o.mask) < MAT_SIZE * largest_px and _food_reaches_edge(o.mask, view)]:
        outlines.remove(mat)
        claimed &= ~mat.mask
    for food in pieces(view.food & ~claimed, MIN_LOOSE_FOOD_PX):
        if (loose := Outline(food, is_plate=False)).stands_out(view):
            outlines.append(loose)
    largest_first = sorted(outlines, key=lambda outline: -area(outline.mask))[: 2 * MAX_OUTLINES]
    return [outline for outline in largest_first if view.is_in_region(outline.centre)][:MAX_OUTLINES]


def _food_reaches_edge(dish: Mask, view: Observation) -> bool:
    return share_of(dilate(view.food, 1), dish & ~erode(dish, 1)) > MAT_FOOD_AT_EDGE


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
