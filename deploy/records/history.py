"""A station's records for a hub, a page at a time; and storing them there."""

import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import datetime, timezone
from pathlib import Path

from pydantic import ValidationError

from platewatch.deploy.clock import EARLIEST_PLAUSIBLE_S
from platewatch.deploy.outputs.amendments import Correction, Erasure
from platewatch.deploy.outputs.messages import History, MealSummary
from platewatch.deploy.records.amending import add_amendment
from platewatch.deploy.records.journal_file import STARTED_AT, journal_files, open_read_only
from platewatch.deploy.records.reading import Period

PAGE_MEALS = 100
OPEN_FOR_S = 25 * 3600  # the longest meal, and its plate's return
MEALS = (
    f"SELECT CAST(message AS BLOB) FROM meals WHERE +station = ? AND {STARTED_AT} >= ? ORDER BY {STARTED_AT} LIMIT ?"
)
CORRECTIONS = "SELECT CAST(message AS BLOB) FROM amendments WHERE station = ? AND started_at IS NOT NULL"
UPTIME = "SELECT from_s, until_s, condition FROM uptime WHERE station = ? AND until_s >= ? AND from_s <= ?"
# A repeat of an earlier event must not put a meal back.
SAVE_UNLESS_OLDER = """INSERT INTO meals VALUES (?, ?, ?, ?, '{}', '', 0) ON CONFLICT (meal_id) DO UPDATE
    SET message = excluded.message WHERE station = excluded.station AND CASE WHEN json_valid(message) THEN
    (json_extract(excluded.message, '$.last_seen_at'), coalesce(json_extract(excluded.message, '$.ended_at'), ''))
    >= (json_extract(message, '$.last_seen_at'), coalesce(json_extract(message, '$.ended_at'), '')) ELSE 1 END"""


def history_page(folder: Path, station: str, since: datetime | None) -> History:
    """A row that is damaged is passed over."""
    now_s, since_s = time.time(), since.timestamp() if since else 0.0
    meals, corrections, uptime = list[MealSummary](), list[Correction](), list[tuple[float, float, str]]()
    for path in journal_files(folder):
        with closing(open_read_only(path)) as database, suppress(sqlite3.DatabaseError):
            for (message,) in database.execute(MEALS, (station, Period(since_s).dates[0], 2 * PAGE_MEALS)):
                with suppress(ValidationError):
                    meals.append(MealSummary.model_validate_json(message))
            uptime += database.execute(UPTIME, (station, since_s, now_s))
            for (message,) in database.execute(CORRECTIONS, (station,)):
                with suppress(ValidationError):
                    corrections.append(Correction.model_validate_json(message))
    meals.sort(key=lambda meal: meal.started_at)
    has_more = len(meals) > PAGE_MEALS and meals[PAGE_MEALS].started_at.timestamp() > since_s
    last_s = meals[min(len(meals) - 1, PAGE_MEALS)].started_at.timestamp() if meals else 0.0
    until_s = last_s if has_more else now_s
    # Only the latest meal can still change.
    next_s = until_s if has_more else min(max(last_s, now_s - OPEN_FOR_S), now_s)
    return History(
        meals=meals[:PAGE_MEALS] if has_more else meals,
        corrections=[each for each in corrections if since_s <= each.at.timestamp() <= until_s],
        uptime=[span for span in uptime if span[0] <= until_s],
        next_since=datetime.fromtimestamp(max(next_s, 0), timezone.utc),
        has_more=has_more,
    )


def store_meals(database: sqlite3.Connection, meals: Sequence[MealSummary]) -> None:
    """But for those that have been erased here, which a device that was away may still hold."""
    orders = _erasures(database)
    for meal in meals:
        if not _is_erased(orders, meal.started_at, meal.subject):
            message = meal.model_dump_json(include=set(MealSummary.model_fields))
            database.execute(SAVE_UNLESS_OLDER, (meal.meal_id, meal.station, meal.source, message))


def store_history(database: sqlite3.Connection, station: str, page: History) -> None:
    store_meals(database, [meal for meal in page.meals if meal.station == station])
    database.executemany("INSERT OR REPLACE INTO uptime VALUES (?, ?, ?, ?)", [(station, *s) for s in page.uptime])
    orders = _erasures(database)
    for correction in page.corrections:
        erased = database.execute("SELECT 1 FROM erased_meals WHERE meal_id = ?", correction.meal_ids[:1] or [""])
        is_erased = erased.fetchone() or _is_erased(orders, correction.started_at, correction.subject)
        if correction.station == station and not is_erased:
            add_amendment(database, correction)


def _erasures(database: sqlite3.Connection) -> list[Erasure]:
    orders = []
    for (message,) in database.execute("SELECT message FROM amendments WHERE station IS NULL"):
        with suppress(ValidationError):
            orders.append(Erasure.model_validate_json(message))
    return orders


def _is_erased(orders: Sequence[Erasure], started_at: datetime, subject: str | None) -> bool:
    has_age = started_at.timestamp() > EARLIEST_PLAUSIBLE_S / 2
    earlier = (order for order in orders if order.before and started_at <= order.before)
    return any(order.names(subject) or (order.is_by_age and has_age) for order in earlier)
