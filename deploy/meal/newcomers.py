"""Food that turns up during a meal: moved from a dish, overlooked at the start, a new dish, or no food at all."""

from collections.abc import Iterator, Sequence
from enum import Enum

import numpy as np

from platewatch.deploy.arrays import Mask
from platewatch.deploy.meal.dishes.association import is_covered
from platewatch.deploy.meal.dishes.colours import is_colourless
from platewatch.deploy.meal.dishes.dish_map import DishMap
from platewatch.deploy.meal.dishes.dish_track import DishTrack, Presence
from platewatch.deploy.meal.dishes.recognition import Palette
from platewatch.deploy.meal.dishes.scene import SceneChange, Standstill
from platewatch.deploy.meal.ledger import Balance
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.perception.masks import area, dilate, erode, pieces, share_of
from platewatch.deploy.perception.observation import Observation
from platewatch.deploy.perception.outlines import Outline


class Origin(Enum):
    MOVED = "moved"
    OVERLOOKED = "overlooked"
    BROUGHT = "brought"
    FOREIGN = "foreign"


def mark_foreign_food(track: DishTrack, served: Sequence[DishTrack], balance: Balance, settings: MealSettings) -> None:
    """Food that turns up on a dish in colours that were never served is peel or a wrapper, unless it is a helping."""
    dish = track.map
    for piece in pieces(track.last.gained | dish.foreign) if track.last.gained is not None else ():
        is_fringe = not erode(piece, 1).any() and (dilate(piece, 1) & dish.food & ~piece).any()
        if not (is_fringe or _is_like_the_served(piece, track, served, balance, settings)):
            track.mark_foreign(piece)


def _is_like_the_served(
    piece: Mask, track: DishTrack, served: Sequence[DishTrack], balance: Balance, settings: MealSettings
) -> bool:
    dish, palette = track.map, Palette.of(track.patch.view, track.patch.to_view(piece))
    if not is_colourless(dish.picture[piece], dish.surface_colour, settings):
        return _is_familiar(palette, served, settings)
    # Most foods have some white in them, if only the dish at their edges.
    is_white_served = max(each.palette.share_within(palette) for each in served) >= settings.white_food
    return is_white_served and area(piece) * dish.scale <= balance.left.area


def _is_familiar(palette: Palette, served: Sequence[DishTrack], settings: MealSettings) -> bool:
    return max(palette.share_within(track.palette) for track in served) >= settings.same_colours


class Strangers:
    """Food that lies beside the tracked dishes, until it has stood still and gets a track of its own."""

    def __init__(self, first_view: Observation, settings: MealSettings) -> None:
        self._first_view, self._settings = first_view, settings
        self._standing = Standstill(settings)
        self._areas: dict[Outline, float] = {}
        self._view, self._scale = first_view, 1.0

    @property
    def area(self) -> float:
        return sum(self._areas.values())

    def note(
        self, outlines: Sequence[Outline], view: Observation, tracks: Sequence[DishTrack], served_area: float
    ) -> None:
        scales = [track.scale for track in tracks if track.presence is Presence.IN_VIEW]
        self._view, self._scale, settings = view, float(np.median(scales)) if scales else 1.0, self._settings
        areas = {outline: area(view.food & outline.mask) * self._scale for outline in outlines}
        # The model now and then sees a little food in something that has stood there all along.
        self._areas = {
            outline: size
            for outline, size in areas.items()
            if size > settings.min_dish * served_area
            and (size > settings.min_overlooked * served_area or not self._was_there_from_the_start(outline))
        }

    def wait(self) -> None:
        self._standing.reset()

    def adopted(
        self, served: Sequence[DishTrack], room_area: float, time_s: float
    ) -> Iterator[tuple[DishTrack, Origin]]:
        """`room_area` is how much food could have been moved there from the dishes."""
        view, settings = self._view, self._settings
        outlines = [outline for outline in self._areas if not is_covered(outline, view, settings)]
        if not outlines:
            self.wait()
            return
        # A bite on its way to the mouth does not stand still.
        if self._standing.for_s(np.any([outline.mask for outline in outlines], axis=0), time_s) < settings.steady_s:
            return
        self.wait()
        for outline in outlines:
            track = DishTrack(DishMap(outline, view, self._scale, settings), time_s)
            is_familiar = _is_familiar(track.palette, served, settings)
            if settings.is_continuous and self._was_there_from_the_start(outline):
                origin = Origin.OVERLOOKED
            elif settings.is_continuous:
                origin = Origin.BROUGHT if outline.is_plate else Origin.MOVED if is_familiar else Origin.FOREIGN
            elif is_familiar and track.food.area < room_area:
                origin, room_area = Origin.MOVED, room_area - track.food.area
            else:
                continue  # from elsewhere the camera sees other things
            del self._areas[outline]
            yield track, origin

    def _was_there_from_the_start(self, outline: Outline) -> bool:
        scene = SceneChange(self._first_view, outline.mask, self._view, self._settings)
        return scene.is_comparable and share_of(scene.changed, outline.mask) < self._settings.unchanged_place
