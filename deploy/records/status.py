"""Whether a sitting's figure can be charted as it is, or needs a person's judgement."""

from collections.abc import Sequence
from typing import NamedTuple

from platewatch.deploy.meal.record import DOUBTS
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.records.reading import Course
from platewatch.deploy.records.wording import FLAGS, TOO_WIDE

ROW_DOUBTS = DOUBTS | {"clock_unset", "not_ended"}
ROUNDING = 1e-9


class Status(NamedTuple):
    is_ok: bool
    eaten_low_percent: int | None
    eaten_high_percent: int | None
    reason: str  # why it is not ok
    notes: str  # the flags that only inform


def status_of(courses: Sequence[Course], shares: Sequence[float]) -> Status:
    """`shares` are each course's part of all that was served."""
    flags, doubts = set[str](), set[str]()
    least_left = most_left = 0.0
    has_bounds = True
    for course, share in zip(courses, shares, strict=True):
        own = course["flags"] if course["ended_at"] else [*course["flags"], "not_ended"]
        flags.update(own)
        if "remaining_low" in course:
            least_left += share * course["remaining_low"]
            most_left += share * course["remaining_high"]
        else:  # stored by a release without bounds, in which a flag was the only sign of doubt
            has_bounds = False
            doubts.update(own)
    doubts |= flags & ROW_DOUBTS
    reasons = _in_words(doubts)
    if not reasons and most_left - least_left > MealSettings.ok_width + ROUNDING:
        reasons = TOO_WIDE
    low, high = (round(100 * (1 - most_left)), round(100 * (1 - least_left))) if has_bounds else (None, None)
    return Status(not reasons, low, high, reasons, _in_words(flags - doubts))


def _in_words(flags: set[str]) -> str:
    return "; ".join([FLAGS.get(flag, flag) for flag in sorted(flags)]) if flags else ""
