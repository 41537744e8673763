"""The meal records, for a spreadsheet, a program or a printer."""

import gc
import sys
import time
from datetime import datetime
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

from typer import Option

from platewatch.deploy.choices import ReportBy, ReportFormat
from platewatch.deploy.errors import UserError
from platewatch.deploy.files import default_state_folder
from platewatch.deploy.records.intake import LOW_INTAKE_PERCENT
from platewatch.deploy.station.command_line import ConfigOption, MealTimesOption

DAY = ["%Y-%m-%d"]
YEARS = range(2020, 10_000)


def report(
    state_dir: Annotated[
        list[Path] | None,
        Option(help="A station's state folder. May be given more than once.", show_default="as for run"),
    ] = None,
    output: Annotated[ReportFormat, Option("--format", case_sensitive=False)] = ReportFormat.CSV,
    by: Annotated[ReportBy, Option(case_sensitive=False, help="`subject`: by resident. `dish`: waste.")] = ReportBy.DAY,
    subject: Annotated[str | None, Option("--subject", "--resident", help="Only this person's meals.")] = None,
    first_day: Annotated[datetime | None, Option("--from", formats=DAY, help="The first day.")] = None,
    last_day: Annotated[datetime | None, Option("--to", formats=DAY, help="The last day.")] = None,
    station: Annotated[list[str] | None, Option(help="Only this one. May be given more than once.")] = None,
    meal_times: MealTimesOption = None,
    seat_plan: Annotated[
        Path | None, Option(help="Take this plan for the whole period.", show_default="each as it was in force")
    ] = None,
    timezone: Annotated[str | None, Option(help="Such as Europe/London.", show_default="the system's")] = None,
    low: Annotated[int, Option(min=0, max=100, help="This percent eaten, or less, is marked.")] = LOW_INTAKE_PERCENT,
    config: ConfigOption = None,
) -> None:
    """Write one row for each sitting to standard output."""
    from platewatch.deploy.records.reading import read_records
    from platewatch.deploy.records.report import Report
    from platewatch.deploy.records.rows import Scope
    from platewatch.deploy.records.seat_plan import Seating
    from platewatch.deploy.station.settings import load_settings

    gc.disable()  # a year of meals is a million small objects, none of them in a cycle
    settings = load_settings({"meal_times": meal_times}, config)
    times = settings.meal_times_by_station()
    times = dict.fromkeys(times, times[None]) if meal_times else times
    first, last = (moment.date() if moment else None for moment in (first_day, last_day))
    if any(day and day.year not in YEARS for day in (first, last)) or (first and last and last < first):
        raise UserError(f"--from and --to must be after {YEARS[0] - 1}, and --from not after --to.")
    scope = Scope(time.time(), _zone(timezone), first, last, station or (), times, low)
    records = read_records(state_dir or [settings.state_dir or default_state_folder()], scope.period, scope.stations)
    known = records.stations | set(filter(None, times))
    if unknown := set(station or ()) - known:
        raise UserError(f"There is no station {min(unknown)!r}. These have records: {', '.join(sorted(known))}.")
    if seat_plan:
        records.seating = Seating.throughout(seat_plan, known)
    made = Report.of(records, scope, subject)
    if subject is not None and not (subject and (made.rows or first or last)):
        raise UserError("No meal has that name. `platewatch report --by subject` lists the names.")
    sys.stdout.buffer.write(made.written(output, by))
    sys.stdout.flush()
    if records.damage:
        raise UserError(f"The report is not complete. {' '.join(records.damage)} See docs/journal.md.")


def _zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError):
        raise UserError(f"--timezone {name} is not known. Write it like Europe/London.") from None
