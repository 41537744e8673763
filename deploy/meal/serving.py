"""Before a meal: waiting for dishes with food to stand still, and choosing the best view of them."""

from collections import deque
from dataclasses import dataclass

from platewatch.deploy.meal.dishes.association import holds_a_serving, is_at_this_place, is_covered
from platewatch.deploy.meal.dishes.dish_map import DishMap
from platewatch.deploy.meal.record import Cover
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.perception.masks import area, dilate
from platewatch.deploy.perception.observation import Observation
from platewatch.deploy.perception.outlines import Outline, find_outlines

MAIN_DISH_SHARE = 0.15  # of the food; a smaller dish need not be in clear view


@dataclass(frozen=True)
class Candidate:
    """One view that a meal could start from."""

    time_s: float
    view: Observation
    outlines: list[Outline]
    food_cells: int
    obscured_by: str | None


class Serving:
    def __init__(self, settings: MealSettings) -> None:
        self._settings = settings
        self._candidates: deque[Candidate] = deque()
        self._since_s = 0.0
        self.has_food = False
        self.obscured_by: str | None = None
        self.cover: Cover | None = None

    def reset(self) -> None:
        self._candidates.clear()

    def dishes(self, view: Observation, time_s: float) -> list[DishMap] | None:
        """The dishes of a new meal, once they are steady."""
        settings, candidates = self._settings, self._candidates
        candidate = self._candidate(view, time_s, find_outlines(view))
        if candidate is None:
            candidates.clear()
            return None
        self._since_s = self._since_s if candidates else time_s
        candidates.append(candidate)
        while len(candidates) > 1 and time_s - candidates[1].time_s >= settings.clear_start_wait_s:
            candidates.popleft()
        recent = [each for each in candidates if time_s - each.time_s <= settings.steady_s + 1]
        clear = [each for each in recent if not each.obscured_by]
        has_waited = settings.is_continuous and time_s - self._since_s >= settings.clear_start_wait_s
        if time_s - self._since_s < settings.steady_s - 1e-6 or not (
            has_waited or (clear and not candidate.obscured_by)
        ):
            return None
        if has_waited:
            chosen = _median([each for each in candidates if not each.obscured_by]) or max(candidates, key=_food_cells)
        else:
            steady = [each for each in clear if time_s - each.time_s <= settings.steady_s + 1e-6]
            chosen = _median(steady) or candidate
            spread = abs(candidate.food_cells - steady[0].food_cells)
            if spread > settings.steady_within * chosen.food_cells or (settings.is_continuous and len(steady) < 2):
                return None
        candidates.clear()
        return [DishMap(outline, chosen.view, 1.0, settings) for outline in chosen.outlines]

    def _candidate(self, view: Observation, time_s: float, everything: list[Outline]) -> Candidate | None:
        settings = self._settings
        outlines = [outline for outline in everything if is_at_this_place(outline, settings)]
        served = [outline for outline in outlines if holds_a_serving(outline, view, settings)]
        self.has_food, self.obscured_by = bool(served), None
        if all(outline.is_cut_off for outline in served) and any(
            holds_a_serving(o, view, settings) for o in everything
        ):
            self.obscured_by = "plate_cut_off"
        cells = {outline: area(outline.food_on(view, settings.min_bite)) for outline in served}
        total = sum(cells.values())
        if any(cells[o] > MAIN_DISH_SHARE * total and is_covered(o, view, settings) for o in served):
            has_hand = any((view.occluder & dilate(outline.mask, 3)).any() for outline in served)
            self.obscured_by, self.cover = "covered", Cover.HAND if has_hand else Cover.OBJECT
        return Candidate(time_s, view, outlines, total, self.obscured_by) if served else None


def _food_cells(candidate: Candidate) -> int:
    return candidate.food_cells


def _median(candidates: list[Candidate]) -> Candidate | None:
    return sorted(candidates, key=_food_cells)[len(candidates) // 2] if candidates else None
