"""Days as people type them into a spreadsheet's column."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time

from platewatch.deploy.errors import UserError
from platewatch.deploy.media.names import name_key
from platewatch.deploy.media.spreadsheets import Row

WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
NUMBERS = re.compile(r"(\d{1,4})([-./])\s?(\d{1,2})\2\s?(\d{1,4})(?:[ t]00?:00(?::00)?)?")
CLOCK = re.compile(
    r"(?:^|[ t])(?P<hour>\d\d?)[:h](?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)? ?"
    r"(?:(?P<half>[ap])\.?m\.?|(?P<zone>z|[+-]\d\d:?\d\d))?$"
)
YEAR_FIRST, DAY_FIRST, MONTH_FIRST = (0, 1, 2), (2, 1, 0), (2, 0, 1)  # the places of the year, month and day


@dataclass(frozen=True)
class Days:
    """One date, one day of every week, or every day."""

    day: date | None = None
    weekday: int | None = None

    def __contains__(self, day: date) -> bool:
        return self.day in (None, day) and self.weekday in (None, day.weekday())


def read_days(rows: Sequence[Row], column: str) -> list[Days]:
    """Whether 5/1/2027 is in January or May is settled by the column as a whole, or refused."""
    by_order = [[_days(row[column], order) for row in rows] for order in (DAY_FIRST, MONTH_FIRST)]
    whole = [[days for days in read if days] for read in by_order if all(read)]
    if whole and whole[0] == whole[-1]:
        return whole[0]
    pairs = list(zip(rows, *by_order, strict=True))
    if whole:
        row = next(row for row, first, second in pairs if first != second)
        raise UserError(f"{row.place} has the date {row[column]!r}, which could be either of two. Write YYYY-MM-DD.")
    row = min(pairs, key=lambda read: bool(read[1]) + bool(read[2]))[0]
    raise UserError(f"{row.place} has {row[column]!r} for `{column}`. Write YYYY-MM-DD, or a weekday in English.")


def read_moments(rows: Sequence[Row], date_column: str, time_column: str) -> list[tuple[date | None, time | None]]:
    """The date and the time of day may stand in a column each, or together in either."""
    dated, clocks = [], []
    for row in rows:
        text = name_key(f"{row[date_column]} {row[time_column]}")
        clocks.append(_clock(row, found) if (found := CLOCK.search(text)) else None)
        dated.append(replace(row, cells={time_column: (text[: found.start()] if found else text).strip(" ,")}))
    days = read_days(dated, time_column)
    if weekday := next((row for row, each in zip(rows, days, strict=True) if each.weekday is not None), None):
        raise UserError(f"{weekday.place} has only a weekday. Write YYYY-MM-DD.")
    return [(each.day, clock) for each, clock in zip(days, clocks, strict=True)]


def _clock(row: Row, found: re.Match[str]) -> time:
    hour, minute, second = (int(part or 0) for part in found.group("hour", "minute", "second"))
    try:
        zone = datetime.strptime(found["zone"].upper(), "%z").tzinfo if found["zone"] else None
        return time(hour % 12 + 12 * (found["half"] == "p") if found["half"] else hour, minute, second, tzinfo=zone)
    except ValueError:
        raise UserError(f"{row.place} has the time {found[0].strip()!r}. Write it like 12:30.") from None


def _days(text: str, order: tuple[int, int, int]) -> Days | None:
    text = name_key(text)
    if not text:
        return Days()
    for weekday, name in enumerate(WEEKDAYS):
        if len(text) >= 3 and name.startswith(text.rstrip(".") or "?"):
            return Days(weekday=weekday)
    if written := NUMBERS.fullmatch(text):
        order = YEAR_FIRST if len(written[1]) == 4 else DAY_FIRST if written[2] == "." else order
        year, month, day = (int(written.group(1, 3, 4)[place]) for place in order)
        with suppress(ValueError):
            return Days(date(year + 2000 * (year < 100), month, day))
    return None
