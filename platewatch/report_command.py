"""The meal records, for a spreadsheet, a program or a printer."""

import gc
import sys
import time
from datetime import datetime
from enum import Enum
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

from typer import Option

from platewatch.deploy.errors import UserError
from platewatch.deploy.files import default_state_folder
from platewatch.deploy.meal_times import MealTime, parse_meal_times
from platewatch.deploy.records.intake import LOW_INTAKE_PERCENT

DAY = ["%Y-%m-%d"]
EARLIEST_YEAR = 2020


class Format(str, Enum):
    CSV = "csv"
    JSON = "json"
    HTML = "html"


def report(
    state_dir: Annotated[
        list[Path] | None,
        Option(help="A station's state folder. May be given more than once.", show_default="as for run"),
    ] = None,
    output: Annotated[Format, Option("--format", case_sensitive=False)] = Format.CSV,
    first_day: Annotated[datetime | None, Option("--from", formats=DAY, help="The first day.")] = None,
    last_day: Annotated[datetime | None, Option("--to", formats=DAY, help="The last day.")] = None,
    station: Annotated[list[str] | None, Option(help="Only this one. May be given more than once.")] = None,
    meal_times: Annotated[str | None, Option(help="Such as 'lunch 11:30-13:30, supper 17:00-19:00'.")] = None,
    timezone: Annotated[str | None, Option(help="Such as Europe/London.", show_default="the system's")] = None,
    low: Annotated[int, Option(min=0, max=100, help="This percent eaten, or less, is marked.")] = LOW_INTAKE_PERCENT,
    config: Annotated[Path | None, Option(envvar="PLATEWATCH_CONFIG", help="The stations' TOML file.")] = None,
) -> None:
    """Write one row for each sitting to standard output."""
    from platewatch.deploy.records.reading import read_records
    from platewatch.deploy.records.report_formats import WRITERS
    from platewatch.deploy.records.sittings import Scope, report_rows

    gc.disable()  # a year of meals is a million small objects, none of them in a cycle
    folder, times = _from_settings(config, meal_times)
    first, last = (moment.date() if moment else None for moment in (first_day, last_day))
    if first and (first.year < EARLIEST_YEAR or (last and last < first)):
        raise UserError(f"--from {first} must be after {EARLIEST_YEAR - 1}, and not after --to.")
    scope = Scope(time.time(), _zone(timezone), first, last, station or (), times, low)
    records = read_records(state_dir or [folder])
    if station:
        known = {course["station"] for course in records.courses.values()} | {*records.uptime, *filter(None, times)}
        if unknown := set(station) - known:
            raise UserError(f"There is no station {min(unknown)!r}. These have records: {', '.join(sorted(known))}.")
    sys.stdout.buffer.write(WRITERS[output.value](report_rows(records, scope), low))
    sys.stdout.flush()
    if records.damaged:
        raise UserError(f"The report lacks meals from the damaged {records.damaged[0]}. See docs/journal.md.")


def _from_settings(config: Path | None, flag: str | None) -> tuple[Path, dict[str | None, tuple[MealTime, ...]]]:
    from platewatch.deploy.station.settings import load_settings

    settings = load_settings({"meal_times": flag}, config)
    written = {each.station: flag or each.meal_times for each in settings.of_each_station()}
    written[None] = settings.meal_times
    times = {name: parse_meal_times(text) for name, text in written.items() if text}
    return settings.state_dir or default_state_folder(), times


def _zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError):
        raise UserError(f"--timezone {name} is not known. Write it like Europe/London.") from None
