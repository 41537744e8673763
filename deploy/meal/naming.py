"""Names in the dishes' maps. Food is counted by kind: first the segmenter's classes, then each item that is named."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Mask
from platewatch.deploy.meal.dishes.dish_map import FRINGE_CELLS, MAX_NAMED_KINDS, DishMap
from platewatch.deploy.meal.dishes.dish_track import DishTrack, Presence
from platewatch.deploy.meal.dishes.patch import Patch
from platewatch.deploy.meal.food import Food, Renaming, total_of
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.perception.items import Kind, NamedFood, NameRequest
from platewatch.deploy.perception.masks import area


@dataclass(frozen=True)
class Asked:
    track: DishTrack
    dish: DishMap
    patch: Patch


@dataclass(frozen=True)
class FoodPlaces:
    """Where each food lay in the last view, for pictures and pieces. It is worked out only when asked for."""

    kinds: Sequence[Kind]
    dishes: Sequence[tuple[Patch, Mask, Array]]  # each with its map's food and kinds

    def by_kind(self) -> dict[Kind, Mask]:
        masks: dict[Kind, Mask] = {}
        for patch, food, kinds in self.dishes:
            for number in np.unique(kinds[food]).tolist():
                kind, mask = self.kinds[number], patch.to_view(food & (kinds == number))
                masks[kind] = masks.get(kind, False) | mask & patch.view.food
        return masks

    def by_name(self) -> dict[str, Mask]:
        masks: dict[str, Mask] = {}
        for kind, mask in self.by_kind().items():
            name = kind.item.name if kind.item else kind.group
            masks[name] = masks.get(name, False) | mask
        return masks


class Naming:
    def __init__(self, classes: Sequence[str], settings: MealSettings) -> None:
        self.kinds = [Kind(group=name) for name in classes]
        self._classes, self._settings = classes, settings
        self._request: NameRequest | None = None
        self._asked: list[Asked] = []
        self._asked_s = -math.inf

    def request(self, tracks: Sequence[DishTrack], served: Food, time_s: float) -> NameRequest | None:
        """For the dishes in clear view and at rest that hold a fair amount of food with no name."""
        settings, unnamed = self._settings, np.s_[: len(self._classes)]
        if settings.is_continuous and time_s - self._asked_s < settings.naming_every_s:
            return None
        asked = [Asked(track, track.map, track.patch) for track in tracks if self._needs_names(track, served)]
        food = [each.patch.to_view(self._unnamed(each.dish)) & each.patch.view.food for each in asked]
        if not any(map(area, food)):
            return None
        items = tuple(dict.fromkeys(kind.item for kind in self.kinds if kind.item))
        on_dishes = sum(each.track.food.areas[unnamed].sum() for each in asked)
        is_new = not items or served.areas[unnamed].sum() > on_dishes / 2
        self._request, self._asked, self._asked_s = NameRequest(np.any(food, axis=0), items, is_new), asked, time_s
        return self._request

    def note(self, request: NameRequest, named: NamedFood, tracks: Sequence[DishTrack]) -> Renaming | None:
        """Write the answer into the maps. Gives how the books must follow."""
        if request is not self._request:
            return None
        held, moves = total_of(track.food for track in tracks), []
        answer = self._kinds_of(named)
        for asked in self._asked:
            if asked.track in tracks and asked.track.map is asked.dish:
                dish, kinds = asked.dish, asked.patch.values_from_view(answer)
                cells = self._unnamed(dish) & (kinds > 0)
                moves += [(kind, dish.food_in(cells & (kinds == kind))) for kind in np.unique(kinds[cells]).tolist()]
                asked.track.rename(cells, kinds)
        self._request, self._asked = None, []
        return Renaming.of(held, moves)

    def places(self, tracks: Sequence[DishTrack]) -> FoodPlaces:
        in_view = [track for track in tracks if track.presence is Presence.IN_VIEW]
        return FoodPlaces(tuple(self.kinds), [(t.patch, t.map.food, t.map.kinds.copy()) for t in in_view])

    def _needs_names(self, track: DishTrack, served: Food) -> bool:
        settings = self._settings
        is_clear = track.presence is Presence.IN_VIEW and not track.cover
        is_at_rest = not (settings.is_continuous and track.last.is_changed)
        least = max(settings.unnamed_food * track.most_area, settings.min_group * served.area)
        return is_clear and is_at_rest and bool(track.food.areas[: len(self._classes)].sum() > least)

    def _unnamed(self, dish: DishMap) -> Mask:
        return np.asarray(dish.food & ~dish.foreign & (dish.kinds < len(self._classes)))

    def _kinds_of(self, named: NamedFood) -> Array:
        """For each cell of the observation; 0 where there is no name."""
        kinds = np.zeros(named.numbers.shape, np.uint16)
        for kind, cells in named.by_kind(self._classes).items():
            if kind not in self.kinds and len(self.kinds) < len(self._classes) + MAX_NAMED_KINDS:
                self.kinds.append(kind)
            if kind in self.kinds:
                kinds[cells] = self.kinds.index(kind)
        fringe = cv2.dilate(kinds, np.ones((2 * FRINGE_CELLS + 1,) * 2, np.uint8))
        return np.where(kinds > 0, kinds, fringe)
