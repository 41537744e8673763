"""Meals as a camera on a robot's wrist sees them: one look for each request, with nothing known in between."""

import math
from dataclasses import replace

from platewatch.deploy.meal.dish import Dish
from platewatch.deploy.meal.meal import MIN_STEP, CloseLook, Meal
from platewatch.deploy.meal.record import Assessment, EventType, SavedMeal, State
from platewatch.deploy.meal.rules import MealRules
from platewatch.deploy.meal.tracker import MealTracker
from platewatch.deploy.meal.tray import Look
from platewatch.deploy.perception.view import View

BARE_LOOKS_FOR_EMPTY = 2


class RequestedMeal(Meal):
    bare_looks = 0  # in a row

    def update(self, view: View, time_s: float, interval_s: float = 0.0) -> Look:
        look = self.tray.look(view, 0.0)  # time stands still, so no dish has ever been away for long
        self._ground = view.ground
        self._restart_search()
        if look.obscured_by:
            self.bare_looks = 0
            return look
        food_px, self.last_seen_s = self._area_px(look.clear), time_s
        step = abs(food_px - self.ledger.left_px) / self.ledger.served_px
        if step > MIN_STEP or (food_px == 0) != (self.ledger.left_px == 0):
            self._enter(look.clear, step)
        self.bare_looks = self.bare_looks + 1 if self._looks_bare(look) and self._is_bare_up_close(view) else 0
        self.is_empty = self._is_searched = self.bare_looks >= BARE_LOOKS_FOR_EMPTY
        return look


class RequestTracker(MealTracker):
    """Only commands start and end its meals."""

    def __init__(
        self, rules: MealRules, previous: SavedMeal | None = None, close_look: CloseLook | None = None
    ) -> None:
        super().__init__(replace(rules, max_meal_s=math.inf, announced_for_s=math.inf), previous, close_look)

    def pass_time(self, time_s: float) -> None:
        self._advance(time_s)
        self._give_up_on_interrupted()

    def assess_again(self, last: Assessment) -> Assessment:
        last = super().assess_again(last)
        return replace(last, state=State.SERVING) if self._announced and last.state is State.WAITING else last

    def _unseen(self, state: State, reason: str) -> Assessment:
        if isinstance(self._meal, RequestedMeal):
            self._meal.bare_looks = 0
        return super()._unseen(state, reason)

    def _follow(self, meal: Meal, view: View, interval_s: float) -> Assessment | None:
        return None if meal.ended else self._report(meal, meal.update(view, self._time_s, interval_s))

    def _await_meal(self, view: View, interval_s: float) -> Assessment:
        outlines, _ = self._serving.clear_dishes(view)
        if not (outlines and self._announced):
            reason = self._serving.obscured_by
            return Assessment(State.OBSCURED, reason) if reason else Assessment(State.WAITING)
        dishes = [Dish.first_seen(outline, view, self._rules.min_bite) for outline in outlines]
        meal = self._meal = RequestedMeal(self._new_identity(), dishes, self._time_s, self._close_look)
        self._previous, self._announced, self._empty_reported = None, None, False
        self._emit(EventType.MEAL_STARTED, meal.saved())
        return self._report(meal, Look({}, [], None, moved=False))

    def _end_was_unseen(self, is_cut_short: bool, ended_s: float) -> bool:
        """A bite may have been taken since the last look, but the robot that ends the meal has had its say."""
        return is_cut_short
