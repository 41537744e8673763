"""Removing a person's meals, or old ones, so that nothing of them can be read from the journal's files."""

import json
import logging
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta, timezone
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from platewatch.deploy.clock import EARLIEST_PLAUSIBLE_S
from platewatch.deploy.errors import UserError
from platewatch.deploy.fields import date_text
from platewatch.deploy.meal_times import MealTime
from platewatch.deploy.outputs.amendments import MAX_MEAL_IDS, Erasure
from platewatch.deploy.records.amending import add_amendment
from platewatch.deploy.records.journal_file import STARTED_AT, journal_files, writing_to, writing_to_file
from platewatch.deploy.records.reading import Period, read_records, stations_with_name
from platewatch.deploy.records.rows import Scope, report_rows
from platewatch.deploy.records.seat_plan import SEATS

SUBJECT = re.compile(rb'"subject":("(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-f]{4})*")')  # in a damaged row too
MEAL_ID = re.compile(rb'"meal_id":"([^"]+)"')
RETENTION_EVERY_S = 24 * 3600
OUTDATED_BY_AGE = """DELETE FROM amendments WHERE station IS NULL AND CASE WHEN json_valid(message) THEN
    json_extract(message, '$.name_digest') IS NULL AND json_extract(message, '$.before') < ? END"""

log = logging.getLogger(__name__)


def by_age(keep_days: int) -> Erasure:
    return Erasure(before=datetime.now(timezone.utc) - timedelta(keep_days))


def erase_old(folder: Path, keep_days: int) -> None:
    """For a station or a hub, which goes on if this fails."""
    try:
        if time.time() > EARLIEST_PLAUSIBLE_S:
            erase(folder, by_age(keep_days))
    except UserError as error:
        log.error("Old meals were not erased. %s", error)


def erase(folder: Path, order: Erasure, meal_times: Mapping[str | None, tuple[MealTime, ...]] | None = None) -> int:
    """Gives the number of meals. The order is stored, for a hub's devices and for a station that is running."""
    by_station = _meals_of_person(folder, order, meal_times or {}) if order.name_digest else {}
    orders = [order] + [
        Erasure(station=station, meal_ids=meal_ids[first : first + MAX_MEAL_IDS])
        for station, meal_ids in by_station.items()
        for first in range(0, len(meal_ids), MAX_MEAL_IDS)
    ]
    meal_ids = {meal_id for each in orders for meal_id in each.meal_ids}
    with writing_to(folder) as database:
        if order.is_by_age and order.before:
            database.execute(OUTDATED_BY_AGE, (date_text(order.before),))
        for each in orders:
            add_amendment(database, each)
        database.executemany("INSERT OR IGNORE INTO erased_meals VALUES (?)", [(each,) for each in meal_ids])
    count, failures = len(meal_ids), []
    for path in journal_files(folder):
        try:
            count += _erase_in(path, order, meal_ids)
        except sqlite3.Error as error:
            failures.append(f"{path} ({error})")
    if failures:
        raise UserError(f"Records may be left in {', '.join(failures)}. Try again, or delete a file that is damaged.")
    return count


def _meals_of_person(
    folder: Path, order: Erasure, meal_times: Mapping[str | None, tuple[MealTime, ...]]
) -> dict[str, list[str]]:
    """As the reports see them: with corrections, and the seat plan."""
    found, is_named = defaultdict[str, list[str]](list), cache(order.names)
    stations = stations_with_name([folder], Period(), is_named)
    for row in report_rows(read_records([folder], None, stations), Scope(time.time(), meal_times=meal_times)):
        is_later = row["source"] == "live" and order.before and datetime.fromisoformat(row["start"]) > order.before
        if is_named(row["subject"]) and not is_later:
            found[row["station"]] += row["meal_ids"]
    return found


def _erase_in(path: Path, order: Erasure, meal_ids: Collection[str]) -> int:
    """Gives the number of meals that went for their age."""
    with writing_to_file(path) as database:
        database.execute("PRAGMA secure_delete = ON")
        before = database.total_changes
        count = _erase_before(database, order.before) if order.is_by_age and order.before else 0
        if meal_ids or order.name_digest:
            _erase_person(database, order, meal_ids)
        has_changed = database.total_changes > before
        database.commit()
        # Earlier states of a row lie in free pages, and in the write-ahead log.
        if has_changed or not order.is_by_age:
            database.execute("VACUUM")
            if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise sqlite3.OperationalError("another program is reading it")
    return count


def _erase_before(database: sqlite3.Connection, before: datetime) -> int:
    """A meal from before the clock was set has no age."""
    period = Period(EARLIEST_PLAUSIBLE_S / 2, before.timestamp())
    count = database.execute(f"DELETE FROM meals WHERE {STARTED_AT} BETWEEN ? AND ?", period.dates).rowcount
    database.execute(f"DELETE FROM outbox WHERE {STARTED_AT} BETWEEN ? AND ?", period.dates)
    database.execute("DELETE FROM amendments WHERE started_at BETWEEN ? AND ?", period.dates)
    database.execute("DELETE FROM uptime WHERE until_s < ?", (period.until_s,))
    database.execute("DELETE FROM waiting WHERE given_s < ?", (period.until_s,))
    later = "SELECT 1 FROM seats AS later WHERE later.station = seats.station AND later.from_s > seats.from_s"
    database.execute(f"DELETE FROM seats WHERE EXISTS ({later} AND later.from_s < ?)", (period.until_s,))
    return count


def _erase_person(database: sqlite3.Connection, order: Erasure, meal_ids: Collection[str]) -> None:
    """A meal that has been booked to someone else since is kept, without the name."""
    is_named, renamed = cache(lambda quoted: order.names(json.loads(quoted.decode(errors="replace")))), set[str]()
    cut_off = date_text(order.before) if order.before else ""
    for table in ("meals", "outbox"):
        query = f"SELECT rowid, CAST(message AS BLOB), {STARTED_AT} FROM {table}"
        gone, kept = [], []
        for rowid, message, started_at in database.execute(query):
            meal_id = b"".join(MEAL_ID.findall(message)[:1]).decode(errors="replace")
            has_name = any(map(is_named, SUBJECT.findall(message))) and (started_at or "") <= cut_off
            if meal_id in meal_ids or (has_name and not started_at):
                gone.append((rowid,))
            elif has_name:
                renamed.add(meal_id)
                kept.append((rowid,))
        database.executemany(f"DELETE FROM {table} WHERE rowid = ?", gone)
        database.executemany(f"UPDATE {table} SET message = json_set(message, '$.subject', NULL) WHERE rowid = ?", kept)
    _erase_corrections(database, order, meal_ids, renamed)
    for rowid, subject in database.execute("SELECT rowid, subject FROM waiting").fetchall():
        if order.names(subject):
            database.execute("DELETE FROM waiting WHERE rowid = ?", (rowid,))
    for rowid, message in database.execute("SELECT rowid, message FROM seats").fetchall():
        try:
            seats = [seat for seat in SEATS.validate_json(message) if not order.names(seat.resident)]
        except ValidationError:
            seats = []
        database.execute("UPDATE seats SET message = ? WHERE rowid = ?", (SEATS.dump_json(seats).decode(), rowid))


def _erase_corrections(
    database: sqlite3.Connection, order: Erasure, meal_ids: Collection[str], renamed: set[str]
) -> None:
    query = "SELECT number, message FROM amendments WHERE started_at IS NOT NULL AND json_valid(message)"
    corrections = {number: json.loads(message) for number, message in database.execute(query)}
    for correction in corrections.values():
        if order.names(correction.get("subject")):
            correction["subject"] = ""
            renamed.update(correction["meal_ids"])
    for number, correction in corrections.items():
        if all(meal_id in meal_ids for meal_id in correction["meal_ids"]):
            database.execute("DELETE FROM amendments WHERE number = ?", (number,))
        elif renamed.intersection(correction["meal_ids"]):  # its reason may well give the name
            message = json.dumps(correction | {"reason": "erased"})
            database.execute("UPDATE amendments SET message = ? WHERE number = ?", (message, number))
