"""What one pass through the loop hands to the outputs."""

from dataclasses import dataclass

from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.meal.naming import FoodPlaces
from platewatch.deploy.meal.record import Assessment, MealEvent
from platewatch.deploy.outputs.messages import Reading
from platewatch.deploy.perception.close_look import Bite
from platewatch.deploy.perception.observation import Observation


@dataclass(frozen=True)
class Outcome:
    frame: Frame
    was_looked_at: bool
    view: Observation | None  # of the last look, unless the camera has failed since
    assessment: Assessment
    events: tuple[MealEvent, ...]  # since the last outcome
    reading: Reading
    food_places: FoodPlaces | None = None  # during a meal
    last_bites: tuple[Bite, ...] = ()  # that keep the dishes from `empty`
