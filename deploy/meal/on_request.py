"""Meals as a camera on a robot's wrist sees them: one look for each request, with nothing known in between."""

import math
from collections.abc import Callable
from dataclasses import replace

from platewatch.deploy.meal.meal import Meal
from platewatch.deploy.meal.phases import Cue
from platewatch.deploy.meal.record import SavedMeal, State
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.meal.tracker import MealTracker
from platewatch.deploy.perception.observation import Observation


class RequestTracker(MealTracker):
    """Only commands start and end its meals."""

    def __init__(self, settings: MealSettings, new_id: Callable[[], str], previous: SavedMeal | None = None) -> None:
        timeless = replace(settings.for_single_looks(), max_meal_s=math.inf, announced_for_s=math.inf)
        super().__init__(timeless, new_id, previous)

    def pass_time(self, time_s: float, has_picture: bool) -> None:
        self._advance(time_s)
        self._give_up_on_interrupted()
        if has_picture and self._blind and self._blind[0] is State.CAMERA_FAULT:
            self._blind = self._assessment = None

    @property
    def _idle_state(self) -> State:
        return State.SERVING if self.next_meal.announced else State.WAITING

    def _await_meal(self, view: Observation, interval_s: float) -> Cue:
        dishes = self._serving.dishes(view, self._time_s)
        return self._begin(dishes) if dishes and self.next_meal.announced else Cue.NO_FOOD

    def _follow(self, meal: Meal, view: Observation) -> Cue:
        meal.estimator.observe(view, self._time_s)
        return Cue.DISHES_THERE
