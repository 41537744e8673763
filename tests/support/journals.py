"""Journals with made-up meals."""

import uuid
from contextlib import closing
from datetime import datetime, timedelta

from platewatch.deploy.outputs.messages import MealSummary
from platewatch.deploy.records.journal_file import open_journal_file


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
