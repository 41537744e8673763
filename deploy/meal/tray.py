"""Following the dishes of one meal from view to view."""

import math
from dataclasses import dataclass

import numpy as np

from deploy.meal.dish import UNKNOWN_COVER_SHARE, Dish, Sighting, Status, covers_on, food_on, has_hand_on
from deploy.meal.ledger import HELPING_FROM, SUDDEN_DROP_FROM
from deploy.meal.masks import area, border_contacts_px, grown, share_of
from deploy.meal.matching import holds_other_food, match, scale_for
from deploy.meal.memory import Change, plate_colour
from deploy.meal.outlines import MIN_LOOSE_FOOD_PX, Outline, find_outlines
from deploy.meal.view import View

IN_PLACE_FROM, PARTLY_IN_PLACE_FROM = 0.6, 0.3  # of the rim
SAME_SHAPE_FROM, SAME_SHAPE_FROM_ELSEWHERE = 0.87, 0.8  # a camera that has moved sees a plate at another angle
OTHER_COLOUR_FROM, OTHER_COLOUR_FROM_ELSEWHERE = 18, 55
MAX_GAIN = 1.8  # food that goes just as the light changes by more has been lost by the model
AWAY_AFTER_S = 1.0
FORGET_BARE_DISH_AFTER_S = 10.0
NEIGHBOUR_FROM = 0.35  # a dish with more than this beyond the frame is someone else's
FAR_OUT_FROM = 0.25
MIN_DISH_SHARE = 0.025  # of the meal; a dish with less, such as dregs in a cup, may come and go
MIN_SERVING_SHARE = 0.015  # of a dish; less is a stain or a mistake of the model's, and starts no meal


@dataclass(frozen=True)
class Look:
    sightings: dict[Dish, Sighting]
    strangers: list[Outline]  # with food on them that belongs to no known dish
    obscured_by: str | None
    moved: bool


def is_at_this_place(outline: Outline) -> bool:
    if outline.is_plate:
        return outline.outside_share < NEIGHBOUR_FROM
    return not any(border_contacts_px(outline.mask))  # a sleeve that passes for food reaches in from the border


def holds_a_serving(outline: Outline, view: View, min_bite: float) -> bool:
    return area(food_on(outline, view, min_bite)) > MIN_SERVING_SHARE * outline.area_px


def is_covered(outline: Outline, view: View) -> bool:
    """For a dish that has not been seen before."""
    return has_hand_on(outline, view) or share_of(covers_on(outline, view), outline.mask) > 3 * UNKNOWN_COVER_SHARE


class Tray:
    """Dishes without food are followed too, so that none can be mistaken for a dish that has been emptied."""

    def __init__(self, dishes: list[Dish]) -> None:
        self.dishes = dishes

    @property
    def served_dishes(self) -> list[Dish]:
        least_px = MIN_DISH_SHARE * sum(dish.most_px for dish in self.dishes)
        return [dish for dish in self.dishes if dish.most_px > least_px]

    def look(self, view: View, time_s: float) -> Look:
        for dish in self.dishes:
            dish.fit_to(view)
        changes = {dish: Change(dish.memory, view) for dish in self.dishes}
        sightings = {
            dish: dish.inspect_in_place(change)
            for dish, change in changes.items()
            if dish.absent_for_s(time_s) <= AWAY_AFTER_S and _is_in_place(change)
        }
        taken = np.zeros_like(view.food)
        for dish in sightings:
            taken |= dish.memory.region
        elsewhere = [dish for dish in self.dishes if dish not in sightings]
        outlines = []
        if elsewhere or area(view.food & ~taken) >= MIN_LOOSE_FOOD_PX:
            outlines = [outline for outline in find_outlines(view) if share_of(taken, outline.mask) < 0.5]
        fixed_camera = any(dish.outline.is_plate for dish in sightings)
        places, zoom = match(elsewhere, outlines, view, 1.0 if fixed_camera else None)
        for dish in elsewhere:
            sighting = _inspect_moved(dish, places[dish], changes[dish], zoom, time_s) if dish in places else None
            if sighting is None:
                is_other_dish = places.pop(dish, None) is not None
                sighting = Sighting(Status.ABSENT if is_other_dish else _why_unseen(changes[dish]))
            sightings[dish] = sighting
        sightings = {dish: dish.note(sighting, view, time_s) for dish, sighting in sightings.items()}
        if any(dish.outline.is_plate and dish.status is Status.CLEAR for dish in elsewhere):
            for dish in elsewhere:
                dish.zoom_missed *= 1 if dish.status is Status.CLEAR else zoom
        min_bite = self.dishes[0].min_bite
        unclaimed = [outline for outline in outlines if outline not in places.values() and is_at_this_place(outline)]
        strangers = [outline for outline in unclaimed if holds_a_serving(outline, view, min_bite)]
        served = self.served_dishes
        self.dishes = [d for d in self.dishes if d in served or d.absent_for_s(time_s) < FORGET_BARE_DISH_AFTER_S]
        moved = any(dish in served for dish in elsewhere)
        return Look(sightings, strangers, self._obscured_by(places, view), moved)

    def _obscured_by(self, places: dict[Dish, Outline], view: View) -> str | None:
        """A dish that is away or slightly cut off keeps its value while the others go on being measured."""
        statuses = {dish.status for dish in self.served_dishes}
        if Status.COVERED in statuses:
            return Status.COVERED.value
        for dish in self.served_dishes:
            if dish.status is Status.CUT_OFF and not dish.cut_off_from_start and dish in places:
                outline = places[dish]
                if outline.outside_share > FAR_OUT_FROM or any(border_contacts_px(view.food & outline.mask)):
                    return Status.CUT_OFF.value
        if Status.CLEAR in statuses:
            return None
        return Status.CUT_OFF.value if Status.CUT_OFF in statuses else Status.ABSENT.value


def _is_in_place(change: Change) -> bool:
    memory, view = change.memory, change.view
    if change.rim_kept < IN_PLACE_FROM:
        return False
    if memory.outline.is_plate:
        return True
    spills = (view.food & grown(memory.region, 1) & ~memory.region).any()
    # Loose food that has gone may have been taken rather than eaten. With no plate class, all food is loose.
    return not spills and bool((view.food & memory.region).any() or not view.roles.knows_plates)


def _inspect_moved(dish: Dish, outline: Outline, change: Change, zoom: float, time_s: float) -> Sighting | None:
    """None if the outline turns out to be another dish."""
    view = change.view
    if outline.is_cut_off and (outline.is_plate or not view.roles.knows_plates):
        return Sighting(Status.CUT_OFF)
    scale = scale_for(dish, outline, zoom)
    both_plates = dish.outline.is_plate and outline.is_plate
    same_shape_from = SAME_SHAPE_FROM_ELSEWHERE if change.camera_moved else SAME_SHAPE_FROM
    misshapen = both_plates and dish.outline.shape_likeness(outline) < same_shape_from
    food_px = area(food_on(outline, view, dish.min_bite)) * scale
    growth = (food_px - dish.amounts.sum()) / max(dish.most_px, 1)
    # The model may see a plate in the bare table. Where the picture says that the dish has gone, it has.
    is_doubtful = misshapen or (not change.camera_moved and share_of(outline.mask, dish.memory.region) > 0.1)
    if is_doubtful and not food_px and dish.amounts.any() and _why_unseen(change) is Status.ABSENT:
        return None
    # From elsewhere a dish may look quite different, a glass bowl above all; then its leftovers vouch for it.
    is_vouched_for = change.camera_moved and food_px > 0.15 * dish.amounts.sum()
    if has_hand_on(outline, view) or (misshapen and not is_vouched_for):
        return Sighting(Status.COVERED) if share_of(outline.mask, dish.memory.region) > 0.1 else None
    # What comes back after a while is this dish only if it could be: not a clean plate, and not a fresh meal.
    was_away = dish.most_px > 0 and dish.absent_for_s(time_s) > AWAY_AFTER_S
    is_fresh_or_clean = growth > HELPING_FROM or (not food_px and growth < -0.05)
    if (was_away and is_fresh_or_clean) or holds_other_food(dish, outline, view, scale):
        return None
    if growth < -SUDDEN_DROP_FROM and not 1 / MAX_GAIN < change.gain.mean() < MAX_GAIN:
        return Sighting(Status.COVERED)
    if (
        dish.most_px
        and growth < -0.05
        and not (both_plates and is_vouched_for)
        and _is_something_else(dish, outline, change)
    ):
        return Sighting(Status.COVERED) if share_of(outline.mask, dish.memory.region) > 0.5 else None
    return dish.inspect_at(outline, view, scale)


def _is_something_else(dish: Dish, outline: Outline, change: Change) -> bool:
    """A lid passes for an emptied plate, and the food beside a cover for a loose piece, but for size and colour."""
    view = change.view
    if not (dish.outline.is_plate and outline.is_plate):
        overlaps = share_of(outline.mask, dish.memory.region) > 0.1 and share_of(~change.pixels, outline.mask) > 0.5
        return overlaps or (dish.outline.is_plate and not change.camera_moved)
    if not change.camera_moved and abs(math.log(outline.area_px / dish.expected_area_px)) > 0.15:
        return True
    colour, before = plate_colour(view, view.plate & outline.mask), dish.memory.bare_colour
    # The gain is only a guess once the camera has moved.
    colour_change = min(np.abs(colour - before * gain).max() for gain in (change.gain, 1))
    return bool(colour_change > (OTHER_COLOUR_FROM_ELSEWHERE if change.camera_moved else OTHER_COLOUR_FROM))


def _why_unseen(change: Change) -> Status:
    if share_of(change.view.occluder, change.memory.region) > 0.15:
        return Status.COVERED
    if not change.memory.outline.is_plate:
        return Status.ABSENT
    # A plate that the model has lost, though it is plainly still there, has not been taken away either.
    return Status.ABSENT if change.rim_kept < PARTLY_IN_PLACE_FROM and change.shows_table() else Status.COVERED
