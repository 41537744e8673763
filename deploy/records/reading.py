"""Reading what the journal holds, without changing it. A station may be writing at the same time."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from platewatch.deploy.errors import UserError
from platewatch.deploy.fields import date_text
from platewatch.deploy.outputs.amendments import AMENDMENT, Correction, Erasure
from platewatch.deploy.records.courses import COURSE, Course
from platewatch.deploy.records.journal_file import STARTED_AT, open_read_only, require_journal, require_known_format
from platewatch.deploy.records.seat_plan import SEATS, Seating
from platewatch.deploy.records.uptime import Span

LATEST_S = 7e9  # the year 2191
AROUND_A_MEAL_S = 2 * 24 * 3600
MISSING_ROWS = 1000  # in a row, after which a damaged table is taken to have ended
SITTING_ID = re.compile(rb'"sitting_id":"([\w-]+)"')
UPTIME = """SELECT from_s, until_s, condition FROM uptime WHERE station = :station AND from_s <= :until AND from_s >=
    coalesce((SELECT max(from_s) FROM uptime WHERE station = :station AND from_s <= :since), 0) ORDER BY from_s"""


@dataclass(frozen=True)
class Period:
    since_s: float = 0.0
    until_s: float = LATEST_S

    @property
    def dates(self) -> list[str]:
        """As they are stored."""
        moments = (datetime.fromtimestamp(min(max(each, 0), LATEST_S), timezone.utc) for each in vars(self).values())
        return list(map(date_text, moments))


@dataclass
class Records:
    stations: set[str] = field(default_factory=set)  # of any period
    courses: dict[str, Course] = field(default_factory=dict)  # by meal id; a later file's record replaces an earlier
    uptime: dict[str, list[Span]] = field(default_factory=lambda: defaultdict(list))
    corrections: dict[str, Correction] = field(default_factory=dict)  # by id
    seating: Seating = field(default_factory=Seating)
    removed_s: dict[str, float] = field(default_factory=dict)  # by station
    kept_from_s: float = 0.0
    damage: list[str] = field(default_factory=list)  # in words
    damaged_sittings: set[str] = field(default_factory=set)


def read_records(folders: Sequence[Path], period: Period | None = None, stations: Collection[str] = ()) -> Records:
    """Of all time and every station, unless told otherwise."""
    records = Records()
    for folder in folders:
        for path in require_journal(folder):
            try:
                with closing(open_read_only(path)) as database:
                    _FileReader(database, path, records, period, stations).read()
            except sqlite3.OperationalError as error:
                raise UserError(
                    f"The journal {path} cannot be read ({error}). Run this as the station's user."
                ) from None
            except sqlite3.DatabaseError:
                records.damage.append(f"{path.name} is damaged, and meals from it are missing.")
    for spans in records.uptime.values():
        spans.sort()
    return records


def period_of_meal(folder: Path, id_start: str) -> Period | None:
    """Some days around it, if a camera measured it."""
    query = f"SELECT {STARTED_AT} FROM meals WHERE meal_id BETWEEN ?1 AND ?1 || '~'"
    with closing(open_read_only(require_journal(folder)[-1])) as database, suppress(sqlite3.Error, ValidationError):
        if len(rows := database.execute(query, (id_start,)).fetchall()) == 1:
            started_s = TypeAdapter(datetime).validate_python(rows[0][0]).timestamp()
            return Period(started_s - AROUND_A_MEAL_S, started_s + AROUND_A_MEAL_S)
    return None


def stations_with_name(folders: Sequence[Path], period: Period, is_wanted: Callable[[str], bool]) -> set[str]:
    """Where a meal, a correction or a seat has such a name. Empty if that cannot be told quickly."""
    names = f"""SELECT DISTINCT station, json_extract(message, '$.subject') FROM meals
        WHERE {STARTED_AT} BETWEEN ?1 AND ?2
        UNION SELECT station, json_extract(message, '$.subject') FROM amendments WHERE started_at BETWEEN ?1 AND ?2
        UNION SELECT station, json_extract(value, '$.resident') FROM seats, json_each(message)"""
    found = set[str]()
    for path in (path for folder in folders for path in require_journal(folder)):
        with closing(open_read_only(path)) as database:
            try:
                rows = database.execute(names, period.dates).fetchall()
            except sqlite3.DatabaseError:  # damaged, or of an earlier format
                return set()
        found |= {station for station, name in rows if is_wanted(str(name))}
    return found


@dataclass
class _FileReader:
    database: sqlite3.Connection
    path: Path
    records: Records
    period: Period | None
    stations: Collection[str]
    lost: int = 0

    def read(self) -> None:
        self.database.text_factory = lambda raw: raw.decode(errors="replace")
        version = self.database.execute("PRAGMA user_version").fetchone()[0]
        require_known_format(self.path, version)
        try:
            for first_version, part in ((1, self._meals), (4, self._amendments), (4, self._tables), (2, self._uptime)):
                if version >= first_version:
                    part()
            self.records.stations.update(self._stations_in("meals") if version else ())
        finally:
            if self.lost:
                count = "1 record is" if self.lost == 1 else f"{self.lost} records are"
                self.records.damage.append(f"{count} damaged in {self.path.name}, and left out.")

    def _meals(self) -> None:
        for message in self._messages("meals", STARTED_AT):
            try:
                course = COURSE.validate_json(message)
                self.records.courses[course["meal_id"]] = course
            except ValidationError:
                self.lost += 1
                self.records.damaged_sittings.update(each.decode() for each in SITTING_ID.findall(message))

    def _amendments(self) -> None:
        records = self.records
        for message in self._messages("amendments", "started_at"):
            try:
                amendment = AMENDMENT.validate_json(message)
            except ValidationError:
                self.lost += 1
                continue
            if not isinstance(amendment, Erasure):
                records.corrections[amendment.id] = amendment
                records.stations.add(amendment.station)
            elif amendment.is_by_age and amendment.before:
                records.kept_from_s = max(records.kept_from_s, amendment.before.timestamp())

    def _tables(self) -> None:
        for station, from_s, message in self.database.execute("SELECT * FROM seats ORDER BY from_s"):
            try:
                self.records.seating.add(station, from_s, SEATS.validate_json(message))
            except ValidationError:
                self.lost += 1
        self.records.removed_s.update(self.database.execute("SELECT station, removed_s FROM devices WHERE removed_s"))

    def _uptime(self) -> None:
        period, names = self.period or Period(), set(self._stations_in("uptime"))
        self.records.stations |= names
        for station in names & set(self.stations) if self.stations else names:
            rows = self.database.execute(UPTIME, {"station": station, "since": period.since_s, "until": period.until_s})
            spans = [Span(*row) for row in rows]
            sound = [span for span in spans if isinstance(span.until_s, float) and span.until_s < LATEST_S]
            self.lost += len(spans) - len(sound)
            self.records.uptime[station] += sound

    def _stations_in(self, table: str) -> Iterator[str]:
        """Leaps through the index, where DISTINCT would walk all of it."""
        name = ""
        while name := self.database.execute(f"SELECT min(station) FROM {table} WHERE station > ?", (name,)).fetchone()[
            0
        ]:
            yield name

    def _messages(self, table: str, started_at: str) -> Iterator[bytes]:
        query, values = f"SELECT CAST(message AS BLOB) FROM {table} WHERE 1", list[Any]()
        if self.period:  # a row without a date is damaged, or holds for every period
            query, values = f"{query} AND ({started_at} BETWEEN ? AND ? OR {started_at} IS NULL)", self.period.dates
        if self.stations:  # the plus keeps SQLite to the index of dates
            query += f" AND (+station IN ({','.join('?' * len(self.stations))}) OR station IS NULL)"
            values = [*values, *self.stations]
        try:
            rows = self.database.execute(query, values).fetchall()
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            rows = list(self._one_by_one(f"{query} AND rowid = ?", values))
        return (message or b"" for (message,) in rows)

    def _one_by_one(self, query: str, values: list[Any]) -> Iterator[tuple[bytes]]:
        """A damaged page costs only the rows on it."""
        self.records.damage.append(f"A part of {self.path.name} is damaged, and the records in it are missing.")
        row_number = last_found = 0
        while (row_number := row_number + 1) - last_found < MISSING_ROWS:
            try:
                rows = self.database.execute(query, [*values, row_number]).fetchall()
                is_there = (
                    rows or self.database.execute("SELECT 1 FROM meals WHERE rowid = ?", (row_number,)).fetchall()
                )
            except sqlite3.DatabaseError:
                continue
            last_found = row_number if is_there else last_found
            yield from rows
