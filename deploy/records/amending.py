"""Making a correction, and storing it beside the meal."""

import sqlite3
import uuid
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ValidationError

from platewatch.deploy.errors import UserError, describe_invalid
from platewatch.deploy.media.names import tidy
from platewatch.deploy.outputs.amendments import Correction, Erasure
from platewatch.deploy.records.courses import Course, corrected
from platewatch.deploy.records.journal_file import writing_to
from platewatch.deploy.records.reading import period_of_meal, read_records

NO_TABLE = "elsewhere"
MIN_ID_LENGTH, EARLIEST_YEAR = 6, 2020

Typed = Annotated[str, BeforeValidator(lambda text: tidy(text) if isinstance(text, str) else text)]


class Change(BaseModel):
    """As a person asks for it. Without `meal_ids` it enters a meal that no camera saw."""

    meal_ids: list[str] = []
    by: Typed
    reason: Typed
    subject: Typed | None = None
    eaten_percent: int | None = None
    void: bool | None = None
    confirm: bool = False
    undo_end: bool = False
    station: Typed | None = None
    started_at: datetime | None = None  # local, unless it has a zone


def amend(folder: Path, change: Change) -> Correction:
    if not (change.by and change.reason):
        raise UserError("A correction needs the name of whoever makes it, and a reason.")
    place = _of_meals(change, _courses(folder, change.meal_ids)) if change.meal_ids else _of_entry(change)
    try:
        correction = Correction.model_validate(change.model_dump() | place)
    except ValidationError as error:
        raise UserError(f"The correction cannot be stored. {describe_invalid(error)}.") from None
    with writing_to(folder) as database:
        add_amendment(database, correction)
    return correction


def add_amendment(database: sqlite3.Connection, amendment: Correction | Erasure) -> bool:
    """Whether it is new."""
    started_at = amendment.model_dump(mode="json").get("started_at")
    row = (amendment.id, amendment.station, started_at, amendment.model_dump_json())
    return bool(database.execute("INSERT OR IGNORE INTO amendments VALUES (NULL, ?, ?, ?, ?)", row).rowcount)


def _courses(folder: Path, meal_ids: Sequence[str]) -> list[Course]:
    records = read_records([folder], period_of_meal(folder, meal_ids[0]))
    every, found = corrected(records.courses, records.corrections.values()), {}
    for given in meal_ids:
        fits = [course for course in every if len(given) >= MIN_ID_LENGTH and course["meal_id"].startswith(given)]
        if len(fits) != 1:
            count = "Several meals have" if fits else "No meal has"
            raise UserError(f"{count} an id that starts with {given!r}. `platewatch report` lists them as `meal_ids`.")
        found[fits[0]["meal_id"]] = fits[0]
    return sorted(found.values(), key=lambda course: course["started_at"])


def _of_meals(change: Change, courses: Sequence[Course]) -> dict[str, object]:
    sets_figure = change.eaten_percent is not None or change.confirm
    if not (sets_figure or change.undo_end or change.subject is not None or change.void is not None):
        raise UserError("Nothing is changed. Give a name or a percent; or confirm it, void it or undo its end.")
    if change.station or change.started_at:
        raise UserError("A measured meal keeps its table and time. Void it, and enter another.")
    if (
        len({course["station"] for course in courses}) > 1
        or (courses[-1]["started_at"] - courses[0]["started_at"]).days
    ):
        raise UserError("These meals are not of one sitting. Correct them one at a time.")
    if sets_figure and not all(course["ended_at"] for course in courses):
        raise UserError("The meal has not ended. End it first.")
    if change.undo_end and (sets_figure or courses[-1]["end_reason"] != "command"):
        raise UserError("Only a meal that was ended by hand can go on, and it then has no figure yet.")
    return {
        "station": courses[0]["station"],
        "meal_ids": [course["meal_id"] for course in (courses[-1:] if change.undo_end else courses)],
        "started_at": courses[0]["started_at"],
        "measured_until": max(course["last_seen_at"] for course in courses),
    }


def _of_entry(change: Change) -> dict[str, object]:
    if not change.subject or change.eaten_percent is None or not change.started_at:
        raise UserError(
            "Name the meal to correct. To enter one that no camera saw, give its resident, time and percent."
        )
    is_plausible = EARLIEST_YEAR <= change.started_at.year <= datetime.now().year + 1
    if not is_plausible or change.started_at.astimezone() > datetime.now(timezone.utc):
        raise UserError(f"The meal's time must lie between {EARLIEST_YEAR} and now.")
    entry = {"meal_ids": [str(uuid.uuid4())], "station": change.station or NO_TABLE, "entered": True}
    return entry | {"started_at": change.started_at.astimezone()}
