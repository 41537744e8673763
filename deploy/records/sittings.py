"""Which courses make one sitting, whose it is, and which meal of the day."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from operator import itemgetter
from typing import NamedTuple

from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.meal_times import MealTime
from platewatch.deploy.media.names import name_key
from platewatch.deploy.records.courses import Course
from platewatch.deploy.records.seat_plan import Seating, resident_at

NOT_REAL, WHOLE_MEALS = ("replay", "demo"), ("entered", "photos")


class Window(NamedTuple):
    start_s: float
    end_s: float
    meal: str
    day: date  # on which it starts


class Timetable:
    def __init__(self, meal_times: Sequence[MealTime], first_day: date, last_day: date, zone: tzinfo | None) -> None:
        days = [first_day + timedelta(day) for day in range((last_day - first_day).days + 1 if meal_times else 0)]
        self.windows = [Window(*meal.on(day, zone), meal.name, day) for day in days for meal in meal_times]
        self._starts = [window.start_s for window in self.windows]
        self._meals_a_day = len(meal_times)

    def window_of(self, start_s: float, end_s: float) -> Window | None:
        """The one that it overlaps most."""
        best, most_s = None, 0.0
        stop = bisect_left(self._starts, end_s + 1e-3)
        for window in self.windows[max(0, stop - self._meals_a_day - 1) : stop]:
            if (
                window.end_s >= start_s
                and (shared_s := min(window.end_s, end_s) - max(window.start_s, start_s)) >= most_s
            ):
                best, most_s = window, shared_s
        return best


@dataclass(slots=True)
class Sitting:
    courses: list[Course]  # in order
    subject: str | None
    start_s: float
    end_s: float
    window: Window | None = None

    @classmethod
    def of(cls, courses: list[Course]) -> "Sitting":
        subject = next((course["subject"] for course in courses if course["subject"]), None)
        end = max(course["ended_at"] or course["last_seen_at"] for course in courses)
        return cls(courses, subject, courses[0]["started_at"].timestamp(), end.timestamp())

    @property
    def source(self) -> str:
        return self.courses[0]["source"]

    @property
    def is_void(self) -> bool:
        return self.courses[0].get("is_void", False)

    @property
    def counts(self) -> bool:
        return self.source not in NOT_REAL and not self.is_void

    def is_followed_by(self, other: "Sitting") -> bool:
        is_soon = other.start_s - self.end_s <= MealSettings.sitting_gap_s
        if not (is_soon and self.subject and other.subject and self.source not in WHOLE_MEALS):
            return False
        # Releases without bounds settled their sittings as they stored them.
        is_open = all("remaining_low" in course or "is_renamed" in course for course in other.courses)
        return is_open and name_key(self.subject) == name_key(other.subject)


def sittings_at(
    station: str, courses: Iterable[Course], timetable: Timetable, seating: Seating, zone: tzinfo | None
) -> list[Sitting]:
    """In order of their starts."""
    sittings, latest = list[Sitting](), dict[str | None, Sitting]()
    for sitting in sorted(map(Sitting.of, _as_stored(courses)), key=lambda each: each.start_s):
        sitting.window = window = timetable.window_of(sitting.start_s, sitting.end_s)
        is_nameless = not sitting.subject and sitting.source == "live" and "is_renamed" not in sitting.courses[0]
        if is_nameless and (seats := seating.at(station, sitting.start_s)):
            day = window.day if window else datetime.fromtimestamp(sitting.start_s, zone).date()
            sitting.subject = resident_at(seats, day, window.meal if window else None)
        last = None if sitting.is_void else latest.get(sitting.source)
        if last and last.is_followed_by(sitting):
            last.courses, last.end_s = last.courses + sitting.courses, max(last.end_s, sitting.end_s)
            last.window = timetable.window_of(last.start_s, last.end_s)
            continue
        sittings.append(sitting)
        if not sitting.is_void:
            latest[sitting.source] = sitting
    return sittings


def _as_stored(courses: Iterable[Course]) -> Iterator[list[Course]]:
    """A course that was renamed or voided leaves the sitting that it was stored with."""
    by_id = defaultdict(list)
    for course in courses:
        by_id[course["sitting_id"], course.get("is_void", False), "is_renamed" in course and course["subject"]].append(
            course
        )
    for sitting in by_id.values():
        yield from _by_subject(sitting) if len(sitting) > 1 else [sitting]


def _by_subject(courses: list[Course]) -> list[list[Course]]:
    """In journals 1 and 2, a course without a subject can link two people's meals. It stays with the earlier."""
    parts: list[list[Course]] = [[]]
    subject = None
    for course in sorted(courses, key=itemgetter("started_at")):
        if subject and course["subject"] not in (None, subject):
            parts.append([])
        subject = course["subject"] or subject
        parts[-1].append(course)
    return parts
