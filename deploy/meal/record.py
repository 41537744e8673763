"""What the meal logic reports. Times are seconds on the clock that came with the frames."""

from dataclasses import dataclass
from enum import Enum

from pydantic import BaseModel

from platewatch.deploy.fields import IfKnown
from platewatch.deploy.perception.items import Kind
from platewatch.deploy.perception.observation import Basis


class State(str, Enum):
    WAITING = "waiting"
    SERVING = "serving"
    EATING = "eating"
    EMPTY = "empty"
    OBSCURED = "obscured"
    CAMERA_FAULT = "camera_fault"


class Cover(str, Enum):
    HAND = "hand"
    OBJECT = "object"
    DISH = "dish"  # a lid, or another plate
    MOTION = "motion"  # the dish itself is being moved


class EventType(str, Enum):
    MEAL_STARTED = "meal_started"
    PLATE_EMPTY = "plate_empty"
    MEAL_ENDED = "meal_ended"


class EndReason(str, Enum):
    PLATE_GONE = "plate_gone"
    NEXT_MEAL = "next_meal"
    COMMAND = "command"
    TIME_LIMIT = "time_limit"
    RECORDING_ENDED = "recording_ended"
    INTERRUPTED = "interrupted"


# The flags that leave a record in doubt however narrow its bounds are. The others only inform.
DOUBTS = frozenset(
    "start_unseen sudden_drop dish_swapped depth_unknown interrupted maybe_other_tray different_meal".split()
)


class RefusedCommand(Exception):
    """The message is the reply's error."""


class Grams(BaseModel):
    """The true weight lies from `low` to `high` in the share `coverage` of dishes."""

    estimate: int
    low: int
    high: int
    coverage: float


class FoodLeft(BaseModel):
    remaining: float
    area_px: int
    served_px: int
    area_cm2: IfKnown[float] = None
    centre_mm: IfKnown[tuple[float, float]] = None


class ItemLeft(FoodLeft):
    """The amounts eaten are the menu's, for one portion, times the portions eaten."""

    eaten_grams: IfKnown[float] = None
    eaten_kcal: IfKnown[float] = None
    eaten_protein_g: IfKnown[float] = None


class SavedKind(Kind):
    areas: tuple[float, float]  # served and left
    weights: tuple[float, float]


class Measured(BaseModel):
    """What a calibrated camera adds. Each is left out while it is not known."""

    area_cm2: IfKnown[float] = None
    grams: IfKnown[Grams] = None
    served_grams: IfKnown[Grams] = None


class SavedDish(BaseModel):
    layout: str
    baseline_area_px: float
    is_plate: bool
    food_px: float
    most_px: float
    palette: dict[int, int] = {}  # cells by colour bin; journals 1 and 2 have none


class Progress(BaseModel):
    """What it takes to go on with a meal whose plate comes back. Areas are in pixels of the class map."""

    served: dict[str, float]
    left: dict[str, float]
    dishes: list[SavedDish]
    weights: tuple[list[float], list[float]] | None = None  # served and left, on the basis `amount`
    named: list[SavedKind] = []  # the others hold only the food that has no name


@dataclass(frozen=True)
class MealRecord:
    meal_id: str
    sitting_id: str
    subject: str | None
    started_s: float
    last_seen_s: float
    ended_s: float | None
    end_reason: EndReason | None
    served_px: int
    remaining: float
    remaining_low: float
    remaining_high: float
    remaining_before_drop: float | None
    foods: dict[str, FoodLeft]
    items: dict[str, ItemLeft]
    flags: frozenset[str]
    basis: Basis
    served_amount: int | None
    measured: Measured


@dataclass(frozen=True)
class SavedMeal:
    record: MealRecord
    progress: Progress


@dataclass(frozen=True)
class MealEvent:
    type: EventType
    time_s: float
    meal: SavedMeal


@dataclass(frozen=True)
class Assessment:
    state: State
    reason: str | None = None
    meal: MealRecord | None = None
    flags: frozenset[str] = frozenset()  # the meal's, and those that hold for now only
    drink_present: bool = False
    covered_by: Cover | None = None
    why: str = ""  # in a sentence, for `run --explain`
    next_subject: str | None = None
    lapsed_subject: str | None = None
    has_leftovers: bool = False
