"""A stored meal, as far as reports need it, and with its corrections."""

from collections.abc import Iterable
from typing import Annotated, cast

from pydantic import AwareDatetime, Field, TypeAdapter
from typing_extensions import NotRequired, TypedDict  # pydantic takes no other on Python 3.10

from platewatch.deploy.fields import FIRST_DATE, LAST_DATE, Share
from platewatch.deploy.outputs.amendments import Correction

Moment = Annotated[AwareDatetime, Field(gt=FIRST_DATE, lt=LAST_DATE)]
Amount = Annotated[float, Field(ge=0, le=1e15)]


class Food(TypedDict):
    remaining: Share
    served_px: Amount
    eaten_kcal: NotRequired[Amount]
    eaten_protein_g: NotRequired[Amount]


class Grams(TypedDict):
    estimate: Amount


class Measured(TypedDict):
    """Plain dictionaries, since a year of models would take longer to make than the whole report."""

    station: str
    source: str
    meal_id: str
    sitting_id: str
    subject: str | None
    started_at: Moment
    last_seen_at: Moment
    ended_at: Moment | None
    end_reason: str | None
    served: Amount
    remaining: Share
    remaining_low: NotRequired[Share]
    remaining_high: NotRequired[Share]
    basis: NotRequired[str]
    served_amount: NotRequired[Amount]
    served_grams: NotRequired[Grams]
    foods: dict[str, Food]
    items: NotRequired[dict[str, Food]]
    flags: list[str]


class Course(Measured, total=False):
    corrections: list[Correction]
    is_renamed: bool
    is_void: bool
    is_confirmed: bool
    remaining_by_hand: float


COURSE = cast("TypeAdapter[Course]", TypeAdapter(Measured))


def corrected(measured: dict[str, Course], corrections: Iterable[Correction]) -> list[Course]:
    courses = dict(measured)
    for correction in sorted(corrections, key=lambda each: each.at):
        for meal_id in correction.meal_ids:
            if course := courses.get(meal_id) or (_entered(meal_id, correction) if correction.entered else None):
                courses[meal_id] = _with(course.copy(), correction)
    return list(courses.values())


def _entered(meal_id: str, entry: Correction) -> Course:
    moment = entry.started_at
    return Course(
        station=entry.station,
        source="entered",
        meal_id=meal_id,
        sitting_id=meal_id,
        subject=None,
        started_at=moment,
        last_seen_at=moment,
        ended_at=moment,
        end_reason=None,
        served=1,
        remaining=1,
        foods={},
        flags=[],
    )


def _with(course: Course, correction: Correction) -> Course:
    course["corrections"] = [*course.get("corrections", ()), correction]
    if correction.subject is not None:
        course["subject"], course["is_renamed"] = correction.subject or None, True
    if correction.void is not None:
        course["is_void"] = correction.void
    has_gone_on = correction.measured_until is not None and course["last_seen_at"] > correction.measured_until
    if correction.eaten_percent is not None and has_gone_on:
        course["flags"] = [*course["flags"], "went_on"]
    elif correction.eaten_percent is not None:
        course["remaining_by_hand"], course["is_confirmed"] = 1 - correction.eaten_percent / 100, True
    elif correction.confirm and not has_gone_on:
        course["is_confirmed"] = True
    elif correction.undo_end and not has_gone_on:
        course["flags"] = [*course["flags"], "ended_early"]
    return course
