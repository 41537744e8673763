"""The rows by resident: each one's days, and who needs attention first."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from platewatch.deploy.media.names import counting_key, name_key
from platewatch.deploy.records.rows import Row, counts

WEEK_DAYS = 7
MIN_MEALS = 3  # in a week, for anything to be said of it
DECLINE_POINTS = 15
MISSED_MEALS = 2
LEFT_BELOW_PERCENT, LEFT_TIMES = 50, 3


@dataclass(frozen=True)
class Day:
    date: date
    eaten_percent: int | None  # the mean of its meals that are ok
    eaten_kcal: int | None
    eaten_protein_g: int | None
    meals: list[Row]


@dataclass(frozen=True)
class LeftFood:
    name: str
    times_left: int
    times_served: int


@dataclass(frozen=True)
class Resident:
    subject: str
    concerns: list[str]
    eaten_percent: int | None  # in the last week
    eaten_percent_before: int | None  # in the week before that
    missed_meals: int  # in the last week
    foods_left: list[LeftFood]
    days: list[Day]  # those with a row


def residents_of(rows: Iterable[Row], last_day: date) -> list[Resident]:
    """Those with concerns first, and among them whoever eats least."""
    by_name = defaultdict(list)
    for row in rows:
        if row["subject"] and counts(row):
            by_name[name_key(row["subject"])].append(row)
    residents = [_resident(own, last_day) for own in by_name.values()]
    return sorted(residents, key=_urgency)


def _urgency(resident: Resident) -> tuple[object, ...]:
    eaten = (resident.eaten_percent or 0) if resident.concerns else 0
    return not resident.concerns, eaten, counting_key(resident.subject)


def _resident(rows: Sequence[Row], last_day: date) -> Resident:
    week_from, before_from = (str(last_day - timedelta(weeks * WEEK_DAYS - 1)) for weeks in (1, 2))
    week = [row for row in rows if row["date"] >= week_from]
    charted = [row for row in week if row["status"] == "ok"]
    before = [row for row in rows if before_from <= row["date"] < week_from and row["status"] == "ok"]
    now, earlier, missed = _mean(charted), _mean(before), sum(bool(row["missed"]) for row in week)
    is_known = len(charted) >= MIN_MEALS
    concerns = {
        "eats little": is_known and 2 * sum(bool(row["low_intake"]) for row in charted) > len(charted),
        "declining": is_known and len(before) >= MIN_MEALS and (earlier or 0) - (now or 0) >= DECLINE_POINTS,
        "misses meals": missed >= MISSED_MEALS,
        "little is known": len(week) >= MIN_MEALS and 2 * (len(charted) + missed) < len(week),
    }
    by_day = defaultdict(list)
    for row in rows:
        by_day[row["date"]].append(row)
    days = [
        Day(date.fromisoformat(day), _mean(meals), _sum(meals, "eaten_kcal"), _sum(meals, "eaten_protein_g"), meals)
        for day, meals in by_day.items()
    ]
    held = [concern for concern, holds in concerns.items() if holds]
    return Resident(rows[-1]["subject"], held, now, earlier, missed, _foods_left(rows), days)


def eaten_by_food(row: Row) -> dict[str, int]:
    """By name where the foods have names, and otherwise by group. Nothing unless the row can be charted."""
    if row["status"] != "ok" or not counts(row):
        return {}
    percents: dict[str, int] = row["items"] or row["groups"]
    return percents


def _foods_left(rows: Iterable[Row]) -> list[LeftFood]:
    served, left = Counter[str](), Counter[str]()
    for row in rows:
        for name, percent in eaten_by_food(row).items():
            served[name] += 1
            left[name] += percent < LEFT_BELOW_PERCENT
    return [
        LeftFood(name, n, served[name]) for name, n in left.most_common() if n >= LEFT_TIMES and 2 * n > served[name]
    ]


def _mean(rows: Iterable[Row]) -> int | None:
    percents = [row["eaten_percent"] for row in rows if row["status"] == "ok"]
    return round(sum(percents) / len(percents)) if percents else None


def _sum(rows: Iterable[Row], column: str) -> int | None:
    amounts = [row[column] for row in rows if row[column] is not None]
    return sum(amounts) if amounts else None
