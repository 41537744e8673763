"""The one estimator: tracked dishes in, a best estimate and its bounds out. The loop, requests and `compare` use it."""

from collections.abc import Sequence

from platewatch.deploy.meal.dishes.association import Association
from platewatch.deploy.meal.dishes.dish_map import DishMap
from platewatch.deploy.meal.dishes.dish_track import DishTrack, Presence
from platewatch.deploy.meal.dishes.scene import SceneChange
from platewatch.deploy.meal.food import Food, total_of
from platewatch.deploy.meal.ledger import Balance, Ledger
from platewatch.deploy.meal.naming import Naming
from platewatch.deploy.meal.newcomers import Origin, Strangers, mark_foreign_food
from platewatch.deploy.meal.pickups import Pickups
from platewatch.deploy.meal.record import Cover
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.perception.close_look import CloseLook, Finding
from platewatch.deploy.perception.items import NamedFood, NameRequest
from platewatch.deploy.perception.masks import share_of
from platewatch.deploy.perception.observation import Observation

BARE_LOOKS_FOR_EMPTY = 2


class Estimator:
    def __init__(
        self, dishes: Sequence[DishMap], time_s: float, settings: MealSettings, balance: Balance | None = None
    ) -> None:
        self._settings, self.view = settings, dishes[0].first.view
        self.first_view = self._previous_view = self.view
        self.tracks = [DishTrack(dish, time_s) for dish in dishes]
        food = self._food()
        self.ledger = Ledger(balance or Balance(food, food, food), settings, self.view.is_by_volume)
        self.strangers = Strangers(self.view, settings)
        self.naming = Naming(self.view.roles.names, settings)
        self.time_s = self.clear_s = time_s  # of the last look, and of the last with nothing in the way
        self.is_empty = self.was_empty = False  # now; and when food was last seen to be there or not
        self.deep_tracks = {track for track in self.served_tracks if track.is_deep}
        self._pickups = Pickups(settings)
        self._bare_looks, self._bare_since_s = 0, time_s
        self._waiting: tuple[float, float] | None = None  # since when a fall has been held back, and its allowance
        self._asked: list[DishTrack] = []

    @property
    def served_tracks(self) -> list[DishTrack]:
        """Dishes without food are tracked too, so that none can be mistaken for one that has been emptied."""
        least = self._settings.min_dish * self.ledger.balance.served.area
        return [track for track in self.tracks if track.most_area > least] or self.tracks

    @property
    def _main_tracks(self) -> list[DishTrack]:
        served = self.served_tracks
        return [track for track in served if track.is_plate] or served

    @property
    def is_gone(self) -> bool:
        return all(track.away_since_s is not None for track in self._main_tracks)

    @property
    def is_lost(self) -> bool:
        return all(track.presence is not Presence.IN_VIEW for track in self._main_tracks)

    @property
    def cover(self) -> Cover | None:
        """A dish that is known to be away hides nothing, whatever lies in its place."""
        covers = {track.cover for track in self.served_tracks if track.away_since_s is None}
        return next((cover for cover in Cover if cover in covers), None)

    @property
    def obscured_by(self) -> str | None:
        if self.is_gone:
            return "no_plate"
        if self.cover:
            return "covered"
        is_cut_off = any(track.presence is Presence.IN_VIEW and track.is_cut_off for track in self.served_tracks)
        return "plate_cut_off" if is_cut_off else None

    @property
    def foreign_food(self) -> Food:
        return total_of(track.foreign_food * (not track.holds_paper) for track in self.tracks)

    @property
    def why(self) -> str:
        """Dish by dish, in words."""
        served = self.ledger.balance.served.weight
        notes = [f"dish {number}: {track.describe(served)}" for number, track in enumerate(self.served_tracks, 1)]
        return "; ".join(notes + ["other food lies beside the dishes"] * bool(self.strangers.area))

    def observe(self, view: Observation, time_s: float) -> None:
        """Find each dish, bring its map up to date, take in new food, and enter the total in the books."""
        interval_s, settings, served_area = self._advance(time_s), self._settings, self.ledger.balance.served.area
        self._previous_view, self.view, loose_before = self.view, view, self._loose_food()
        association = Association(self.tracks, view, time_s, served_area, settings)
        unseen_s = max(self._follow(track, association, interval_s) for track in self.tracks)
        self.strangers.note(association.strangers, view, self.tracks, served_area)
        has_new_dish = self._take_in_new_food()
        served, forget_s = self.served_tracks, time_s - settings.forget_bare_dish_s
        self.tracks = [track for track in self.tracks if track in served or track.food.area or track.seen_s > forget_s]
        self._book(loose_before, unseen_s, has_new_dish)
        if not self.obscured_by:
            self.clear_s = time_s
        self._count_bare_looks()

    def pass_unseen(self, time_s: float) -> None:
        """In the dark, or without a camera."""
        interval_s = self._advance(time_s)
        for track in self.tracks:
            track.lose(Presence.COVERED, track.cover, time_s, interval_s)
        self._bare_looks, self.is_empty, self._asked = 0, False, []

    def close_looks(self) -> list[CloseLook]:
        wanted = {track: track.close_look() for track in self._main_tracks}
        self._asked = [track for track, look in wanted.items() if look]
        return [look for look in wanted.values() if look]

    def note_close_looks(self, findings: Sequence[Finding]) -> None:
        for track, finding in zip(self._asked, findings, strict=True):
            track.note_close_look(finding)
        self._asked = []
        self._enter()
        self._judge_emptiness()

    def name_request(self) -> NameRequest | None:
        """For the last view."""
        in_last_view = [track for track in self.served_tracks if track.patch.view is self.view]
        return self.naming.request(in_last_view, self.ledger.balance.served, self.time_s)

    def note_names(self, request: NameRequest, named: NamedFood) -> None:
        if renaming := self.naming.note(request, named, self.tracks):
            self.ledger.rename(renaming)

    def cleared_with_tray(self, gone_s: float) -> Food | None:
        return self._pickups.cleared_with_tray(gone_s, self._area_on_plates(), self.ledger.balance.served.area)

    def _advance(self, time_s: float) -> float:
        interval_s, self.time_s = time_s - self.time_s, time_s
        return interval_s if self._settings.is_continuous else 0.0

    def _follow(self, track: DishTrack, association: Association, interval_s: float) -> float:
        """Gives the time for which its food had been out of sight."""
        time_s, before, was_away = self.time_s, track.food, track.was_away(self.time_s)
        unseen_s = max(track.exposed_s, time_s - track.seen_s) - self._settings.reach_s
        if track in association.placed:
            track.update(association.placed[track], time_s, interval_s)
        elif track in association.redrawn:
            track.redraw(association.redrawn[track], time_s)
        elif track in association.vanished:
            track.vanish()
        else:
            presence, cover = association.lost[track]
            is_lying_still = presence is Presence.COVERED and self._is_at_rest(track)
            track.lose(presence, cover, time_s, 0.0 if is_lying_still else interval_s)
            return 0.0
        if track.last.found:
            self.ledger.add_found(track.last.found)
        is_clean = not track.last.has_food_in_sight and track.cover is None and self._settings.is_continuous
        if was_away and is_clean and track.is_plate and before.area > self._settings.last_bite * track.most_area:
            track.swapped_weight = before.weight
        elif track.last.has_food_in_sight and track.food.area:
            track.swapped_weight = 0.0
        return max(unseen_s, track.last.unwatched_s)

    def _is_at_rest(self, track: DishTrack) -> bool:
        """Nothing can be eaten from under a lid that just lies there."""
        scene = SceneChange(self._previous_view, track.place, self.view, self._settings)
        is_still = scene.is_comparable and share_of(scene.changed, scene.place) < self._settings.hand_share
        return is_still and not self.view.occluder.any()

    def _take_in_new_food(self) -> bool:
        """Gives whether a dish has been brought."""
        balance, settings, served = self.ledger.balance, self._settings, self.served_tracks
        for track in self.tracks if settings.is_bite_by_bite else ():
            mark_foreign_food(track, served, balance, settings)
        # While a dish is missing but has not been seen to leave, the stranger may be that very dish.
        is_all_known = all(t.presence is Presence.IN_VIEW or t.was_away(self.time_s) for t in self._main_tracks)
        if self.is_lost or not (is_all_known and self.strangers.area):
            self.strangers.wait()
            return False
        room_area = balance.left.area + settings.same_amount * balance.served.area - self._food().area
        adopted = dict(self.strangers.adopted(served, room_area, self.time_s))
        for track, origin in adopted.items():
            if origin is Origin.OVERLOOKED:
                self.ledger.add_found(track.food)
            elif origin is Origin.FOREIGN:
                track.mark_foreign(track.map.food)
                track.most_area = 0.0
        self.tracks += adopted
        return Origin.BROUGHT in adopted.values()

    def _book(self, loose_before: Food, unseen_s: float, has_new_dish: bool) -> None:
        settings, pickups = self._settings, self._pickups
        if any(track.is_plate for track in self._main_tracks):  # with no plates, food that goes has simply been eaten
            pickups.note(loose_before.net_change_to(self._loose_food()) * -1, self.time_s, self._area_on_plates())
        is_more = self.ledger.would_be_served(self._food() + self.foreign_food, pickups.area)
        if is_served := settings.is_bite_by_bite and (has_new_dish or is_more):
            for track in self.tracks:
                track.accept_foreign_food()
            self.deep_tracks |= {track for track in self.served_tracks if track.is_deep}
        allowance = pickups.weight_just_taken(self.time_s) / self.ledger.balance.served.weight
        self._enter(is_served, allowance + settings.eating_rate_per_s * unseen_s)

    def _enter(self, is_served: bool = False, allowance: float = 0.0) -> None:
        """Food that is moved goes from one place before it is believed in the other, so a fall waits for that."""
        food, balance, settings = self._food(), self.ledger.balance, self._settings
        arriving = sum(track.last.arriving_area for track in self.tracks) + self.strangers.area
        since_s, earlier = self._waiting or (self.time_s, 0.0)
        allowance = max(allowance, earlier)
        is_on_its_way = arriving > settings.hidden_food * balance.served.area and food.area < balance.left.area
        if is_on_its_way and settings.is_continuous and self.time_s - since_s <= settings.steady_s:
            self._waiting = (since_s, allowance)
            return
        self._waiting = None
        self.ledger.enter(food, self.time_s, is_served, allowance)

    def _food(self) -> Food:
        return total_of(track.food for track in self.tracks)

    def _loose_food(self) -> Food:
        return total_of(track.food * (not track.is_plate) for track in self.tracks)

    def _area_on_plates(self) -> float:
        return sum(track.food.area for track in self.tracks if track.is_plate)

    def _count_bare_looks(self) -> None:
        is_bare = all(track.is_bare for track in self.served_tracks) and not self.strangers.area
        if not is_bare or self.obscured_by:
            self._bare_looks, self._bare_since_s = 0, self.time_s
        else:
            self._bare_since_s = self._bare_since_s if self._bare_looks else self.time_s
            self._bare_looks += 1
        self.was_empty &= is_bare
        self._judge_emptiness()

    def _judge_emptiness(self) -> None:
        settings = self._settings
        has_lasted = self._bare_looks >= BARE_LOOKS_FOR_EMPTY and self.time_s - self._bare_since_s >= settings.empty_s
        may_be_in_hand = settings.is_continuous and self.cleared_with_tray(self.time_s) is not None
        in_view = [track for track in self._main_tracks if track.presence is Presence.IN_VIEW]
        is_searched = all(track.inspection.has_found_nothing for track in in_view)
        self.is_empty = has_lasted and is_searched and not may_be_in_hand
        self.was_empty = self.is_empty or (self.was_empty and not any(track.inspection.bite for track in in_view))
