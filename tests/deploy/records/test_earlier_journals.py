"""Journals that earlier releases wrote. Each holds a finished meal, and one in progress whose start is still owed."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from pytest import approx

from platewatch.deploy.clock import Clock
from platewatch.deploy.outputs.stamping import Stamper
from platewatch.deploy.records.journal import Journal
from tests.support.journals import stored_rows
from tests.support.player import Player
from tests.support.running import stored
from tests.support.scenes import scene, served, true_remaining


@pytest.fixture(params=[1, 2], ids="format {}".format)
def folder(request, tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.sqlite3")) as database:
        database.executescript(Path(__file__).with_name(f"journal-format-{request.param}-mid-meal.sql").read_text())
    return tmp_path


def opened(folder):
    return closing(Journal(folder, Stamper("t", "live", Clock(is_live=True)), keeps_outbox=True))


def rows(folder):
    """The latest first."""
    return stored_rows(folder)[::-1]


def restarted(folder, gap_s, *scenes):
    with opened(folder) as journal:
        previous = journal.previous_meal()
        player = Player(previous=previous, start_s=previous.record.last_seen_s + gap_s)
        for shown in scenes:
            player.show(shown, 12)
        for event in player.all_events:
            journal.add_event(event)
        if player.tracker.current:
            journal.save_progress(player.tracker.current.saved())
    return player


def test_opening_changes_the_format_and_no_record(folder):
    meals, owed, reported = stored(folder), stored(folder, "outbox"), rows(folder)
    with opened(folder) as journal:
        assert not journal.has_fault
    with closing(sqlite3.connect(folder / "journal.sqlite3")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (4,)
    assert stored(folder) == meals
    assert stored(folder, "outbox") == owed
    assert rows(folder) == reported


def test_owed_event_goes_out_as_it_was_stored(folder):
    [owed] = stored(folder, "outbox")
    with opened(folder) as journal:
        assert json.loads(journal.next_owed().model_dump_json()) == owed


def test_any_flag_makes_a_record_without_bounds_one_to_check(folder):
    finished = rows(folder)[-1]
    assert finished["status"] == "check"
    assert finished["reason"] == "more food was added"
    assert finished["eaten_low_percent"] is None


def test_meal_in_progress_goes_on_with_its_plate(folder):
    before = stored(folder)[-1]
    restarted(folder, 20, served(0.6), served(0.45))
    _, after = stored(folder)
    assert after["meal_id"] == before["meal_id"]
    assert after["subject"] == "room 7"
    assert after["ended_at"] is None
    assert after["schema"] == 2
    assert after["remaining_low"] <= true_remaining(0.45) <= after["remaining_high"]
    assert after["remaining"] == approx(true_remaining(0.45), abs=0.05)


@pytest.mark.parametrize(
    ("gap_s", "shown"), [(600, lambda: served(0.6)), (20, served), (20, scene)], ids=["long gap", "other", "no plate"]
)
def test_meal_in_progress_otherwise_ends_as_interrupted(folder, gap_s, shown):
    before = stored(folder)[1]
    restarted(folder, gap_s, shown())
    after = stored(folder)[1]
    assert after["end_reason"] == "interrupted"
    assert after["remaining"] == before["remaining"]
    assert [row["status"] for row in rows(folder) if row["subject"] == "room 7"] == ["check"]
