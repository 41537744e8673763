"""Journals with made-up meals."""

import csv
import json
import time
import uuid
from contextlib import closing
from datetime import datetime, timedelta, timezone

from platewatch.deploy.meal_times import parse_meal_times
from platewatch.deploy.outputs.messages import MealSummary
from platewatch.deploy.records.courses import COURSE
from platewatch.deploy.records.journal_file import open_journal_file
from platewatch.deploy.records.reading import Records, read_records
from platewatch.deploy.records.rows import Scope, report_rows
from platewatch.deploy.records.uptime import Span
from tests.support.running import platewatch


def course(start, minutes=20, remaining=0.2, served=1000, **changes):
    start = datetime.fromisoformat(f"{start}+00:00") if isinstance(start, str) else start
    end = start + timedelta(minutes=minutes)
    fields = {
        "station": "t",
        "source": "live",
        "meal_id": str(uuid.uuid4()),
        "sitting_id": str(uuid.uuid4()),
        "subject": None,
        "started_at": start,
        "last_seen_at": end,
        "ended_at": end,
        "end_reason": "plate_gone",
        "served": served,
        "remaining": remaining,
        "remaining_low": max(0.0, remaining - 0.03),
        "remaining_high": min(1.0, remaining + 0.03),
        "remaining_before_drop": None,
        "foods": {"rice": {"remaining": remaining, "area_px": round(remaining * served), "served_px": served}},
        "flags": [],
    }
    return MealSummary(**fields | changes)


def write_journal(folder, courses, uptime=()):
    with closing(open_journal_file(folder)) as database, database:
        rows = ((c.meal_id, c.station, c.source, c.model_dump_json()) for c in courses)
        database.executemany("INSERT INTO meals VALUES (?, ?, ?, ?, '{}', '', 0)", rows)
        database.executemany("INSERT INTO uptime VALUES (?, ?, ?, ?)", uptime)
    return folder


def rows_of(*courses, uptime=(), meal_times="", now="2026-03-03T00:00", seats=()):
    """The report of the station `t`, in UTC, with no file."""
    stored = [COURSE.validate_json(each.model_dump_json()) for each in courses]
    records = Records(courses={each["meal_id"]: each for each in stored})
    records.uptime["t"] = [Span(seconds(start), seconds(end), condition) for start, end, condition in uptime]
    records.seating.add("t", 0, list(seats))
    return report_rows(records, Scope(seconds(now), timezone.utc, meal_times={None: parse_meal_times(meal_times)}))


def seconds(moment):
    """A time alone is on 2 March 2026."""
    return datetime.fromisoformat(f"{moment}+00:00" if "T" in moment else f"2026-03-02T{moment}+00:00").timestamp()


def report(folder, *flags, form="json", zone="UTC"):
    text = platewatch("report", "--state-dir", folder, "--format", form, "--timezone", zone, *flags).stdout
    return {"csv": lambda t: list(csv.DictReader(t.splitlines())), "html": str}.get(form, json.loads)(text)


def stored_rows(folder, meal_times=""):
    scope = Scope(time.time(), timezone.utc, meal_times={None: parse_meal_times(meal_times)})
    return report_rows(read_records([folder]), scope)


def traces_of(text, folder):
    return [path.name for path in folder.glob("journal*") if text.encode() in path.read_bytes()]
