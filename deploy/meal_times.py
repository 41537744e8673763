"""The times of day at which a station should see a meal."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo

_TIME = r"(\d{1,2})(?:[:.h](\d\d))?"
_ENTRY = re.compile(rf"(.+?)[\s=:]+{_TIME}\s*(?:-|\u2013|to)\s*{_TIME}")
MAX_LENGTH = 1000
MAX_HOURS = 10  # of one that runs from the daytime past midnight; 11:30-1:30 is a slip
EARLY_OR_LATE_S = 30 * 60  # a tray that comes so near to a meal's time is of that meal


@dataclass(frozen=True)
class MealTime:
    name: str
    start: time
    end: time  # on the next day, if it is the earlier

    def on(self, day: date, zone: tzinfo | None) -> tuple[float, float]:
        """From and until, in seconds since 1970. No zone is the system's."""
        last_day = day + timedelta(days=self.end <= self.start)
        start = datetime.combine(day, self.start, zone)
        end = datetime.combine(last_day, self.end, zone)
        return start.timestamp(), end.timestamp()


def parse_meal_times(text: str) -> tuple[MealTime, ...]:
    meals = []
    try:
        for part in filter(None, map(str.strip, re.split("[,;\n]", text))):
            entry = _ENTRY.fullmatch(part) if len(text) < MAX_LENGTH else None
            if entry is None:
                raise ValueError
            numbers = [int(number or 0) for number in entry.groups()[1:]]
            end = time() if numbers[2:] == [24, 0] else time(numbers[2], numbers[3])
            meals.append(MealTime(entry[1], time(numbers[0], numbers[1]), end))
    except ValueError:
        raise ValueError("write them on the 24-hour clock, like this: lunch 11:30-13:30, supper 17:00-19:00") from None
    for meal in meals:
        if meal.end <= meal.start and meal.start.hour < 18 and meal.end.hour + 24 - meal.start.hour > MAX_HOURS:
            raise ValueError(f"{meal.name} ends before it starts; use the 24-hour clock")
    return tuple(sorted(meals, key=lambda meal: meal.start))
