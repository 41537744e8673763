"""Where each tracked dish is in a new observation: by its picture if that lines up, and otherwise by recognition."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain

import cv2
import numpy as np

from platewatch.deploy.arrays import Mask
from platewatch.deploy.inference.classes import Role
from platewatch.deploy.meal.dishes.dish_map import DishMap
from platewatch.deploy.meal.dishes.dish_track import DishTrack, Presence
from platewatch.deploy.meal.dishes.patch import Patch, Pose, compose
from platewatch.deploy.meal.dishes.recognition import Palette, Signature, pair_dishes
from platewatch.deploy.meal.dishes.registration import (
    Fit,
    fit_at,
    fit_turned,
    fits_by_features,
    fits_nearby,
    fits_on_outlines,
)
from platewatch.deploy.meal.dishes.scene import SceneChange
from platewatch.deploy.meal.record import Cover
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.perception.masks import (
    area,
    border_contacts_px,
    dilate,
    mostly_within,
    pieces,
    share_of,
    thick_parts,
)
from platewatch.deploy.perception.observation import Observation
from platewatch.deploy.perception.outlines import MIN_LOOSE_FOOD_PX, Outline, find_outlines

LOYALTY = 0.15  # of a fit's score: a pose is given up only for a clearly better one, or a stirred plate would wander


def is_at_this_place(outline: Outline, settings: MealSettings) -> bool:
    if outline.is_plate:
        return outline.outside_share < settings.neighbour_outside
    return not any(border_contacts_px(outline.mask))  # a sleeve that passes for food reaches in from the border


def holds_a_serving(outline: Outline, view: Observation, settings: MealSettings) -> bool:
    return area(outline.food_on(view, settings.min_bite)) > settings.min_serving * outline.area_px


def is_covered(outline: Outline, view: Observation, settings: MealSettings) -> bool:
    return outline.is_covered(view, settings.hand_share, settings.unknown_cover)


def signature_of(dish: DishMap) -> Signature:
    food_area = area(dish.food) * dish.scale
    return Signature.of(dish, food_area, food_area, Palette.of(dish.first.view, dish.first.to_view(dish.food)))


class Association:
    """Each track ends up in one of `placed`, `redrawn`, `vanished` and `lost`."""

    def __init__(
        self, tracks: Sequence[DishTrack], view: Observation, time_s: float, served_area: float, settings: MealSettings
    ) -> None:
        self._view, self._time_s, self._served_area, self._settings = view, time_s, served_area, settings
        self._tracks = sorted(tracks, key=lambda track: (not track.is_plate, -track.food.area))
        self.placed: dict[DishTrack, Patch] = {}
        self.redrawn: dict[DishTrack, DishMap] = {}
        self.vanished: list[DishTrack] = []
        self.lost: dict[DishTrack, tuple[Presence, Cover | None]] = {}
        self._claimed = np.zeros_like(view.food)
        self._scenes: dict[DishTrack, SceneChange] = {}
        self._suspected: dict[DishTrack, Cover] = {}

        at_rest = {track: fit_at(track.map, view, track.patch.pose, settings) for track in self._tracks}
        for track, fit in at_rest.items():
            if (
                settings.rim_in_place <= (fit.rim or 0) < settings.rim_exact
                and not fit.patch.having(Role.OCCLUDER).any()
            ):
                fit = next(fits_nearby(track.map, view, [track.patch.pose], settings))
            if self._is_confirmed(track, fit) and self._could_be_at(track, fit):
                self._place(track, fit.patch)
        for track in self._open_tracks():
            if found := self._search(track, at_rest[track]):
                self._place(track, found.patch)
        self._recognise()
        for track in self._open_tracks():
            self._give_up(track, at_rest[track])

    @property
    def strangers(self) -> list[Outline]:
        """Food that belongs to no tracked dish."""
        if area(self._view.food & ~self._claimed) < MIN_LOOSE_FOOD_PX:
            return []
        free = self._free_outlines()
        # A map that was drawn from a poor view may lack a part of its dish.
        on_known = np.any([np.zeros_like(self._claimed), *(o.mask for o in self._outlines if o not in free)], axis=0)
        on_known = mostly_within(self._view.food, on_known, self._settings.within_dish)
        beyond = pieces(thick_parts(on_known & ~self._claimed, 1), MIN_LOOSE_FOOD_PX)
        return [
            outline
            for outline in (*free, *(Outline(food, is_plate=False) for food in beyond))
            if is_at_this_place(outline, self._settings) and holds_a_serving(outline, self._view, self._settings)
        ]

    @cached_property
    def _outlines(self) -> list[Outline]:
        return find_outlines(self._view)

    def _free_outlines(self) -> list[Outline]:
        return [outline for outline in self._outlines if share_of(self._claimed, outline.mask) < 0.5]

    def _open_tracks(self) -> list[DishTrack]:
        return [track for track in self._tracks if track not in self.placed and track not in self.redrawn]

    def _scene(self, track: DishTrack) -> SceneChange:
        return self._scenes.setdefault(track, track.scene_change(self._view))

    def _place(self, track: DishTrack, patch: Patch) -> None:
        self.placed[track] = patch
        self._claimed |= patch.to_view(track.map.region)

    @property
    def _found_plates(self) -> list[DishTrack]:
        least = self._settings.min_dish * self._served_area
        return [track for track in (*self.placed, *self.redrawn) if track.is_plate and track.most_area > least]

    def _is_confirmed(self, track: DishTrack, fit: Fit) -> bool:
        """Whether there is no need to look further. A rim alone shows no rotation."""
        if fit.food is None or not track.food.area:
            return fit.has_rim_in_place(self._settings) and track.is_plate
        return fit.has_food_aligned(self._settings) and (
            not track.is_plate or fit.rim is None or fit.rim >= self._settings.rim_with_food
        )

    def _poses_like_the_others(self, track: DishTrack) -> list[Pose]:
        return [
            compose(compose(patch.pose, cv2.invertAffineTransform(other.patch.pose)), track.patch.pose)
            for other, patch in self.placed.items()
            if other.is_plate and patch.pose is not other.patch.pose and other.seen_s == track.seen_s
        ]

    def _search(self, track: DishTrack, at_rest: Fit) -> Fit | None:
        """The first fit that the food confirms, or else the best that the rim does and that lies on the dish's way."""
        dish, view, settings = track.map, self._view, self._settings
        if (track.is_plate and not share_of(view.tableware, ~self._claimed)) or not (track.is_plate or track.food.area):
            return None
        if (at_rest.rim or 0.0) >= settings.rim_exact and track.is_plate:
            turned = fit_turned(dish, at_rest, settings)
            fit = turned if self._is_confirmed(track, turned) else at_rest
            return fit if self._could_be_at(track, fit) else None
        on_its_way = fits_nearby(dish, view, [*self._poses_like_the_others(track)[:1], track.patch.pose], settings)
        if track.most_area:
            on_its_way = chain(on_its_way, fits_by_features(dish, track.clear_patch, view, settings))
        fits = [at_rest]

        def anywhere() -> Iterator[Fit]:
            for fit in on_its_way:
                fits.append(fit)
                yield fit
            if track.food.area:
                with_food = [outline for outline in self._free_outlines() if (view.food & outline.mask).any()]
                yield from (fit for fit in fits_on_outlines(dish, view, with_food, settings) if fit.food is not None)

        for fit in anywhere():
            if self._is_confirmed(track, fit) and self._could_be_at(track, fit):
                return fit
        best = max(fits, key=lambda fit: fit.score + LOYALTY * (fit is at_rest))
        is_good = best.has_food_aligned(settings) or (track.is_plate and best.has_rim_in_place(settings))
        return best if is_good and self._could_be_at(track, best) else None

    def _could_be_at(self, track: DishTrack, fit: Fit) -> bool:
        dish, patch = track.map, fit.patch
        has_moved = dish.has_moved(patch.pose, track.patch.pose)
        if not (has_moved or track.was_away(self._time_s)):
            return True
        if share_of(self._claimed, patch.to_view(dish.region)) > 0.5:
            return False
        food = patch.food & dish.region
        amount = area(food | (dish.food & patch.blocked)) * dish.scale
        # Among the many poses that are tried, a sliver at the frame's edge lines up by chance.
        is_in_view = share_of(patch.blocked, dish.food) < self._settings.mostly
        return self._could_be(track, amount, patch.to_view(food), is_in_view and fit.has_food_aligned(self._settings))

    def _could_be(self, track: DishTrack, amount: float, food: Mask, is_aligned: bool) -> bool:
        """Whether a dish that has moved or been away could hold this food now."""
        settings, was_away = self._settings, track.was_away(self._time_s)
        if not settings.is_continuous:
            return True
        growth = amount - track.food.area - track.foreign_food.area
        if growth > (settings.same_amount if was_away else settings.helping_from) * self._served_area:
            return False
        if is_aligned:
            return True
        if was_away and not self._found_plates and all(t.was_away(self._time_s) for t in self._tracks if t.is_plate):
            return False  # whether this is the same tray is decided for the tray as a whole
        # Food may have been pushed from one dish to another.
        palette = Palette.of(self._view, food)
        is_served = max(palette.share_within(each.palette) for each in self._tracks) >= settings.same_colours
        is_little = amount < settings.helping_from * track.most_area
        is_emptied = amount < (settings.bare_below if is_served else 0.5) * track.food.area  # a pattern is no leftovers
        had_leftovers = track.food.area > settings.last_bite * track.most_area
        # A dish cannot move and be emptied in one instant. That is another dish, put down on top of it.
        if is_emptied and had_leftovers and not (was_away or self._scene(track).camera_moved):
            self._suspected[track] = Cover.DISH
            return False
        return is_little or is_served

    def _recognise(self) -> None:
        tracks = [track for track in self._open_tracks() if track.is_plate or track.food.area]
        if not tracks:
            return
        view, settings = self._view, self._settings
        outlines = [outline for outline in self._free_outlines() if is_at_this_place(outline, settings)]
        if not outlines:
            return
        maps = [DishMap(outline, view, 1.0, settings) for outline in outlines]
        for dish in maps:
            dish.food = dish.food & ~dish.first.from_view(self._claimed)
        scales = [track.map.scale / abs(np.linalg.det(patch.pose[:, :2])) for track, patch in self.placed.items()]
        if not scales and not self._scene(tracks[0]).camera_moved:
            scales = [track.scale for track in tracks]
        known, seen = [track.signature for track in tracks], [signature_of(dish) for dish in maps]
        accepted = {}
        for pair in pair_dishes(known, seen, float(np.median(scales)) if scales else None, settings):
            track, dish = tracks[pair.known], maps[pair.seen]
            dish.scale = pair.scale
            if self._is_recognised(track, dish):
                accepted[track] = dish
        # A tray is one thing: unless most of its food is known, it is another tray.
        known_food = sum(area(dish.food) for dish in accepted.values())
        is_same_tray = self._found_plates or 2 * known_food >= sum(area(dish.food) for dish in maps)
        for track, dish in accepted.items() if is_same_tray or not settings.is_continuous else ():
            self._claimed |= dish.outline.mask
            if is_covered(dish.outline, view, settings) and settings.is_bite_by_bite:
                self._suspected[track] = Cover.HAND if (view.occluder & dish.outline.mask).any() else Cover.OBJECT
            elif track.candidate.for_s(dish.outline.mask, self._time_s) >= settings.fall_s:
                self.redrawn[track] = dish
            else:
                self._suspected[track] = Cover.MOTION

    def _is_recognised(self, track: DishTrack, dish: DishMap) -> bool:
        settings, amount = self._settings, area(dish.food) * dish.scale
        camera_moved = self._scene(track).camera_moved or not settings.is_continuous
        # From elsewhere a dish may look quite different, a glass bowl above all; then its leftovers vouch for it.
        if not (camera_moved and amount > settings.bare_below * track.food.area > 0):
            if track.is_plate != dish.is_plate:
                return False
            if track.is_plate and track.map.outline.shape_likeness(dish.outline) < settings.same_shape:
                return False
            if np.abs(dish.surface_colour - track.map.surface_colour).max() > settings.same_surface_levels:
                return False
        is_real = (
            amount or self._has_its_rim(track, dish.outline) or (camera_moved and dish.outline.stands_out(self._view))
        )
        if track.is_plate and not is_real:
            return False  # the model takes the pale tray under a lifted dish for a plate
        has_stayed = not (camera_moved or track.was_away(self._time_s))
        is_on_top = has_stayed and track.is_plate and share_of(dish.outline.mask, track.place) > settings.within_dish
        if is_on_top and amount < track.food.area / 2:  # the dish itself would have lined up by its rim
            self._suspected[track] = Cover.DISH
            return False
        if not amount and track.food.area and has_stayed:
            if not self._scene(track).shows_table:
                self._suspected[track] = Cover.DISH
            return False
        return self._could_be(track, amount, dish.first.to_view(dish.food), is_aligned=False)

    def _has_its_rim(self, track: DishTrack, outline: Outline) -> bool:
        pose = track.patch.pose.copy()
        pose[:, 2] += outline.centre - pose @ (*track.map.centre, 1)
        fit = next(fits_nearby(track.map, self._view, [pose], self._settings))
        return (fit.rim or 0.0) >= self._settings.rim_partly_in_place

    def _give_up(self, track: DishTrack, at_rest: Fit) -> None:
        """Neither its picture nor an outline has been found. It is under something, or it has gone."""
        scene, was_away = self._scene(track), track.was_away(self._time_s)
        if suspected := self._suspected.get(track):
            self.lost[track] = (Presence.COVERED, suspected)
        elif self._is_lidded(track, at_rest):
            self.lost[track] = (Presence.COVERED, Cover.DISH)
        elif not track.is_plate and self._has_its_table(track):
            self._leave_loose_food(track, at_rest)
        elif track.is_plate and (at_rest.rim or 0) >= self._settings.rim_partly_in_place and not was_away:
            self._place(track, at_rest.patch)
        elif scene.is_comparable and share_of(self._view.occluder, track.place) > self._settings.hand_on_place:
            self.lost[track] = (Presence.COVERED, Cover.HAND)
        elif scene.shows_table or (scene.camera_moved and not self._found_plates):
            self.lost[track] = (Presence.AWAY, None)
        else:
            self.lost[track] = (Presence.COVERED, Cover.OBJECT)

    def _is_lidded(self, track: DishTrack, at_rest: Fit) -> bool:
        """From one look to the next, a dish with another rim and far less food fills its place."""
        view, settings, place = self._view, self._settings, track.place
        scene, has_leftovers = self._scene(track), track.food.area > settings.last_bite * track.most_area
        if not (track.is_plate and has_leftovers and settings.is_continuous) or track.was_away(self._time_s):
            return False
        if scene.camera_moved or share_of(view.tableware | view.food, place) < settings.within_dish:
            return False
        if area(view.food & place) * track.scale > track.food.area / 2:
            return False
        outlines = (outline for outline in self._outlines if share_of(outline.mask, place) > settings.mostly)
        is_on_rim = (at_rest.rim or 0) >= settings.rim_partly_in_place
        return is_on_rim or any(outline.stands_out(view) for outline in outlines)

    def _has_its_table(self, track: DishTrack) -> bool:
        """Whether the tray or plate that some loose food lay on is still there."""
        if any(other.is_plate and other.most_area for other in self._tracks):
            return bool(self._found_plates)
        scene = self._scene(track)
        return scene.is_comparable and share_of(scene.changed, dilate(scene.place, 2) & ~scene.place) < 0.5

    def _leave_loose_food(self, track: DishTrack, at_rest: Fit) -> None:
        """Its place is measured like any dish, which tells a roll that has been taken from one under a napkin."""
        if poses := self._poses_like_the_others(track) if self._scene(track).camera_moved else []:
            self._place(track, Patch(self._view, poses[0], track.map.size))
        elif (self.redrawn and self._scene(track).camera_moved) or not track.food.area:
            self.vanished.append(track)
        elif self._is_ring_covered(track):
            self.lost[track] = (Presence.COVERED, Cover.OBJECT)
        else:
            self._place(track, at_rest.patch)

    def _is_ring_covered(self, track: DishTrack) -> bool:
        """A cover that fills a small dish's whole map would pass there for a change of light."""
        view, dish = self._view, track.map
        scenes = (self._scene(track), SceneChange(dish.first.view, track.place, view, self._settings))
        if not all(scene.is_comparable for scene in scenes):
            return False
        earlier = np.any([scene.earlier.food | scene.earlier.occluder for scene in scenes], axis=0)
        ring = dilate(track.place, 2) & ~dilate(earlier | view.occluder, 2)
        return share_of(scenes[0].replaced & scenes[1].replaced, ring) > self._settings.covered_ring
