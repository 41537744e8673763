"""Corrections and erasure."""

import sqlite3
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from platewatch.deploy.errors import UserError
from platewatch.deploy.outputs.amendments import Erasure
from platewatch.deploy.records.amending import Change, amend
from platewatch.deploy.records.erasing import by_age, erase
from platewatch.deploy.records.history import store_meals
from platewatch.deploy.records.journal_file import writing_to
from platewatch.deploy.records.seat_plan import Seat, note_seats
from tests.support.journals import course, report, stored_rows, traces_of, write_journal
from tests.support.running import platewatch, stored

MAIN = course("2026-03-02T12:00", 20, 0.5, 3000, subject="Zoë Quill", sitting_id="s", flags=["sudden_drop"])
PUDDING = course("2026-03-02T12:25", 10, 0.0, 1000, subject="Zoë Quill", sitting_id="s")
UNNAMED = course("2026-03-02T18:00")


@pytest.fixture
def folder(tmp_path):
    return write_journal(tmp_path, [MAIN, PUDDING, UNNAMED])


def change(folder, *courses, **fields):
    amend(folder, Change(meal_ids=[each.meal_id for each in courses], by="Sam", **{"reason": "seen"} | fields))
    return [(row["subject"], row["status"], row["eaten_percent"]) for row in stored_rows(folder)]


def test_correction_stands_beside_what_was_measured(folder):
    measured = stored(folder)
    flags = ["--percent", 20, "--by", "Sam", "--reason", "=scraped off", "--state-dir", folder]
    platewatch("meals", "amend", MAIN.meal_id[:8], *flags)
    row = report(folder, form="csv")[0]
    assert (row["status"], row["eaten_percent"], row["estimate_percent"]) == ("ok", "40", "62")
    assert row["corrections"].startswith("set to 20% eaten (Sam, 20")
    assert row["corrections"].endswith(": =scraped off)")
    assert stored(folder) == measured


def test_confirming_charts_the_cameras_figure(folder):
    assert change(folder, MAIN, PUDDING, confirm=True)[0] == ("Zoë Quill", "ok", 62)


def test_course_that_is_renamed_leaves_its_sitting_and_joins_it_again(folder):
    assert change(folder, PUDDING, subject="Bob")[:2] == [("Zoë Quill", "check", None), ("Bob", "ok", 100)]
    assert len(change(folder, PUDDING, subject="zoë  quill")) == 2


def test_void_can_be_restored(folder):
    assert change(folder, UNNAMED, void=True)[-1] == (None, "void", None)
    assert change(folder, UNNAMED, void=False)[-1] == (None, "ok", 80)


def test_entered_meal_can_be_corrected_too(folder):
    entered = amend(
        folder, Change(by="Sam", reason="in bed", subject="Bob", eaten_percent=30, started_at="2026-03-05T12:00Z")
    )
    amend(folder, Change(meal_ids=entered.meal_ids, by="Sam", reason="a slip", eaten_percent=35))
    row = stored_rows(folder)[-1]
    assert (row["source"], row["eaten_percent"], row["low_intake"], len(row["corrections"])) == ("entered", 35, True, 2)


def test_percent_no_longer_holds_if_the_meal_goes_on(folder):
    change(folder, UNNAMED, eaten_percent=10)
    later = UNNAMED.ended_at + timedelta(minutes=9)
    with writing_to(folder) as database:
        store_meals(database, [UNNAMED.model_copy(update={"last_seen_at": later, "ended_at": later})])
    assert stored_rows(folder)[-1]["status"] == "check"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"meal_ids": ["nothing"], "void": True}, "No meal has"),
        ({"meal_ids": [MAIN.meal_id]}, "Nothing is changed"),
        ({"meal_ids": [MAIN.meal_id], "eaten_percent": 120}, "eaten_percent"),
        ({"meal_ids": [MAIN.meal_id], "undo_end": True}, "ended by hand"),
        ({"meal_ids": [MAIN.meal_id], "void": True, "reason": " "}, "a reason"),
        ({"subject": "Bob", "eaten_percent": 50}, "resident, time and percent"),
        ({"subject": "Bob", "eaten_percent": 50, "started_at": "2100-01-01T12:00"}, "and now"),
    ],
)
def test_bad_correction_is_refused(folder, fields, cause):
    with pytest.raises(UserError, match=cause):
        amend(folder, Change(**{"by": "Sam", "reason": "seen"} | fields))


def test_erasing_leaves_no_trace_of_the_person(folder):
    change(folder, UNNAMED, subject="Zoë Quill")
    change(folder, PUDDING, subject="Bob", reason="Zoë Quill had left")
    with writing_to(folder) as database:
        note_seats(database, "t", [Seat("Zoë Quill", "lunch"), Seat("Bob", "supper")])
        database.execute("INSERT INTO waiting VALUES ('t', 'Zoë Quill', 0)")
        database.execute("INSERT INTO outbox VALUES ('e', 't', ?, '', 0)", (MAIN.model_dump_json(),))
    assert "erased: 2." in platewatch("meals", "erase", "--subject", "zoë quill", "--state-dir", folder).stdout
    assert traces_of("Quill", folder) == []
    assert [(row["subject"], row["eaten_percent"]) for row in stored_rows(folder)] == [("Bob", 100)]
    with writing_to(folder) as database:
        store_meals(database, [MAIN, UNNAMED, course("2026-03-01T12:00", subject="Zoë Quill")])
    assert len(stored(folder)) == 1


@pytest.mark.parametrize("version", [1, 2])
def test_earlier_journal_can_be_corrected_and_erased(tmp_path, version):
    with closing(sqlite3.connect(tmp_path / "journal.sqlite3")) as database:
        database.executescript(Path(__file__).with_name(f"journal-format-{version}-mid-meal.sql").read_text())
    finished = stored(tmp_path)[0]["meal_id"]
    amend(tmp_path, Change(meal_ids=[finished], by="Sam", reason="seen", subject="Bob", confirm=True))
    assert erase(tmp_path, Erasure.of_person("room 7")) == 1
    assert traces_of("room 7", tmp_path) == []
    assert [(row["subject"], row["status"]) for row in stored_rows(tmp_path)] == [("Bob", "ok")]


def test_retention_goes_by_age_and_spares_a_meal_without_a_date(folder):
    yesterday = datetime.now(timezone.utc) - timedelta(1)
    write_journal(folder, [course(yesterday), course("1970-01-01T00:10", flags=["clock_unset"])])
    assert erase(folder, by_age(30)) == 3
    assert traces_of("Quill", folder) == []
    assert len(stored(folder)) == 2
