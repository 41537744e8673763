"""Judging one dish in a new view: in its old place, somewhere else, or not to be seen."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from platewatch.deploy.arrays import Mask
from platewatch.deploy.meal.change import Change
from platewatch.deploy.meal.covers import COVER_SHARE, UNKNOWN_COVER_SHARE, covers_on, has_hand_on
from platewatch.deploy.meal.dish import HIDDEN_FOOD_SHARE, Dish, Sighting, Status, as_seen, bite_px
from platewatch.deploy.meal.layout import is_same_food
from platewatch.deploy.meal.ledger import HELPING_FROM, SUDDEN_DROP_FROM
from platewatch.deploy.meal.matching import holds_other_food, scale_for
from platewatch.deploy.meal.memory import Memory, plate_colour
from platewatch.deploy.perception.masks import area, grown, share_of, without_specks
from platewatch.deploy.perception.outlines import Outline

IN_PLACE_FROM, PARTLY_IN_PLACE_FROM = 0.6, 0.3  # of the rim
SAME_SHAPE_FROM, SAME_SHAPE_FROM_ELSEWHERE = 0.87, 0.8  # a camera that has moved sees a plate at another angle
OTHER_COLOUR_FROM, OTHER_COLOUR_FROM_ELSEWHERE = 18, 55
MAX_GAIN = 1.8  # food that goes just as the light changes by more has been lost by the model
LESS_FROM = 0.05  # of what a dish was served; a move alone changes its food by less
AWAY_AFTER_S = 1.0


def is_in_place(change: Change) -> bool:
    memory, view = change.memory, change.view
    # A wrist that turns above a round plate leaves the rim where it was.
    if change.rim_kept < IN_PLACE_FROM or (view.is_from_wrist and change.surroundings_moved):
        return False
    if memory.outline.is_plate:
        return True
    spills = (view.food & grown(memory.region, 1) & ~memory.region).any()
    # Loose food that has gone may have been taken rather than eaten. With no plate class, all food is loose.
    return not spills and bool((view.food & memory.region).any() or not view.roles.knows_plates)


def inspect_in_place(dish: Dish, change: Change) -> Sighting:
    """Measure within the remembered outline, which the model's flicker cannot move."""
    memory, view = dish.memory, change.view
    if dish.outline.is_cut_off:
        return Sighting(Status.CUT_OFF)
    if has_hand_on(dish.outline, view, change.pixels):  # a hand that has always been there is a pattern
        return Sighting(Status.COVERED)
    min_area_px = bite_px(dish.outline, dish.min_bite)
    seen = without_specks(view.food & memory.region, min_area_px)
    covers = covers_on(dish.outline, view) | (change.intruders & memory.region)
    gone, come = memory.food & ~seen, seen & ~memory.food
    tolerance_px = max(2 * min_area_px, HIDDEN_FOOD_SHARE * dish.most_px / dish.scale)
    has_shifted = area(come) > 0.5 * area(gone) > 2 * tolerance_px
    # A plate that has only been turned shows as much food as before, in other places.
    if abs(area(gone) - area(come)) < min(tolerance_px, 0.3 * area(gone)):
        food = seen
    elif has_shifted and is_same_food(memory, Memory(view, dish.outline, seen, view.labels)):
        # A copy of the outline, since a new one is what tells a dish that it has moved.
        return inspect_at(dish, as_seen(replace(dish.outline), view, dish.min_bite), dish.scale)
    elif area(covers & (gone | come)) > tolerance_px or share_of(covers & change.pixels, memory.region) > COVER_SHARE:
        return Sighting(Status.COVERED)
    else:
        food = (seen & ~(covers & come)) | _still_there(dish, change, gone, seen, covers)
    # Food that looks as it did keeps its group, so that flicker between groups is not read as eating.
    labels = np.where(memory.food & (~change.pixels | ~seen), memory.labels, view.labels)
    visibly_changed = area(change.pixels & (gone | come)) > min_area_px
    now = Memory(view, dish.outline, food, labels, memory.first or memory)
    return Sighting(Status.CLEAR, now.areas * dish.scale, now, visibly_changed)


def _still_there(dish: Dish, change: Change, gone: Mask, seen: Mask, covers: Mask) -> Mask:
    """The food that the model no longer finds, but that nobody has been seen to take."""
    lost = gone & ~change.view.utensil
    if area(lost) > 0.04 * area(dish.memory.food) and change.looks_the_same(lost):
        return gone
    under_cutlery = gone & grown(change.view.utensil, 1)
    if share_of(under_cutlery, dish.memory.food) < 0.6:  # more than that is a last bite under a spoon
        under_cutlery &= grown(seen, 3)
    return under_cutlery | (gone & covers)


def inspect_at(dish: Dish, now: Memory, scale: float) -> Sighting:
    """Measure a dish that has moved or been turned."""
    scale, is_untouched = dish.corrected_scale(now, scale)
    areas = now.areas * scale
    has_less = not is_untouched and areas.sum() < dish.food.area_px - LESS_FROM * dish.most_px
    if has_less and share_of(covers_on(now.outline, now.view), now.outline.mask) > UNKNOWN_COVER_SHARE:
        return Sighting(Status.COVERED)
    return Sighting(Status.CLEAR, areas, now, not is_untouched, scale)


def inspect_moved(dish: Dish, outline: Outline, change: Change, zoom: float, time_s: float) -> Sighting | None:
    """None if the outline turns out to be another dish."""
    view = change.view
    if outline.is_cut_off and (outline.is_plate or not view.roles.knows_plates):
        return Sighting(Status.CUT_OFF)
    now = as_seen(outline, view, dish.min_bite)
    scale = scale_for(dish, outline, zoom)
    found = Candidate(dish, outline, change, area(now.food) * scale)
    if found.is_bare_table:
        return None
    if has_hand_on(outline, view) or (found.is_misshapen and not found.is_vouched_for):
        return Sighting(Status.COVERED) if found.overlap > 0.1 else None
    was_away = dish.absent_for_s(time_s) > AWAY_AFTER_S
    if (was_away and found.is_fresh_or_clean) or holds_other_food(dish, now, scale):
        return None
    if found.lost_food_to_the_light:
        return Sighting(Status.COVERED)
    if found.only_passes_for_emptier:
        return Sighting(Status.COVERED) if found.overlap > 0.5 else None
    return inspect_at(dish, now, scale)


@dataclass(frozen=True)
class Candidate:
    """An outline that may be a dish which has moved, and the reasons to doubt that."""

    dish: Dish
    outline: Outline
    change: Change
    food_px: float

    @property
    def growth(self) -> float:
        return (self.food_px - self.dish.food.area_px) / max(self.dish.most_px, 1)

    @property
    def overlap(self) -> float:
        return share_of(self.outline.mask, self.dish.memory.region)

    @property
    def both_are_plates(self) -> bool:
        return self.dish.outline.is_plate and self.outline.is_plate

    @cached_property
    def is_misshapen(self) -> bool:
        same_from = SAME_SHAPE_FROM_ELSEWHERE if self.change.camera_moved else SAME_SHAPE_FROM
        return self.both_are_plates and self.dish.outline.shape_likeness(self.outline) < same_from

    @property
    def is_vouched_for(self) -> bool:
        """From elsewhere a dish may look quite different, a glass bowl above all; then its leftovers vouch for it."""
        return self.change.camera_moved and self.food_px > 0.15 * self.dish.food.area_px

    @property
    def is_bare_table(self) -> bool:
        """The model may see a plate in it. Where the picture says that the dish has gone, it has."""
        if self.food_px or not self.dish.food.area_px:
            return False
        is_doubtful = self.is_misshapen or (not self.change.camera_moved and self.overlap > 0.1)
        return is_doubtful and why_unseen(self.change) is Status.ABSENT

    @property
    def is_fresh_or_clean(self) -> bool:
        """What comes back after a while is this dish only if it could be."""
        return self.dish.most_px > 0 and (self.growth > HELPING_FROM or (not self.food_px and self.growth < -LESS_FROM))

    @property
    def lost_food_to_the_light(self) -> bool:
        return self.growth < -SUDDEN_DROP_FROM and not 1 / MAX_GAIN < self.change.gain.mean() < MAX_GAIN

    @property
    def only_passes_for_emptier(self) -> bool:
        is_emptier = self.dish.most_px > 0 and self.growth < -LESS_FROM
        is_trusted = self.both_are_plates and self.is_vouched_for
        return is_emptier and not is_trusted and _is_something_else(self.dish, self.outline, self.change)


def _is_something_else(dish: Dish, outline: Outline, change: Change) -> bool:
    """A lid passes for an emptied plate, and the food beside a cover for a loose piece, but for size and colour."""
    view = change.view
    if not (dish.outline.is_plate and outline.is_plate):
        overlaps = share_of(outline.mask, dish.memory.region) > 0.1 and share_of(~change.pixels, outline.mask) > 0.5
        return overlaps or (dish.outline.is_plate and not change.camera_moved)
    if not change.camera_moved and abs(math.log(outline.area_px / dish.expected_area_px)) > 0.15:
        return True
    colour = plate_colour(view, view.plate & outline.mask)
    before = dish.memory.bare_colour
    # The gain is only a guess once the camera has moved.
    colour_change = min(np.abs(colour - before * gain).max() for gain in (change.gain, 1))
    return bool(colour_change > (OTHER_COLOUR_FROM_ELSEWHERE if change.camera_moved else OTHER_COLOUR_FROM))


def why_unseen(change: Change) -> Status:
    if share_of(change.view.occluder, change.memory.region) > 0.15:
        return Status.COVERED
    if not change.memory.outline.is_plate:
        return Status.ABSENT
    # A plate that the model has lost, though it is plainly still there, has not been taken away either.
    return Status.ABSENT if change.rim_kept < PARTLY_IN_PLACE_FROM and change.shows_table() else Status.COVERED
