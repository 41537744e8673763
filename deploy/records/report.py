"""A report: rows, as a table, by resident or by dish; for a spreadsheet, a program or a printer."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from datetime import date
from functools import cache
from operator import itemgetter
from typing import Any

from pydantic_core import to_json

from platewatch.deploy.choices import ReportBy, ReportFormat
from platewatch.deploy.media.names import name_key
from platewatch.deploy.records.fhir import bundle_of
from platewatch.deploy.records.reading import Records
from platewatch.deploy.records.residents import Resident, residents_of
from platewatch.deploy.records.rows import NOTHING_KNOWN, Row, Scope, report_rows
from platewatch.deploy.records.waste import Waste, waste_of

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
TEMPLATES = {ReportBy.DAY: "meals", ReportBy.SUBJECT: "residents", ReportBy.DISH: "kitchen"}


@dataclass(frozen=True)
class Report:
    rows: list[Row]
    first_day: date
    last_day: date
    low_percent: int
    damage: Sequence[str] = ()
    subject: str | None = None

    @classmethod
    def of(cls, records: Records, scope: Scope, subject: str | None = None) -> "Report":
        rows = report_rows(records, scope)
        days = [date.fromisoformat(row["date"]) for row in rows[:1] + rows[-1:]] or [scope.today]
        if subject:
            rows = [row for row in rows if row["subject"] and name_key(row["subject"]) == name_key(subject)]
        last_day = min(scope.last_day, max(scope.today, days[-1])) if scope.last_day else days[-1]
        first_day = scope.first_day or min(days[0], last_day)
        return cls(rows, first_day, max(first_day, last_day), scope.low_percent, records.damage, subject)

    @property
    def residents(self) -> list[Resident]:
        return residents_of(self.rows, self.last_day)

    @property
    def waste(self) -> list[Waste]:
        return waste_of(self.rows)

    def written(self, form: ReportFormat, by: ReportBy = ReportBy.DAY) -> bytes:
        if form is ReportFormat.HTML:
            from platewatch.deploy.records.pages import render  # noqa: PLC0415  (slow to import)

            template = TEMPLATES[ReportBy.SUBJECT if self.subject and by is ReportBy.DAY else by]
            return render(f"records/templates/{template}.html", report=self).encode()
        if form is ReportFormat.FHIR:
            return to_json(bundle_of(self.rows)) + b"\n"
        if form is ReportFormat.JSON:
            return (
                to_json(self.rows if by is ReportBy.DAY else self.waste if by is ReportBy.DISH else self.residents)
                + b"\n"
            )
        if by is ReportBy.DISH:
            return _as_csv([each.name for each in fields(Waste)], map(astuple, self.waste))
        return _days_as_csv(self.residents) if by is ReportBy.SUBJECT else _rows_as_csv(self.rows)


@cache
def _as_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text


def _as_csv(header: Sequence[str], lines: Iterable[Sequence[Any]], free_text: Sequence[str] = ("dish",)) -> bytes:
    text, places = io.StringIO(), [place for place, name in enumerate(header) if name in free_text]
    writer = csv.writer(text)
    writer.writerow(header)
    for line in map(list, lines):
        for place in places:
            line[place] = line[place] and _as_text(line[place])
        writer.writerow(line)
    # Without the mark, Excel takes accented names for another encoding.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")


def _rows_as_csv(rows: Sequence[Row]) -> bytes:
    columns = [name for name in NOTHING_KNOWN if name not in ("groups", "items")]
    groups, cells_of = sorted({name for row in rows for name in row["groups"]}), itemgetter(*columns)

    def line(row: Row) -> list[Any]:
        is_ok = row["status"] == "ok"
        in_words = {
            "eaten_percent": row["eaten_percent"] if is_ok else row["status"],
            "low_intake": "low" if row["low_intake"] else None,
            "missed": "missed" if row["missed"] else None,
            "meal_ids": " ".join(row["meal_ids"]),
            "corrections": "; ".join(["{change} ({by}, {at}: {reason})".format(**each) for each in row["corrections"]]),
        }
        return [*cells_of(row | in_words), *map((row["groups"] if is_ok else {}).get, groups)]

    header = [*columns, *(f"eaten_percent_{name}" for name in groups)]
    return _as_csv(header, map(line, rows), ("station", "meal", "subject", "reason", "notes", "source", "meal_ids"))


def _days_as_csv(residents: Sequence[Resident]) -> bytes:
    header = (
        "subject date eaten_percent meals_ok meals_low meals_to_check meals_missed eaten_kcal eaten_protein_g concerns"
    )
    lines = (
        [
            resident.subject,
            day.date,
            day.eaten_percent,
            sum(row["status"] == "ok" for row in day.meals),
            sum(bool(row["low_intake"]) for row in day.meals),
            sum(row["status"] == "check" for row in day.meals),
            sum(bool(row["missed"]) for row in day.meals),
            day.eaten_kcal,
            day.eaten_protein_g,
            "; ".join(resident.concerns),
        ]
        for resident in residents
        for day in resident.days
    )
    return _as_csv(header.split(), lines, ("subject",))
