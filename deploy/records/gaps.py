"""When a station could not see: why a meal was missed, and whether a sitting may lack a course."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence

from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.records.uptime import NO_CAMERA, WATCHING, Span
from platewatch.deploy.records.wording import UNSEEN

CAMERA_FAULT, OFF, UNRECORDED = "camera_fault", "off", "unrecorded"
UNUSABLE_PICTURE = ("dark", "glare", "blurred", "no_colour")
GAP_SHARE = 0.1  # of a meal time; a shorter spell without a view is no reason to have missed a meal
SHORTEST_COURSE_S = 120.0
SWITCHED_OFF_S = 2 * 3600.0  # a longer stop was meant

Interval = tuple[float, float]


class Gaps:
    def __init__(self, uptime: Sequence[Span], now_s: float) -> None:
        self._starts: list[float] = []
        self._spells: list[Span] = []  # all but `watching`
        at_s, condition = 0.0, UNRECORDED
        for span in uptime:
            self._add(Span(at_s, span.from_s, condition))
            self._add(span._replace(condition=CAMERA_FAULT) if span.condition == NO_CAMERA else span)
            at_s, condition = max(at_s, span.until_s), CAMERA_FAULT if span.condition == NO_CAMERA else OFF
        self._add(Span(at_s, now_s, condition))
        is_still_faulty = bool(uptime) and uptime[-1].condition in (CAMERA_FAULT, NO_CAMERA)
        self._faulty_from_s = uptime[-1].from_s if is_still_faulty else None

    def why_unseen(self, meal_time: Interval) -> str:
        """Empty if the station watched."""
        whole_s = meal_time[1] - meal_time[0]
        spent_s = Counter[str]()
        for spell in self._within(meal_time):
            spent_s[spell.condition] += round(_overlap_s(spell[:2], meal_time))
        return "; ".join(
            UNSEEN.get(why, why) + f" for {time_s // 60} min" * (time_s < 0.95 * whole_s)
            for why, time_s in spent_s.most_common()
            if time_s > GAP_SHARE * whole_s
        )

    def are_near(self, sitting: Interval) -> bool:
        reach = (sitting[0] - MealSettings.sitting_gap_s, sitting[1] + MealSettings.sitting_gap_s)
        last = bisect_left(self._starts, reach[1]) - 1
        return last >= 0 and self._spells[last].until_s > reach[0]

    def around(self, courses: Sequence[Interval], meal_time: Interval | None, is_low: bool) -> list[str]:
        """Why another course could have come and gone unseen, before, between or after those that were seen."""
        reach = (courses[0][0] - MealSettings.sitting_gap_s, courses[-1][1] + MealSettings.sitting_gap_s)
        unseen_s = Counter[str]()
        for spell in self._within(reach):
            within = (max(spell.from_s, reach[0]), min(spell.until_s, reach[1]))
            in_meal_time_s = _overlap_s(within, meal_time) if meal_time else 0.0
            is_after = spell.until_s > courses[-1][1]
            if spell.condition == OFF and spell.until_s - spell.from_s > SWITCHED_OFF_S:
                counts = is_after and (is_low or in_meal_time_s >= SHORTEST_COURSE_S)
            else:
                counts = spell.condition in (OFF, CAMERA_FAULT)
                counts |= spell.condition in UNUSABLE_PICTURE and in_meal_time_s >= SHORTEST_COURSE_S
            outside_s = within[1] - within[0] - sum(_overlap_s(within, course) for course in courses)
            unseen_s[spell.condition] += round(outside_s) * counts
        causes = [why for why, time_s in unseen_s.most_common() if time_s >= SHORTEST_COURSE_S]
        is_still_faulty = self._faulty_from_s is not None and self._faulty_from_s < reach[1]
        return list(dict.fromkeys([CAMERA_FAULT] * is_still_faulty + causes))

    def _add(self, spell: Span) -> None:
        if spell.condition != WATCHING and spell.until_s > spell.from_s:
            self._spells.append(spell)
            self._starts.append(spell.from_s)

    def _within(self, interval: Interval) -> Iterator[Span]:
        first, last = (bisect_left(self._starts, each) for each in interval)
        return (spell for spell in self._spells[max(first - 1, 0) : last] if spell.until_s > interval[0])


def _overlap_s(first: Interval, second: Interval) -> float:
    return max(0.0, min(first[1], second[1]) - max(first[0], second[0]))
