"""Before a meal: waiting for dishes with food to stand still in clear view."""

from platewatch.deploy.meal.covers import is_covered
from platewatch.deploy.meal.dish import Dish, Status, food_on
from platewatch.deploy.meal.tray import holds_a_serving, is_at_this_place
from platewatch.deploy.meal.window import Window, ranked
from platewatch.deploy.perception.masks import area
from platewatch.deploy.perception.outlines import Outline, find_outlines
from platewatch.deploy.perception.view import View

STEADY_FOR_S = 1.4
STEADY_WITHIN = 0.05
MAIN_DISH_SHARE = 0.15


class Serving:
    def __init__(self, min_bite: float) -> None:
        self._min_bite = min_bite
        self._window: Window[tuple[View, list[Outline]]] = Window()
        self.food_in_view = False
        self.obscured_by: str | None = None

    def baseline(self, view: View, interval_s: float) -> list[Dish] | None:
        """The dishes of a new meal, once they are steady."""
        outlines, food_px = self.clear_dishes(view)
        if not outlines:
            return None
        self._window.add(interval_s, food_px, (view, outlines))
        samples = self._window.last(STEADY_FOR_S)
        if not samples:
            return None
        earlier = ranked(samples[: len(samples) // 2])
        later = ranked(samples[len(samples) // 2 :])
        if abs(later.food_px - earlier.food_px) > STEADY_WITHIN * later.food_px:
            return None
        self._window.clear()
        steady_view, steady_outlines = later.payload
        return [Dish.first_seen(outline, steady_view, self._min_bite) for outline in steady_outlines]

    def clear_dishes(self, view: View) -> tuple[list[Outline], int]:
        """The dishes that a meal could start from in this one view, if any, and their food's area."""
        everything = find_outlines(view)
        outlines = [outline for outline in everything if is_at_this_place(outline)]
        served = [outline for outline in outlines if holds_a_serving(outline, view, self._min_bite)]
        self.food_in_view, self.obscured_by = bool(served), None
        if all(outline.is_cut_off for outline in served):
            if any(holds_a_serving(outline, view, self._min_bite) for outline in everything):
                self.obscured_by = Status.CUT_OFF.value
            self._window.clear()
            return [], 0
        food_px = {outline: area(food_on(outline, view, self._min_bite)) for outline in served}
        # A roll that is partly hidden now is made up for later, as if it had been served late.
        if any(is_covered(o, view) and food_px[o] > MAIN_DISH_SHARE * sum(food_px.values()) for o in served):
            self.obscured_by = Status.COVERED.value
            return [], 0
        return outlines, sum(food_px.values())
