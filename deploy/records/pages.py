"""Reports as HTML. The dashboard serves the same pages, with links."""

from collections.abc import Sequence
from datetime import date, timedelta
from functools import cache
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader

from platewatch.deploy.records import residents
from platewatch.deploy.records.residents import WEEK_DAYS, Day, Resident
from platewatch.deploy.records.rows import Row

CELLS = "station meal subject start duration_min status eaten_percent band low_intake source corrections".split()


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    loader = PackageLoader("platewatch.deploy", ".")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.globals.update(
        rules=residents,
        by_day=_by_day,
        by_date=lambda waste: [(day, list(own)) for day, own in groupby(waste, attrgetter("date"))],
        in_detail=in_detail,
        week_to=_week_to,
        weeks_of=_weeks_of,
        days_in=_days_in,
        meals_in=_meals_in,
        link_to_correct=link_to_correct,
        timedelta=timedelta,
    )
    environment.filters["day"] = lambda day, form="%a %d %b %Y": date.fromisoformat(str(day)).strftime(form)
    return environment


def _by_day(rows: Sequence[Row]) -> list[tuple[str, list[tuple[Any, ...]]]]:
    """As tuples, which Jinja unpacks several times as fast as it looks keys up."""
    cells_of = itemgetter(*CELLS)
    return [(day, [(row, *cells_of(row)) for row in own]) for day, own in groupby(rows, itemgetter("date"))]


def in_detail(row: Row) -> str:
    """What was eaten of each food, or why there is no figure."""
    least, most = row["eaten_low_percent"], row["eaten_high_percent"]
    if row["status"] == "ok":
        foods = ", ".join([f"{name} {percent}%" for name, percent in (row["items"] or row["groups"]).items()])
        is_changed = row["estimate_percent"] not in (None, row["eaten_percent"])
        parts = [f"the camera made it {row['estimate_percent']}%" * is_changed, foods, row["notes"]]
    else:
        bounds = "" if least is None or least == most else f", between {least} and {most}%"
        estimate = "" if row["estimate_percent"] is None else f"the camera makes it {row['estimate_percent']}%{bounds}"
        parts = [row["reason"], row["notes"], estimate]
    return "; ".join(filter(None, parts))


def _week_to(last_day: date, weeks: int = 1) -> list[date]:
    return [last_day - timedelta(days) for days in reversed(range(weeks * WEEK_DAYS))]


def _weeks_of(resident: Resident, last_day: date) -> list[date]:
    """The last day of each week that has a row, counted back from `last_day`."""
    return sorted({last_day - timedelta(weeks=(last_day - day.date).days // WEEK_DAYS) for day in resident.days})


def _days_in(resident: Resident, dates: Sequence[date]) -> list[Day]:
    known = {day.date: day for day in resident.days}
    return [known.get(each) or Day(each, None, None, None, []) for each in dates]


def _meals_in(days: Sequence[Day]) -> list[str | None]:
    """In the order of the day, which may run past midnight."""
    times = {row["meal"]: (row["start"][:10] > row["date"], row["start"][11:]) for day in days for row in day.meals}
    return sorted(times, key=lambda meal: (meal is None, times[meal]))


def link_to_correct(row: Row) -> str:
    if row["meal_ids"]:
        return "correct?" + urlencode({"day": row["date"], "table": row["station"], "meal": row["meal_ids"][0]})
    return "enter?" + urlencode({"table": row["station"], "resident": row["subject"] or "", "at": row["start"][:16]})
