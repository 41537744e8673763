"""Who eats at which table. The journal keeps each plan from when it came, so a new one renames no earlier meal."""

import logging
import math
import sqlite3
import threading
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import lru_cache
from pathlib import Path

from pydantic import TypeAdapter

from platewatch.deploy.errors import UserError
from platewatch.deploy.meal_times import EARLY_OR_LATE_S, MealTime
from platewatch.deploy.media.dates import Days, read_days
from platewatch.deploy.media.names import name_key, tidy
from platewatch.deploy.media.spreadsheets import Row, read_table, words_of

COLUMNS = {
    "resident": ("subject", "name"),
    "table": ("station",),
    "meal": (),
    "from": ("start", "first day", "date from", "start date"),
    "to": ("until", "end", "last day", "date to", "end date"),
    "date": ("day",),
}
MAX_ROWS, MAX_NAME_LENGTH = 50_000, 200

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Seat:
    resident: str
    meal: str = ""  # as a key; empty for every meal
    days: Days = Days()  # noqa: RUF009  (frozen)
    first_day: date = date.min
    last_day: date = date.max

    def is_taken(self, day: date, meal: str | None) -> bool:
        return day in self.days and self.first_day <= day <= self.last_day and self.meal in ("", meal)

    @property
    def precedence(self) -> tuple[bool, ...]:
        """A row for one date goes before a standing one."""
        has_period = (self.first_day, self.last_day) != (date.min, date.max)
        return self.days.day is not None, has_period, self.days.weekday is not None, bool(self.meal)


SEATS = TypeAdapter(list[Seat])


@lru_cache(4096)
def table_key(name: str) -> str:
    """`Table 1` is the station `table-1`."""
    return " ".join(words_of(name)) or name


def resident_at(seats: Sequence[Seat], day: date, meal: str | None) -> str | None:
    """None if nobody sits there, or if it could be either of two."""
    key = name_key(meal) if meal else None
    taken = [seat for seat in seats if seat.is_taken(day, key)]
    if len(taken) > 1:
        first = max(seat.precedence for seat in taken)
        taken = list({name_key(seat.resident): seat for seat in taken if seat.precedence == first}.values())
    return taken[0].resident if len(taken) == 1 else None


def resident_now(seats: Sequence[Seat], now: datetime, meal_times: Sequence[MealTime]) -> str | None:
    """A tray that comes just before a meal's time is probably of that meal, and not of the one that is ending."""
    days = [now.date() + timedelta(days) for days in (-1, 0, 1)]
    windows = [(*meal.on(day, now.tzinfo), day, meal.name) for day in days for meal in meal_times]
    near = [
        (day, meal) for start_s, end_s, day, meal in windows if start_s - EARLY_OR_LATE_S <= now.timestamp() <= end_s
    ]
    residents = {resident_at(seats, day, meal) for day, meal in near} or {resident_at(seats, now.date(), None)}
    return residents.pop() if len(residents) == 1 else None


class Seating:
    """Each table's seats over time."""

    def __init__(self) -> None:
        self._versions = defaultdict[str, list[tuple[float, list[Seat]]]](list)

    @classmethod
    def throughout(cls, path: Path, stations: Iterable[str]) -> "Seating":
        seating, plan = cls(), read_seat_plan(path)
        for station in stations:
            seating.add(station, -math.inf, plan.get(table_key(station), []))
        return seating

    @property
    def tables(self) -> list[str]:
        return list(self._versions)

    def add(self, table: str, from_s: float, seats: list[Seat]) -> None:
        self._versions[table].append((from_s, seats))
        self._versions[table].sort(key=lambda version: version[0])

    def at(self, table: str, time_s: float) -> list[Seat]:
        versions = self._versions.get(table, [])
        index = bisect_right(versions, time_s, key=lambda version: version[0])
        return versions[index - 1][1] if index else []


def read_seat_plan(path: Path) -> dict[str, list[Seat]]:
    """By the key of each table."""
    rows = read_table(path, COLUMNS, optional=list(COLUMNS)[2:])
    if len(rows) > MAX_ROWS:
        raise UserError(f"The seat plan {path} has {len(rows)} rows; the limit is {MAX_ROWS}.")
    plan = defaultdict(list)
    for row, days, first, last in zip(rows, *(read_days(rows, name) for name in ("date", "from", "to")), strict=True):
        if resident := tidy(row["resident"]):  # a table may stand empty
            plan[table_key(row["table"])].append(_seat(row, resident, days, first, last))
    return plan


def _seat(row: Row, resident: str, days: Days, first: Days, last: Days) -> Seat:
    if len(resident) > MAX_NAME_LENGTH or not resident.isprintable() or not row["table"]:
        raise UserError(f"{row.place} needs a `table`, and a `resident` of up to {MAX_NAME_LENGTH} characters.")
    seat = Seat(resident, name_key(row["meal"]), days, first.day or date.min, last.day or date.max)
    if first.weekday is not None or last.weekday is not None or seat.last_day < seat.first_day:
        raise UserError(f"{row.place} needs dates in `from` and `to`, the earlier first. A weekday goes under `date`.")
    return seat


def note_seats(database: sqlite3.Connection, station: str, seats: list[Seat]) -> None:
    """From now on, if they differ from the last."""
    query, message = "SELECT message FROM seats WHERE station = ? ORDER BY rowid DESC", SEATS.dump_json(seats).decode()
    if (database.execute(query, (station,)).fetchone() or ["[]"])[0] != message:
        database.execute("INSERT INTO seats VALUES (?, ?, ?)", (station, time.time(), message))


class SeatPlanFile:
    """Read again whenever it changes. While it cannot be read it names nobody, as the old plan may be wrong."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._version, self._plan = self._version_on_disk(), read_seat_plan(path)
        self._problem: str | None = None

    @property
    def residents(self) -> set[str]:
        return {seat.resident for seats in self._current().values() for seat in seats}

    def seats_at(self, table: str) -> list[Seat]:
        return self._current().get(table_key(table), [])

    def fault_at(self, table: str, meal_times: Sequence[MealTime]) -> str | None:
        seats = self.seats_at(table)
        if unknown := {seat.meal for seat in seats} - {"", *(name_key(meal.name) for meal in meal_times)}:
            return f"The seat plan has the meal {min(unknown)!r}, which is not among the meal times."
        if len({replace(seat, resident="") for seat in seats}) < len(set(seats)):
            return "The seat plan has two residents for one meal at this table, so that meal gets no name."
        return self._problem or (None if seats else "The seat plan has nobody at this table.")

    def _current(self) -> dict[str, list[Seat]]:
        with self._lock:
            if (version := self._version_on_disk()) != self._version:
                self._version, self._plan, self._problem = version, {}, None
                try:
                    self._plan = read_seat_plan(self._path)
                except UserError as error:
                    self._problem = f"{error} Until then, the seat plan names no meals."
                    log.error("%s", self._problem)
            return self._plan

    def _version_on_disk(self) -> object:
        try:
            return (status := self._path.stat()).st_mtime_ns, status.st_size
        except OSError:
            return None
