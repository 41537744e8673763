"""One row for each sitting, and one for each meal that should have been seen and was not."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta, tzinfo
from functools import cache, lru_cache
from typing import Any, Literal

from platewatch.deploy.meal_times import MealTime
from platewatch.deploy.media.names import counting_key, name_key
from platewatch.deploy.outputs.amendments import Correction
from platewatch.deploy.records.courses import Course, Food, corrected
from platewatch.deploy.records.gaps import Gaps
from platewatch.deploy.records.intake import LOW_INTAKE_PERCENT, band_of
from platewatch.deploy.records.reading import LATEST_S, Period, Records
from platewatch.deploy.records.seat_plan import resident_at
from platewatch.deploy.records.sittings import NOT_REAL, Sitting, Timetable, Window, sittings_at
from platewatch.deploy.records.status import status_of
from platewatch.deploy.records.wording import COURSE_UNSEEN, OTHER_DINER, UNSEEN, correction_in_words

Row = dict[str, Any]

BEYOND_DAYS_S = 12 * 3600  # a sitting, or a meal time, may run past midnight
QUARTER_HOUR_S = 900
NOTHING_KNOWN: Row = dict.fromkeys(
    "date station meal subject status eaten_percent band low_intake estimate_percent reason start end duration_min "
    "courses source basis served_grams eaten_low_percent eaten_high_percent notes missed eaten_kcal eaten_protein_g "
    "meal_ids corrections groups items".split()
)


@dataclass(frozen=True)
class Scope:
    now_s: float
    zone: tzinfo | None = None  # the system's
    first_day: date | None = None
    last_day: date | None = None
    stations: Collection[str] = ()  # all
    meal_times: Mapping[str | None, tuple[MealTime, ...]] = field(default_factory=dict)  # under None: for any station
    low_percent: int = LOW_INTAKE_PERCENT

    @property
    def today(self) -> date:
        return self.day_of(self.now_s)

    @property
    def period(self) -> Period | None:
        """Of the records that its rows rest on."""
        first_s = datetime.combine(self.first_day, time.min, self.zone).timestamp() if self.first_day else 0
        is_bounded = self.last_day and self.last_day <= self.today
        last_s = (
            datetime.combine(self.last_day or self.today, time.max, self.zone).timestamp() if is_bounded else LATEST_S
        )
        return Period(first_s - BEYOND_DAYS_S, last_s + BEYOND_DAYS_S) if self.first_day or is_bounded else None

    def day_of(self, time_s: float) -> date:
        return datetime.fromtimestamp(time_s, self.zone).date()

    def local(self, time_s: float) -> str:
        return datetime.fromtimestamp(int(time_s), self.zone or _system_zone(time_s // QUARTER_HOUR_S)).isoformat()


@lru_cache(1024)
def _system_zone(quarter_hour: float) -> tzinfo | None:
    """No zone changes its offset in between."""
    return datetime.fromtimestamp(quarter_hour * QUARTER_HOUR_S).astimezone().tzinfo


def report_rows(records: Records, scope: Scope) -> list[Row]:
    """By day, station and time."""
    by_station = defaultdict(list)
    for course in corrected(records.courses, records.corrections.values()):
        if course["sitting_id"] in records.damaged_sittings:
            course = course.copy()
            course["flags"] = [*course["flags"], "course_lost"]
        by_station[course["station"]].append(course)
    names = {*by_station, *records.uptime, *records.seating.tables, *filter(None, scope.meal_times)}
    names = names & set(scope.stations) if scope.stations else names
    timetable = cache(lambda times, day: Timetable(times, day - timedelta(1), scope.today + timedelta(1), scope.zone))
    rows, unseen = list[Row](), list[Row]()
    for name in sorted(names, key=counting_key):
        table = _Table(name, by_station[name], records, scope)
        times = timetable(table.meal_times, scope.first_day or scope.day_of(table.since_s))
        sittings = sittings_at(name, table.courses, times, records.seating, scope.zone)
        rows += [table.row(sitting) for sitting in sittings]
        unseen += table.unknown_rows(times.windows, sittings)
    # Whoever ate at another table, or had their meal entered by hand, has not missed it.
    fed = {(row["date"], row["meal"], name_key(row["subject"])) for row in rows if row["subject"] and counts(row)}
    rows += [
        row for row in unseen if not row["subject"] or (row["date"], row["meal"], name_key(row["subject"])) not in fed
    ]
    first, last, order = str(scope.first_day or date.min), str(scope.last_day or date.max), cache(counting_key)
    rows = [row for row in rows if first <= row["date"] <= last]
    return sorted(rows, key=lambda row: (row["date"], order(row["station"]), datetime.fromisoformat(row["start"])))


def counts(row: Row) -> bool:
    """Whether it stands for a real meal."""
    return row["source"] not in NOT_REAL and row["status"] != "void"


class _Table:
    def __init__(self, name: str, courses: list[Course], records: Records, scope: Scope) -> None:
        self._name, self.courses, self._records, self._scope = name, courses, records, scope
        uptime = records.uptime.get(name, [])
        self._gaps = Gaps(uptime, scope.now_s)
        real = [course for course in courses if course["source"] not in NOT_REAL]
        dated = [course["started_at"] for course in real if "clock_unset" not in course["flags"]]
        firsts = [min(dated).timestamp()] if dated else []
        self.since_s = min([*firsts, *(span.from_s for span in uptime[:1]), scope.now_s])
        self._is_new = not (real or uptime)
        self._has_camera = (
            bool(uptime) or any(course["source"] == "live" for course in real) or name in scope.meal_times
        )
        self.meal_times = scope.meal_times.get(name) or (() if self._is_new else scope.meal_times.get(None, ()))

    def row(self, sitting: Sitting) -> Row:
        scope, courses, window = self._scope, sitting.courses, sitting.window if sitting.counts else None
        basis = courses[0].get("basis")
        is_weighed = all("served_amount" in course and course.get("basis") == basis for course in courses)
        amounts = [(course["served_amount"] if is_weighed else course["served"]) or 1 for course in courses]
        served = sum(amounts)
        shares = [amount / served for amount in amounts]
        status, measured, left = status_of(courses, shares), 0.0, 0.0
        for course, share in zip(courses, shares, strict=True):
            measured += share * course["remaining"]
            left += share * course.get("remaining_by_hand", course["remaining"])
        percent, reason = round(100 * (1 - left)), status.reason
        least, most = status.eaten_low_percent, status.eaten_high_percent
        is_beside_a_gap = sitting.source == "live" and self._gaps.are_near((sitting.start_s, sitting.end_s))
        if is_beside_a_gap and not all("is_confirmed" in course for course in courses):
            seen = [(course["started_at"].timestamp(), course["last_seen_at"].timestamp()) for course in courses]
            is_low = most is not None and percent <= scope.low_percent
            if causes := self._gaps.around(seen, window[:2] if window else None, is_low):
                unseen = COURSE_UNSEEN.format(" and ".join(UNSEEN[cause] for cause in causes))
                reason = f"{unseen}; {reason}" if reason else unseen
        is_ok, start = not reason and not sitting.is_void, scope.local(sitting.start_s)
        by_food = [] if any("remaining_by_hand" in course for course in courses) else courses
        items = [course.get("items", {}) for course in by_food]
        corrections = {each.id: each for course in courses for each in course.get("corrections", ())}
        return {
            "date": str(window.day) if window else start[:10],
            "station": self._name,
            "meal": window.meal if window else None,
            "subject": sitting.subject,
            "status": "ok" if is_ok else "void" if sitting.is_void else "check",
            "eaten_percent": percent if is_ok else None,
            "band": band_of(percent) if is_ok else None,
            "low_intake": _is_low(least, percent, most, scope.low_percent) if is_ok else None,
            "estimate_percent": None if sitting.source == "entered" else round(100 * (1 - measured)),
            "reason": reason,
            "start": start,
            "end": scope.local(sitting.end_s),
            "duration_min": round((sitting.end_s - sitting.start_s) / 60),
            "courses": len(courses),
            "source": sitting.source,
            "basis": basis if is_weighed else "area",
            "served_grams": _served_grams(courses),
            "eaten_low_percent": least,
            "eaten_high_percent": most,
            "notes": status.notes,
            "missed": None,
            "eaten_kcal": _total(items, "eaten_kcal") if is_ok else None,
            "eaten_protein_g": _total(items, "eaten_protein_g") if is_ok else None,
            "meal_ids": [course["meal_id"] for course in courses],
            "corrections": self._in_words(corrections.values()) if corrections else [],
            "groups": _eaten_percents([course["foods"] for course in by_food]),
            "items": _eaten_percents(items),
        }

    def _in_words(self, corrections: Iterable[Correction]) -> list[Row]:
        return [
            {"at": self._scope.local(each.at.timestamp()), "by": each.by, "reason": each.reason}
            | {"change": correction_in_words(each, self._records.courses)}
            for each in sorted(corrections, key=lambda each: each.at)
        ]

    def unknown_rows(self, windows: Sequence[Window], sittings: Sequence[Sitting]) -> Iterator[Row]:
        scope, seating = self._scope, self._records.seating
        seen = {sitting.window: sitting.subject for sitting in sittings if sitting.counts}
        from_s = max(self._records.kept_from_s, 0 if scope.first_day or self._is_new else self.since_s)
        until_s = min(scope.now_s, self._records.removed_s.get(self._name, LATEST_S))
        first_day = scope.first_day or (scope.today if self._is_new else date.min)
        for window in windows if self._has_camera else ():
            if not (from_s < window.end_s <= until_s and first_day <= window.day <= (scope.last_day or date.max)):
                continue
            seats = seating.at(self._name, window.start_s)
            resident = resident_at(seats, window.day, window.meal) if seats else None
            if window in seen and resident in (None, seen[window]):
                continue
            why = "" if window in seen else self._gaps.why_unseen(window[:2])
            yield NOTHING_KNOWN | {
                "date": str(window.day),
                "station": self._name,
                "meal": window.meal,
                "subject": resident,
                "status": "unknown",
                "reason": OTHER_DINER if window in seen else why or UNSEEN["watching"],
                "start": scope.local(window.start_s),
                "end": scope.local(window.end_s),
                "source": "live",
                "missed": not why if resident else None,
                "meal_ids": [],
                "corrections": [],
                "groups": {},
                "items": {},
            }


def _is_low(least: int | None, percent: int, most: int | None, low_percent: int) -> bool | None:
    """None if the bounds lie on both sides."""
    if least is None or most is None:
        return percent <= low_percent
    return True if most <= low_percent else None if least <= low_percent else False


def _eaten_percents(courses: Sequence[Mapping[str, Food]]) -> dict[str, int]:
    if len(courses) == 1:
        return {name: round(100 * (1 - food["remaining"])) for name, food in courses[0].items()}
    sums = dict[str, tuple[float, float]]()
    for foods in courses:
        for name, food in foods.items():
            served, left = sums.get(name, (1e-9, 0.0))
            sums[name] = served + food["served_px"], left + food["served_px"] * food["remaining"]
    return {name: round(100 * (1 - left / served)) for name, (served, left) in sums.items()}


def _total(courses: Sequence[Mapping[str, Food]], key: Literal["eaten_kcal", "eaten_protein_g"]) -> int | None:
    amounts = [food[key] for foods in courses for food in foods.values() if key in food]
    return round(sum(amounts)) if amounts else None


def _served_grams(courses: Sequence[Course]) -> int | None:
    grams = [course["served_grams"]["estimate"] for course in courses if "served_grams" in course]
    return round(sum(grams)) if len(grams) == len(courses) else None
