"""One row for each sitting, and one for each meal that should have been seen and was not."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, tzinfo
from functools import cache, partial
from operator import itemgetter
from typing import Any

from platewatch.deploy.meal_times import MealTime
from platewatch.deploy.records.intake import LOW_INTAKE_PERCENT, band_of
from platewatch.deploy.records.reading import Course, Records
from platewatch.deploy.records.status import status_of
from platewatch.deploy.records.wording import FLAGS, UNSEEN

Row = dict[str, Any]
Window = tuple[float, float, str]

GAP_SHARE = 0.1  # of a meal time; a shorter spell without a view is no reason to have missed a meal
NOTHING_KNOWN: Row = dict.fromkeys(
    "date station meal subject status eaten_percent band low_intake estimate_percent reason start end duration_min "
    "courses source basis served_grams eaten_low_percent eaten_high_percent notes groups".split()
)


@dataclass(frozen=True)
class Scope:
    now_s: float
    zone: tzinfo | None = None  # the system's
    first_day: date | None = None
    last_day: date | None = None
    stations: Sequence[str] = ()  # all
    meal_times: Mapping[str | None, tuple[MealTime, ...]] = field(default_factory=dict)  # under None: for any station
    low_percent: int = LOW_INTAKE_PERCENT


def report_rows(records: Records, scope: Scope) -> list[Row]:
    """By day, station and time."""
    by_station = defaultdict(list)
    for sitting in _sittings(records.courses.values()):
        by_station[sitting[0]["station"]].append(sitting)
    names = {*by_station, *records.uptime, *filter(None, scope.meal_times)}
    windows_between, timed = cache(partial(_windows, scope=scope)), []
    for name in names & set(scope.stations) if scope.stations else names:
        sittings = [_timed_row(courses, scope) for courses in by_station[name]]
        live = sorted((each for each in sittings if each[2]["source"] == "live"), key=lambda each: each[0])
        uptime = records.uptime.get(name, [])
        meal_times = scope.meal_times.get(name) or (scope.meal_times.get(None, ()) if live or uptime else ())
        dated = [start_s for start_s, _, row in live if FLAGS["clock_unset"] not in row["reason"]]
        since_s = min([*dated[:1], *(span[0] for span in uptime[:1]), scope.now_s])
        windows = windows_between(meal_times, scope.first_day or datetime.fromtimestamp(since_s, scope.zone).date())
        for start_s, end_s, meal in _unseen(windows, live):
            if end_s <= scope.now_s and (scope.first_day or end_s > since_s or not (live or uptime)):
                sittings.append((start_s, end_s, _unknown_row(name, (start_s, end_s, meal), uptime, scope.zone)))
        timed += sittings
    first, last = str(scope.first_day or date.min), str(scope.last_day or date.max)
    timed.sort(key=lambda each: (each[2]["date"], each[2]["station"], each[0]))
    return [row for _, _, row in timed if first <= row["date"] <= last]


def latest_rows(courses: Iterable[Course]) -> list[Row]:
    timed = [_timed_row(sitting, Scope(0)) for sitting in _sittings(courses)]
    return [row for _, _, row in sorted(timed, key=lambda each: -each[0])]


def _sittings(courses: Iterable[Course]) -> Iterator[list[Course]]:
    by_id = defaultdict(list)
    for course in courses:
        by_id[course["sitting_id"]].append(course)
    for sitting in by_id.values():
        # Only journals 1 and 2 joined courses without a subject, and it took three of them to link two people.
        yield from _by_subject(sitting) if len(sitting) > 2 else [sitting]


def _by_subject(courses: list[Course]) -> list[list[Course]]:
    """A course without a subject can link two people's meals. It stays with the earlier."""
    parts: list[list[Course]] = [[]]
    subject = None
    for course in sorted(courses, key=itemgetter("started_at")):
        if subject and course["subject"] not in (None, subject):
            parts.append([])
        subject = course["subject"] or subject
        parts[-1].append(course)
    return parts


def _moment(text: str) -> datetime:
    return datetime.fromisoformat(text[:-1] + "+00:00")  # Python 3.10 cannot read the Z


def _timed_row(courses: list[Course], scope: Scope) -> tuple[float, float, Row]:
    basis = courses[0].get("basis")
    is_weighed = all("served_amount" in course and course.get("basis") == basis for course in courses)
    amounts = [course["served_amount" if is_weighed else "served"] or 1 for course in courses]
    served = sum(amounts)
    status = status_of(courses, [amount / served for amount in amounts])
    left = grams = 0.0
    groups: dict[str, tuple[float, float]] = {}
    subject = None
    started = "9"
    ended = ""
    for course, amount in zip(courses, amounts, strict=True):
        left += amount * course["remaining"]
        grams += course["served_grams"]["estimate"] if "served_grams" in course else math.nan
        for name, food in course["foods"].items():
            before = groups.get(name, (1e-9, 0.0))
            groups[name] = (before[0] + food["served_px"], before[1] + food["served_px"] * food["remaining"])
        subject = subject or course["subject"]
        started = min(started, course["started_at"])
        ended = max(ended, course["ended_at"] or course["last_seen_at"])
    start, end = _moment(started), _moment(ended)
    percent = round(100 * (1 - left / served))
    local_start = start.astimezone(scope.zone).isoformat("T", "seconds")
    start_s, end_s = start.timestamp(), end.timestamp()
    return (
        start_s,
        end_s,
        {
            "date": local_start[:10],
            "station": courses[0]["station"],
            "meal": None,
            "subject": subject,
            "status": "ok" if status.is_ok else "check",
            "eaten_percent": percent if status.is_ok else None,
            "band": band_of(percent) if status.is_ok else None,
            "low_intake": percent <= scope.low_percent if status.is_ok else None,
            "estimate_percent": percent,
            "reason": status.reason,
            "start": local_start,
            "end": end.astimezone(scope.zone).isoformat("T", "seconds"),
            "duration_min": round((end_s - start_s) / 60),
            "courses": len(courses),
            "source": courses[0]["source"],
            "basis": basis if is_weighed else "area",
            "served_grams": None if math.isnan(grams) else round(grams),
            "eaten_low_percent": status.eaten_low_percent,
            "eaten_high_percent": status.eaten_high_percent,
            "notes": status.notes,
            "groups": {name: round(100 * (1 - kept / whole)) for name, (whole, kept) in groups.items()},
        },
    )


def _windows(meal_times: tuple[MealTime, ...], first_day: date, scope: Scope) -> list[Window]:
    today = datetime.fromtimestamp(scope.now_s, scope.zone).date()
    days = range((min(scope.last_day or today, today) - first_day).days + 1) if meal_times else ()
    return [(*meal.on(first_day + timedelta(days=day), scope.zone), meal.name) for day in days for meal in meal_times]


def _unseen(windows: list[Window], sittings: list[tuple[float, float, Row]]) -> list[Window]:
    """Names each sitting after the first meal time that it overlaps, and gives back the rest."""
    ends, seen = [window[1] for window in windows], set()
    for start_s, end_s, row in sittings:
        index = bisect_left(ends, start_s)
        if index < len(windows) and windows[index][0] <= end_s:
            row["meal"] = windows[index][2]
            seen.add(index)
    return [window for index, window in enumerate(windows) if index not in seen]


def _unknown_row(station: str, window: Window, uptime: list[tuple[float, float, str]], zone: tzinfo | None) -> Row:
    start_s, end_s, meal = window
    spent_s: Counter[str] = Counter()
    for index in range(max(bisect_left(uptime, (start_s,)) - 1, 0), bisect_left(uptime, (end_s,))):
        from_s, until_s, condition = uptime[index]
        spent_s[condition] += round(max(0.0, min(until_s, end_s) - max(from_s, start_s)))
    spent_s["off" if uptime and uptime[0][0] < end_s else "unrecorded"] = round(end_s - start_s) - spent_s.total()
    gaps = [
        (why, time_s)
        for why, time_s in spent_s.most_common()
        if why != "watching" and time_s > GAP_SHARE * (end_s - start_s)
    ]
    reasons = [
        UNSEEN.get(why, why) + f" for {time_s // 60} min" * (time_s < 0.95 * (end_s - start_s)) for why, time_s in gaps
    ]
    start, end = (
        datetime.fromtimestamp(each, zone).astimezone(zone).isoformat("T", "seconds") for each in (start_s, end_s)
    )
    known = {"date": start[:10], "station": station, "meal": meal, "status": "unknown", "start": start, "end": end}
    return NOTHING_KNOWN | known | {"reason": "; ".join(reasons) or UNSEEN["watching"], "source": "live", "groups": {}}
