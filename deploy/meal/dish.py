"""One tracked dish: where it is, whether it can be seen, and how much food is on it."""

import math
from dataclasses import dataclass, field, replace
from enum import Enum

import cv2
import numpy as np

from deploy.arrays import Array, Mask
from deploy.meal.layout import food_layout, is_same_food
from deploy.meal.masks import area, grown, share_of, shrunk, thick_parts, without_specks
from deploy.meal.memory import Change, Memory, changed_pixels, exposure_gain
from deploy.meal.outlines import Outline
from deploy.meal.view import View

HAND_SHARE = 0.03  # of a dish; a hand over more of it obscures it, wherever the food is
COVER_SHARE = 0.3  # the same for anything else
HIDDEN_FOOD_SHARE = 0.02  # of what the dish was served
UNKNOWN_COVER_SHARE = 0.07  # of a dish that has moved, when there is no telling where its food should be
MAX_CORRECTION = 3.0
STILL_FOR_S = 1.0
DOUBT_FOR_S = 3.0
LOOSE_DISH_SHARE = 0.3  # loose food is taken to be this share of a dish, for the size of a bite


class Status(Enum):
    CLEAR = "clear"
    COVERED = "covered"
    CUT_OFF = "plate_cut_off"
    ABSENT = "no_plate"


@dataclass(frozen=True)
class Sighting:
    status: Status
    amounts: Array | None = None  # by class, in pixels at the baseline's scale; only when clear
    memory: Memory | None = None  # what to remember if the sighting holds
    visibly_changed: bool = True
    scale: float = 1.0  # goes with a memory that has a new outline


def food_on(outline: Outline, view: View, min_bite: float) -> Mask:
    return without_specks(view.food & outline.mask, bite_px(outline, min_bite))


def bite_px(outline: Outline, min_bite: float) -> float:
    return min_bite * outline.area_px / (1 if outline.is_plate else LOOSE_DISH_SHARE)


def covers_on(outline: Outline, view: View) -> Mask:
    """What the model sees on a dish that is neither dish, food nor ordinary cutlery."""
    if not outline.is_plate:
        return view.occluder & grown(outline.mask, 3)
    unknown = thick_parts(shrunk(outline.mask, 1) & ~view.tableware & ~view.utensil, 1)
    cutlery = view.utensil & outline.mask
    if cutlery.any():
        # Nothing to eat with is a quarter as wide as the plate.
        unknown |= thick_parts(cutlery, round(0.24 * math.sqrt(outline.area_px / math.pi)))
    return unknown | (view.occluder & outline.mask)


def has_hand_on(outline: Outline, view: View, where: Mask | bool = True) -> bool:
    return share_of(view.occluder & where, outline.mask if outline.is_plate else grown(outline.mask, 3)) > HAND_SHARE


@dataclass(eq=False)
class Dish:
    memory: Memory
    min_bite: float
    amounts: Array  # the last steady value
    scale: float = 1.0  # baseline pixels per pixel now
    most_px: float = 0.0
    cut_off_from_start: bool = False
    status: Status = Status.CLEAR
    zoom_missed: float = 1.0  # how the other dishes' areas have changed since this one was last seen
    absent_since_s: float | None = None
    _covered: tuple[float, View] | None = field(default=None, repr=False)
    _glance: tuple[float, View] | None = field(default=None, repr=False)

    @classmethod
    def first_seen(cls, outline: Outline, view: View, min_bite: float, scale: float = 1.0) -> "Dish":
        food = food_on(outline, view, min_bite)
        amounts = view.roles.count(view.labels, food) * scale
        status = Status.CUT_OFF if outline.is_cut_off else Status.CLEAR
        memory = Memory(view, outline, food, view.labels)
        return cls(memory, min_bite, amounts, scale, amounts.sum(), outline.is_cut_off, status)

    @property
    def outline(self) -> Outline:
        return self.memory.outline

    @property
    def baseline_area_px(self) -> float:
        return self.outline.area_px * self.scale

    @property
    def expected_area_px(self) -> float:
        return self.outline.area_px * self.zoom_missed

    @property
    def layout(self) -> str:
        return food_layout(self.memory.food, self.outline)

    def absent_for_s(self, time_s: float) -> float:
        return 0.0 if self.absent_since_s is None else time_s - self.absent_since_s

    def fit_to(self, view: View) -> None:
        """Redraw the memory for frames of another aspect, as after a camera has come back in another mode."""
        old, (height, width) = self.memory, view.labels.shape
        if old.labels.shape == (height, width):
            return
        factor = min(height / old.labels.shape[0], width / old.labels.shape[1])
        matrix = np.c_[factor * np.eye(2), (np.array([width, height]) - factor * np.array(old.labels.shape[::-1])) / 2]
        labels, picture, mask, food = (
            cv2.warpAffine(plane.view(np.uint8), matrix, (width, height), flags=cv2.INTER_NEAREST).view(plane.dtype)
            for plane in (old.labels, old.view.picture, grown(old.outline.mask, 1), old.food)
        )
        outline = Outline(shrunk(mask, 1) if area(shrunk(mask, 1)) else mask, old.outline.is_plate)
        self.scale *= old.outline.area_px / outline.area_px
        self.memory = Memory(replace(old.view, labels=labels, picture=picture), outline, food, labels)
        self._glance = self._covered = None

    def inspect_in_place(self, change: Change) -> Sighting:
        """Measure within the remembered outline, which the model's flicker cannot move."""
        memory, view = self.memory, change.view
        if self.outline.is_cut_off:
            return Sighting(Status.CUT_OFF)
        if has_hand_on(self.outline, view, change.pixels):  # a hand that has always been there is a pattern
            return Sighting(Status.COVERED)
        min_area_px = bite_px(self.outline, self.min_bite)
        seen = without_specks(view.food & memory.region, min_area_px)
        covers = covers_on(self.outline, view) | (change.intruders & memory.region)
        gone, come = memory.food & ~seen, seen & ~memory.food
        tolerance_px = max(2 * min_area_px, HIDDEN_FOOD_SHARE * self.most_px / self.scale)
        # A plate that has only been turned shows as much food as before, in other places.
        if abs(area(gone) - area(come)) < min(tolerance_px, 0.3 * area(gone)):
            food = seen
        elif area(come) > 0.5 * area(gone) > 2 * tolerance_px and is_same_food(
            memory, Memory(view, self.outline, seen, view.labels)
        ):
            return self.inspect_at(replace(self.outline), view, self.scale)
        elif (
            area(covers & (gone | come)) > tolerance_px or share_of(covers & change.pixels, memory.region) > COVER_SHARE
        ):
            return Sighting(Status.COVERED)
        else:
            food = (seen & ~(covers & come)) | self._still_there(change, gone, seen, covers)
        # Food that looks as it did keeps its group, so that flicker between groups is not read as eating.
        labels = np.where(memory.food & (~change.pixels | ~seen), memory.labels, view.labels)
        visibly_changed = area(change.pixels & (gone | come)) > min_area_px
        amounts = view.roles.count(labels, food) * self.scale
        return Sighting(
            Status.CLEAR, amounts, Memory(view, self.outline, food, labels, memory.first or memory), visibly_changed
        )

    def _still_there(self, change: Change, gone: Mask, seen: Mask, covers: Mask) -> Mask:
        """The food that the model no longer finds, but that nobody has been seen to take."""
        lost = gone & ~change.view.utensil
        if area(lost) > 0.04 * area(self.memory.food) and change.looks_the_same(lost):
            return gone
        under_cutlery = gone & grown(change.view.utensil, 1)
        if share_of(under_cutlery, self.memory.food) < 0.6:  # more than that is a last bite under a spoon
            under_cutlery &= grown(seen, 3)
        return under_cutlery | (gone & covers)

    def inspect_at(self, outline: Outline, view: View, scale: float) -> Sighting:
        """Measure a dish that has moved or been turned."""
        now = Memory(view, outline, food_on(outline, view, self.min_bite), view.labels)
        scale, is_untouched = self.corrected_scale(now, scale)
        amounts = view.roles.count(view.labels, now.food) * scale
        has_less = amounts.sum() < self.amounts.sum() - 2.5 * HIDDEN_FOOD_SHARE * self.most_px
        if has_less and not is_untouched and share_of(covers_on(outline, view), outline.mask) > UNKNOWN_COVER_SHARE:
            return Sighting(Status.COVERED)
        return Sighting(Status.CLEAR, amounts, now, not is_untouched, scale)

    def corrected_scale(self, now: Memory, scale: float) -> tuple[float, bool]:
        """Food that is plainly untouched measures what it did, whatever the model makes of it from another angle."""
        as_before = area(self.memory.food) * self.scale / max(area(now.food), 1)
        if 1 / MAX_CORRECTION < as_before / scale < MAX_CORRECTION and is_same_food(self.memory, now):
            return as_before, True
        return scale, False

    def note(self, sighting: Sighting, view: View, time_s: float) -> Sighting:
        """Take in a sighting, and give back the one to go by."""
        if self._is_still_covered(sighting, view, time_s):
            sighting = Sighting(Status.COVERED)
        self.status = sighting.status
        if sighting.memory is None:
            self._glance = None
            if self.status is Status.ABSENT and self.absent_since_s is None:
                self.absent_since_s = time_s
            return sighting
        self.absent_since_s = None
        if sighting.memory.outline is not self.outline:
            self.memory, self.scale, self.zoom_missed, self._glance = sighting.memory, sighting.scale, 1.0, None
        elif self._glance and time_s - self._glance[0] >= STILL_FOR_S:
            # Only while all is still: a cover that creeps in must not become part of the memory.
            if self._is_unchanged(self._glance[1], view):
                # A smear that passes for food in this one frame must not be remembered as food.
                kept = sighting.memory if sighting.visibly_changed else self.memory
                self.memory = replace(sighting.memory, food=kept.food, labels=kept.labels)
            self._glance = None
        self._glance = self._glance or (time_s, view)
        return sighting

    def _is_still_covered(self, sighting: Sighting, view: View, time_s: float) -> bool:
        """A cover that the model sees in some frames only has not gone while the picture stays the same."""
        if sighting.status is Status.COVERED:
            self._covered = (time_s, view)
        if self._covered is None or sighting.amounts is None:
            return False
        differs = abs(sighting.amounts.sum() - self.amounts.sum()) > HIDDEN_FOOD_SHARE * self.most_px
        return differs and time_s - self._covered[0] < DOUBT_FOR_S and self._is_unchanged(self._covered[1], view)

    def _is_unchanged(self, earlier: View, later: View) -> bool:
        moving = changed_pixels(earlier, later, exposure_gain(earlier, later))
        return area(thick_parts(moving & self.memory.near, 1)) < 0.01 * self.outline.area_px

    def settle(self, amounts: Array) -> None:
        self.amounts = amounts
        self.most_px = max(self.most_px, float(amounts.sum()))
