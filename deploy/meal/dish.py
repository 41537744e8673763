"""What is remembered of one tracked dish: where it is, whether it can be seen, and how much food is on it."""

from dataclasses import dataclass, field, replace
from enum import Enum

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Mask
from platewatch.deploy.meal.layout import food_layout, is_same_food
from platewatch.deploy.meal.memory import Memory, changed_pixels, exposure_gain
from platewatch.deploy.meal.weighing import PLAINLY_EATEN_FROM, Food
from platewatch.deploy.perception.masks import area, grown, hue_of, shrunk, thick_parts, without_specks
from platewatch.deploy.perception.outlines import Outline
from platewatch.deploy.perception.view import View

HIDDEN_FOOD_SHARE = 0.02  # of what the dish was served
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
    areas: Array | None = None  # by class, in pixels at the baseline's scale; only when clear
    memory: Memory | None = None  # what to remember if the sighting holds
    visibly_changed: bool = True
    scale: float = 1.0  # goes with a memory that has a new outline


def food_on(outline: Outline, view: View, min_bite: float) -> Mask:
    return without_specks(view.food & outline.mask, bite_px(outline, min_bite))


def as_seen(outline: Outline, view: View, min_bite: float) -> Memory:
    """A dish just as the model shows it, with nothing known from earlier views."""
    return Memory(view, outline, food_on(outline, view, min_bite), view.labels)


def bite_px(outline: Outline, min_bite: float) -> float:
    return min_bite * outline.area_px / (1 if outline.is_plate else LOOSE_DISH_SHARE)


@dataclass(eq=False)
class Dish:
    memory: Memory
    min_bite: float
    food: Food  # the last steady value
    served_hue: Array
    scale: float = 1.0  # baseline pixels per pixel now
    most_px: float = 0.0  # the most food that it has held
    cut_off_from_start: bool = False
    status: Status = Status.CLEAR
    zoom_missed: float = 1.0  # how the other dishes' areas have changed since this one was last seen
    absent_since_s: float | None = None
    _settled_in: Outline | None = field(default=None, repr=False)  # where it lay when `food` was set
    _covered: tuple[float, View] | None = field(default=None, repr=False)  # the last view that showed a cover
    _glance: tuple[float, View] | None = field(default=None, repr=False)  # a clear view, to tell if all is still

    @classmethod
    def first_seen(cls, outline: Outline, view: View, min_bite: float, scale: float = 1.0) -> "Dish":
        memory = as_seen(outline, view, min_bite)
        food = Food.seen_in(memory, memory.areas * scale)
        return cls(
            memory,
            min_bite,
            food,
            served_hue=hue_of(view.picture, memory.food),
            scale=scale,
            most_px=food.area_px,
            cut_off_from_start=outline.is_cut_off,
            status=Status.CUT_OFF if outline.is_cut_off else Status.CLEAR,
            _settled_in=outline,
        )

    @property
    def areas(self) -> Array:
        return self.food.areas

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

    def corrected_scale(self, now: Memory, scale: float, top_too: bool = False) -> tuple[float, bool]:
        """Food that is plainly untouched measures what it did, whatever the model makes of it from another angle."""
        if now.view.is_from_wrist:  # every look is a move, and small bites that passed for none would add up
            return scale, False
        as_before = area(self.memory.food) * self.scale / max(area(now.food), 1)
        if 1 / MAX_CORRECTION < as_before / scale < MAX_CORRECTION and is_same_food(self.memory, now, top_too):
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
            self.memory = sighting.memory
            self.scale = sighting.scale
            self.zoom_missed = 1.0
            self._glance = None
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
        if self._covered is None or sighting.areas is None:
            return False
        differs = abs(sighting.areas.sum() - self.areas.sum()) > HIDDEN_FOOD_SHARE * self.most_px
        return differs and time_s - self._covered[0] < DOUBT_FOR_S and self._is_unchanged(self._covered[1], view)

    def _is_unchanged(self, earlier: View, later: View) -> bool:
        moving = changed_pixels(earlier, later, exposure_gain(earlier, later))
        return area(thick_parts(moving & self.memory.near, 1)) < 0.01 * self.outline.area_px

    def settle(self, sighting: Sighting) -> None:
        assert sighting.areas is not None and sighting.memory is not None
        seen = Food.seen_in(sighting.memory, sighting.areas)
        memory = sighting.memory
        is_large = abs(seen.area_px - self.food.area_px) > PLAINLY_EATEN_FROM * self.most_px
        was_watched = memory.outline is self._settled_in or memory.view.is_from_wrist
        self.food = self.food.changed_to(seen, is_large or (sighting.visibly_changed and was_watched))
        self.most_px = max(self.most_px, self.food.area_px)
        self._settled_in = sighting.memory.outline
        if sighting.memory.outline is self.outline:
            self.memory = sighting.memory
