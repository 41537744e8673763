"""What is left of a meal, from one photo before and one after. Always an estimate, with flags for doubts."""

from collections.abc import Callable
from dataclasses import replace

from pydantic import BaseModel

from platewatch.deploy.fields import IfKnown
from platewatch.deploy.meal.dishes.association import holds_a_serving, is_at_this_place, is_covered
from platewatch.deploy.meal.dishes.dish_map import DishMap
from platewatch.deploy.meal.estimator import Estimator
from platewatch.deploy.meal.meal import Identity, Meal
from platewatch.deploy.meal.record import FoodLeft, Grams, ItemLeft
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.perception.items import NamedFood, NameRequest
from platewatch.deploy.perception.observation import Basis, Observation
from platewatch.deploy.perception.outlines import find_outlines


class Comparison(BaseModel):
    remaining: float | None  # None only if the first photo holds no food
    remaining_low: float | None = None
    remaining_high: float | None = None
    foods: dict[str, FoodLeft]
    items: dict[str, ItemLeft] = {}
    flags: list[str]
    basis: Basis
    area_cm2: IfKnown[float] = None
    grams: IfKnown[Grams] = None
    served_grams: IfKnown[Grams] = None


def compare_views(
    before: Observation,
    after: Observation,
    settings: MealSettings,
    name: Callable[[Observation, NameRequest], NamedFood] | None = None,
) -> Comparison:
    settings = replace(settings.for_single_looks(), is_bite_by_bite=False)
    flags = {view.problem for view in (before, after) if view.problem}
    outlines = find_outlines(before)
    own = [outline for outline in outlines if is_at_this_place(outline, settings)]
    outlines = own if any(holds_a_serving(outline, before, settings) for outline in own) else outlines
    dishes = [DishMap(outline, before, 1.0, settings) for outline in outlines]
    if not any(dish.food.any() for dish in dishes):
        return Comparison(remaining=None, foods={}, flags=sorted(flags | {"no_food"}), basis=before.basis)

    estimator = Estimator(dishes, 0.0, settings)
    meal = Meal(Identity("", "", None, 0.0), estimator, settings)

    def name_the_food() -> None:
        if name and (request := estimator.name_request()):
            estimator.note_names(request, name(estimator.view, request))

    name_the_food()
    estimator.observe(after, 0.0)
    name_the_food()
    record, balance = meal.record(), estimator.ledger.balance
    served = [outline for outline in outlines if holds_a_serving(outline, before, settings)]
    doubts = {
        "covered": estimator.cover or any(is_covered(outline, before, settings) for outline in served),
        "plate_cut_off": estimator.obscured_by == "plate_cut_off" or any(outline.is_cut_off for outline in served),
        "dish_missing": estimator.is_gone,
        "more_than_before": balance.left.area > (1 + settings.helping_from) * balance.served.area,
    }
    is_blind = bool(flags)
    return Comparison(
        remaining=record.remaining if balance.left.area else 0.0,
        remaining_low=0.0 if is_blind else record.remaining_low,
        remaining_high=1.0 if is_blind else record.remaining_high,
        foods=record.foods,
        items=record.items,
        flags=sorted(flags | record.flags | {flag for flag, holds in doubts.items() if holds}),
        basis=record.basis,
        **vars(record.measured),
    )
