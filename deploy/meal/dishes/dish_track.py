"""One dish through a meal: its map, where it is, and what is known of it."""

from enum import Enum

import numpy as np

from platewatch.deploy.arrays import Array, Mask
from platewatch.deploy.meal.dishes.change import Change
from platewatch.deploy.meal.dishes.colours import differs, is_colourless
from platewatch.deploy.meal.dishes.dish_map import DishMap
from platewatch.deploy.meal.dishes.inspection import Inspection
from platewatch.deploy.meal.dishes.lids import has_another_colour, has_other_marks, looks_emptied
from platewatch.deploy.meal.dishes.measuring import Measurement, Measurer
from platewatch.deploy.meal.dishes.occlusion import Occlusion
from platewatch.deploy.meal.dishes.patch import Patch, zoom_of
from platewatch.deploy.meal.dishes.recognition import Palette, Signature
from platewatch.deploy.meal.dishes.scene import SceneChange, Standstill
from platewatch.deploy.meal.record import Cover
from platewatch.deploy.perception.close_look import CloseLook, Finding
from platewatch.deploy.perception.masks import area, border_contacts_px, dilate, erode, filled, share_of
from platewatch.deploy.perception.observation import Observation

STILL_MARGIN_CELLS = 4  # a moving hand's shadow and blur reach so far


class Presence(Enum):
    IN_VIEW = "in view"  # at least in part
    COVERED = "covered"
    AWAY = "away"


class DishTrack:
    def __init__(self, dish: DishMap, time_s: float) -> None:
        self._settings = dish.settings
        self.most_area = 0.0  # of food that it has held
        self.palette = Palette.of(dish.first.view, dish.first.to_view(dish.food))
        self.swapped_weight = 0.0  # food that went while the dish was away, after which it came back clean
        self.missed_weight = 0.0  # food that may have gone from cells before they were first seen
        self._adopt(dish, time_s)

    def _adopt(self, dish: DishMap, time_s: float) -> None:
        self.map, self.inspection = dish, Inspection(dish)
        self.patch = self.clear_patch = dish.first  # where it was last found, and last seen with nothing over it
        self.presence, self.seen_s = Presence.IN_VIEW, time_s
        self.away_since_s: float | None = None
        self.last = Measurement(has_food_in_sight=bool(dish.food.any()))
        self.is_in_doubt = False  # a bare dish like it stands in its place: on top of it, or instead
        self.candidate = Standstill(self._settings)  # an outline that seems to be this dish
        self._most_foreign_area = 0.0
        self._object_s = np.full(dish.food.shape, -np.inf)  # when each cell was last under an object
        self._previous_picture = dish.picture.copy()
        self._still: tuple[float, Array] = (time_s, self._previous_picture)
        self._count()
        self.cover = self._cover_of(dilate(dish.first.from_view(dish.first.view.occluder), 1), dish.never_seen)

    def update(self, patch: Patch, time_s: float, interval_s: float) -> None:
        """The dish has been found at this patch."""
        dish, is_hand_near = self.map, bool(patch.view.occluder.any())
        if dish.has_moved(patch.pose, self.patch.pose):
            dish.movable = dish.movable | ~dilate(dish.food, 1)  # glints and the table stay behind
        self.patch = patch
        change = Change(dish, patch)
        occlusion = Occlusion(change, self.palette)
        if self._is_under_a_dish(change, occlusion, time_s):
            self.lose(Presence.COVERED, Cover.DISH, time_s, interval_s * is_hand_near)
            return

        moving = differs(change.picture, self._previous_picture, self._settings.change_levels)
        objects = self._lasting(occlusion.objects, moving, time_s)
        covered = occlusion.hand | objects | patch.outside
        hidden = covered | occlusion.cutlery
        # Nothing can be eaten from under a napkin that just lies there.
        if is_hand_near or (moving & hidden).any() or any(border_contacts_px(objects)):
            dish.exposed_s += interval_s
        self.inspection.forget_what_changed(change, moving, covered, hidden)
        self.last = Measurer(change, hidden, occlusion.cutlery, self.most_area).update_map(interval_s)
        self.missed_weight += self.last.missed_weight
        if self.last.is_changed:
            self._count()
        dish.exposed_s[~hidden & (dish.disputed_s == 0)] = 0
        dish.hidden, self._previous_picture = hidden, change.picture
        self._remember_picture(change, time_s)

        self.presence, self.seen_s, self.away_since_s = Presence.IN_VIEW, time_s, None
        self.cover = self._cover_of(occlusion.hand, objects)
        self.candidate.reset()
        if self.cover is None and not objects.any():
            self.clear_patch = patch

    def lose(self, presence: Presence, cover: Cover | None, time_s: float, exposed_s: float) -> None:
        """A dish that has been cleared away was last seen as it left; one that is covered may still be eaten from."""
        self.presence, self.cover, self.last = presence, cover, Measurement(self.last.has_food_in_sight)
        if presence is Presence.AWAY:
            self.away_since_s = time_s if self.away_since_s is None else self.away_since_s
        elif self.away_since_s is None:
            self.map.hidden = np.ones_like(self.map.hidden)
            self.map.exposed_s += exposed_s

    def redraw(self, dish: DishMap, time_s: float) -> None:
        """Go on with a new map, as the old one fits no longer.

        The model's densities shift with light and distance, so the weight may only move the way that the area has.
        """
        old, new = self.food, dish.food_in(dish.food)
        if old.area and new.area and not dish.first.view.is_by_volume:
            by_area, ratio = (new.area - old.area) * old.weight / old.area, self._settings.max_density_ratio
            low, high = sorted((old.weight + by_area * ratio, old.weight + by_area / ratio))
            dish.density *= min(max(new.weight, low), high) / new.weight
        dish.never_seen = np.zeros_like(dish.never_seen)
        dish.untouched[:] = False
        self._adopt(dish, time_s)

    def vanish(self) -> None:
        """For loose food that is nowhere to be seen."""
        self.map.food[:] = self.map.foreign[:] = False
        self.last = Measurement(has_food_in_sight=False)
        self._count()

    def mark_foreign(self, cells: Mask) -> None:
        self.map.foreign |= cells
        self._count()

    def rename(self, cells: Mask, kinds: Array) -> None:
        self.map.kinds[cells] = kinds[cells]
        self._count()

    def accept_foreign_food(self) -> None:
        if self.map.foreign.any():
            self.palette += Palette.of(self.patch.view, self.patch.to_view(self.map.foreign))
            self.map.foreign[:] = False
            self._count()

    def close_look(self) -> CloseLook | None:
        if self.presence is not Presence.IN_VIEW:
            return None
        if self.is_bare:
            return None if self.cover is Cover.HAND else self.inspection.look_for_a_bite(self.patch)
        return self.inspection.look_for_smears(self.patch) if self.is_plate else None

    def note_close_look(self, finding: Finding) -> None:
        self.inspection.note(finding, self.patch)
        self._count()

    @property
    def is_plate(self) -> bool:
        return self.map.is_plate

    @property
    def scale(self) -> float:
        """Cells of the meal's first view for each cell of the last one."""
        return self.map.scale / zoom_of(self.patch.pose)

    @property
    def place(self) -> Mask:
        return self.patch.to_view(self.map.region)

    @property
    def signature(self) -> Signature:
        return Signature.of(self.map, self.food.area, self.most_area, self.palette)

    @property
    def unseen_weight(self) -> float:
        """What the cells that have never been seen would hold, if they are like the others."""
        dish = self.map
        unseen = area(dish.never_seen & dish.well) if self.is_plate else 0
        return unseen and unseen * dish.scale * dish.first_density

    @property
    def hidden_weight(self) -> float:
        dish = self.map
        return float(dish.density[dish.food & dish.hidden].sum()) * dish.scale

    @property
    def exposed_s(self) -> float:
        """How long the hidden food has been within the diner's reach, on average."""
        times_s = self.map.exposed_s[self.map.food & self.map.hidden]
        return float(times_s.mean()) if times_s.size else 0.0

    @property
    def holds_paper(self) -> bool:
        """The model takes a crumpled napkin for food. It has no colour, and unlike rice it is never eaten from."""
        dish = self.map
        is_whole = self.foreign_food.area > self._settings.mostly * self._most_foreign_area
        return is_whole and is_colourless(dish.picture[dish.foreign], dish.surface_colour, self._settings)

    @property
    def is_cut_off(self) -> bool:
        """Too much of it is beyond the frame for the view to count as clear."""
        dish, outside = self.map, self.patch.outside
        hides_food = area(outside & dish.food) * dish.scale > self._settings.hidden_food * self.most_area
        return hides_food or share_of(outside, dish.region) > self._settings.cut_off_outside

    @property
    def is_deep(self) -> bool:
        """Soup and the like, whose level can fall a long way before its area does."""
        dish = self.map
        has_level = self.is_plate and dish.outline.is_filled_by(filled(dish.first.to_view(dish.food)))
        return has_level and not dish.first.view.is_by_volume

    @property
    def is_bare(self) -> bool:
        """Every part has been seen without food, and nothing like food is on it now."""
        dish = self.map
        may_hold_food = self.last.has_food_in_sight and dish.disputed_s.max() >= self._settings.fall_s
        return not (dish.food.any() or may_hold_food or self.unseen_weight or self.swapped_weight)

    def was_away(self, time_s: float) -> bool:
        return self.away_since_s is not None and time_s - self.away_since_s >= self._settings.away_s

    def scene_change(self, view: Observation) -> SceneChange:
        return SceneChange(self.clear_patch.view, self.clear_patch.to_view(self.map.region), view, self._settings)

    def describe(self, served_weight: float) -> str:
        notes = {
            f"{self.food.weight / served_weight:.0%} of the meal": self.food.area,
            "bare": not self.food.area,
            "away": self.presence is Presence.AWAY,
            f"covered ({self.cover.value if self.cover else ''})": self.cover,
            f"{self.hidden_weight / served_weight:.0%} remembered": self.hidden_weight,
            "with something unlike its food": self.foreign_food.area,
            "not all seen": self.unseen_weight,
            "back clean": self.swapped_weight,
            "a last bite found": self.inspection.bite,
        }
        return ", ".join(note for note, holds in notes.items() if holds)

    def _is_under_a_dish(self, change: Change, occlusion: Occlusion, time_s: float) -> bool:
        has_leftovers = self.food.area > self._settings.hidden_food * self.most_area and not self.was_away(time_s)
        is_suspect = has_leftovers and looks_emptied(change, self.clear_patch, self.palette)
        is_lidded = is_suspect and has_another_colour(change, self.clear_patch)
        self.is_in_doubt = is_suspect and not is_lidded and has_other_marks(change, occlusion, self.clear_patch)
        return is_lidded or self.is_in_doubt

    def _lasting(self, objects: Mask, moving: Mask, time_s: float) -> Mask:
        """A cover that is found in some frames only has not gone while the picture stays the same."""
        recent = self._object_s > time_s - self._settings.cover_memory_s
        if share_of(moving, recent) > self._settings.cover_moved or not self._settings.is_continuous:
            self._object_s[:], recent = -np.inf, np.zeros_like(recent)
        self._object_s[objects] = time_s
        return objects | recent

    def _cover_of(self, hand: Mask, objects: Mask) -> Cover | None:
        dish, settings = self.map, self._settings
        if share_of(erode(hand, 1), dish.region) > settings.hand_share:
            return Cover.HAND
        objects = objects & ~hand & ~self.patch.outside
        least_area = min(settings.hidden_food * self.most_area, self.food.area / 2)
        hides_food = area(objects & dish.food) * dish.scale > least_area
        return Cover.OBJECT if hides_food or share_of(objects, dish.region) > settings.cover_share else None

    def _remember_picture(self, change: Change, time_s: float) -> None:
        """Smears, moved cutlery and stirred food become part of the map once they have stood still."""
        dish, settings, (since_s, picture) = self.map, self._settings, self._still
        if time_s - since_s < settings.still_s and settings.is_continuous:
            return
        self._still = (time_s, change.picture)
        settled = ~dish.hidden & (dish.disputed_s == 0)
        if settings.is_continuous:
            settled &= ~dilate(differs(change.picture, picture, settings.change_levels / 2), STILL_MARGIN_CELLS)
        # Food is renewed only where it has plainly changed, or slow eating would never show.
        renewed = settled & (change.cells | dish.movable | ~dilate(dish.food, 1))
        dish.reworked |= settled & change.near_cells & dish.food
        dish.untouched &= ~(renewed & change.cells)
        dish.movable = dish.movable & ~renewed
        dish.renew(renewed, change.picture)

    def _count(self) -> None:
        dish = self.map
        self.food, self.foreign_food = dish.food_in(dish.food & ~dish.foreign), dish.food_in(dish.foreign)
        self.most_area = max(self.most_area, self.food.area)
        self._most_foreign_area = max(self._most_foreign_area, self.foreign_food.area) if dish.foreign.any() else 0.0
