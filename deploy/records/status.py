"""Whether a sitting's figure can be charted as it is, or needs a person's judgement."""

from collections.abc import Sequence
from typing import NamedTuple

from platewatch.deploy.meal.record import DOUBTS
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.records.courses import Course
from platewatch.deploy.records.wording import FLAGS, TOO_WIDE, UNSEEN

ROW_DOUBTS = DOUBTS | set(
    "clock_unset not_ended went_on ended_early course_lost covered more_than_before no_food".split()
)
ROUNDING = 1e-9


class Status(NamedTuple):
    eaten_low_percent: int | None
    eaten_high_percent: int | None
    reason: str  # empty if it is ok
    notes: str  # the flags that only inform


def status_of(courses: Sequence[Course], shares: Sequence[float]) -> Status:
    """`shares` are each course's part of all that was served."""
    flags, doubts = set[str](), set[str]()
    least_left = most_left = 0.0
    has_bounds = True
    for course, share in zip(courses, shares, strict=True):
        if course.get("is_confirmed"):
            left = course.get("remaining_by_hand", course["remaining"])
            least_left, most_left = least_left + share * left, most_left + share * left
            continue
        own = course["flags"] if course["ended_at"] else [*course["flags"], "not_ended"]
        flags.update(own)
        if "remaining_low" in course and "remaining_high" in course:
            least_left += share * course["remaining_low"]
            most_left += share * course["remaining_high"]
        else:  # stored by a release without bounds, in which a flag was the only sign of doubt
            has_bounds = False
            doubts.update(own)
    doubts |= flags & ROW_DOUBTS
    is_wide = most_left - least_left > MealSettings.ok_width + ROUNDING
    if doubts or is_wide:
        doubts |= flags & {"camera_fault"}
    low, high = (round(100 * (1 - most_left)), round(100 * (1 - least_left))) if has_bounds else (None, None)
    return Status(low, high, _in_words(doubts) or TOO_WIDE * is_wide, _in_words(flags - doubts))


def _in_words(flags: set[str]) -> str:
    return "; ".join([FLAGS.get(flag) or UNSEEN.get(flag, flag) for flag in sorted(flags)]) if flags else ""
