"""A report's rows as CSV, JSON or a printable page."""

import csv
import io
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from operator import itemgetter

from pydantic_core import to_json

from platewatch.deploy.records.sittings import NOTHING_KNOWN, Row

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_json(rows: Sequence[Row], _low_percent: int) -> bytes:
    return to_json(rows) + b"\n"


@cache
def _as_text(text: str | None) -> str | None:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text and text.lstrip().startswith(FORMULA_STARTS) else text


def as_csv(rows: Sequence[Row], _low_percent: int) -> bytes:
    columns = [name for name in NOTHING_KNOWN if name != "groups"]
    groups = sorted({name for row in rows for name in row["groups"]})
    cells_of = itemgetter(*columns)
    text = io.StringIO()
    free_text = [columns.index(name) for name in ("station", "meal", "subject")]
    eaten, low = columns.index("eaten_percent"), columns.index("low_intake")
    writer = csv.writer(text)
    writer.writerow([*columns, *(f"eaten_percent_{name}" for name in groups)])
    for row in rows:
        cells = [*cells_of(row), *map((row["groups"] if row["status"] == "ok" else {}).get, groups)]
        for index in free_text:
            cells[index] = _as_text(cells[index])
        if row["status"] != "ok":
            cells[eaten] = row["status"]
        cells[low] = "low" if cells[low] else None
        writer.writerow(cells)
    return text.getvalue().encode()


def as_html(rows: Sequence[Row], low_percent: int) -> bytes:
    from jinja2 import Environment, PackageLoader  # noqa: PLC0415  (slow to import)

    pages = Environment(
        loader=PackageLoader("platewatch.deploy.records", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    cells_of = itemgetter(
        *"station meal subject start duration_min status estimate_percent band low_intake reason source groups".split(),
        *"eaten_low_percent eaten_high_percent notes".split(),
    )
    days = [(day, map(cells_of, list(of_day))) for day, of_day in groupby(rows, itemgetter("date"))]
    return pages.get_template("report.html").render(days=days, low_percent=low_percent, by_group=_by_group).encode()


def _by_group(groups: dict[str, int]) -> str:
    return ", ".join([f"{name} {percent}%" for name, percent in groups.items()])


WRITERS = {"csv": as_csv, "json": as_json, "html": as_html}
