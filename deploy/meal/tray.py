"""Following the dishes of one meal from view to view."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from platewatch.deploy.meal.change import Change
from platewatch.deploy.meal.dish import Dish, Sighting, Status, food_on
from platewatch.deploy.meal.inspection import AWAY_AFTER_S, inspect_in_place, inspect_moved, is_in_place, why_unseen
from platewatch.deploy.meal.matching import match
from platewatch.deploy.perception.masks import area, border_contacts_px, share_of
from platewatch.deploy.perception.outlines import MIN_LOOSE_FOOD_PX, Outline, find_outlines
from platewatch.deploy.perception.view import View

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

    @cached_property
    def clear(self) -> dict[Dish, Sighting]:
        return {dish: sighting for dish, sighting in self.sightings.items() if sighting.status is Status.CLEAR}


def is_at_this_place(outline: Outline) -> bool:
    if outline.is_plate:
        return outline.outside_share < NEIGHBOUR_FROM
    return not any(border_contacts_px(outline.mask))  # a sleeve that passes for food reaches in from the border


def holds_a_serving(outline: Outline, view: View, min_bite: float) -> bool:
    return area(food_on(outline, view, min_bite)) > MIN_SERVING_SHARE * outline.area_px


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
            dish: inspect_in_place(dish, change)
            for dish, change in changes.items()
            if dish.absent_for_s(time_s) <= AWAY_AFTER_S and is_in_place(change)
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
            sighting = inspect_moved(dish, places[dish], changes[dish], zoom, time_s) if dish in places else None
            if sighting is None:
                is_other_dish = places.pop(dish, None) is not None
                sighting = Sighting(Status.ABSENT if is_other_dish else why_unseen(changes[dish]))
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
