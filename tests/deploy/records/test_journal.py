import resource
import signal
import sqlite3
import time
from contextlib import closing, contextmanager
from datetime import datetime, timezone
from functools import cache
from pathlib import Path

import pytest
from pytest import approx

from platewatch.deploy.clock import Clock, steady_s
from platewatch.deploy.errors import UserError
from platewatch.deploy.meal.record import EndReason
from platewatch.deploy.outputs.stamping import Stamper
from platewatch.deploy.records.journal import Journal
from tests.support.player import eating
from tests.support.running import stored


@cache
def meal_events():
    player = eating(0.8, start_s=steady_s())
    player.tracker.stop(EndReason.RECORDING_ENDED)
    return player.all_events


def journal_in(folder, clock=None, station="t"):
    return closing(Journal(folder, Stamper(station, "live", clock or Clock(is_live=True)), keeps_outbox=True))


@contextmanager
def disk_full():
    """No file may grow or be written, which SQLite meets as it would a full disk."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_acknowledgement_clears_the_outbox_but_not_the_meal(tmp_path):
    with journal_in(tmp_path) as journal:
        for event in meal_events():
            journal.add_event(event)
        first = journal.next_owed()
        assert journal.next_owed() == first
        journal.acknowledge(first.id)
    with journal_in(tmp_path) as journal, journal_in(tmp_path, station="other") as other:
        assert (first.type.value, journal.next_owed().type.value) == ("meal_started", "meal_ended")
        assert journal.previous_meal().progress == meal_events()[-1].meal.progress
        assert (other.next_owed(), other.previous_meal()) == (None, None)
    assert (tmp_path / "journal.sqlite3").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("from_the_start", [False, True])
def test_full_disk_is_reported_and_nothing_is_lost(tmp_path, caplog, cleanup, from_the_start):
    journal = None if from_the_start else cleanup.enter_context(journal_in(tmp_path))
    with disk_full():
        journal = journal or cleanup.enter_context(journal_in(tmp_path))
        for event in meal_events():
            journal.add_event(event)
        sent = journal.next_owed()
        journal.acknowledge(sent.id)
        had_fault, owed = journal.has_fault, journal.next_owed()
    journal.save_progress(None)
    assert (had_fault, journal.has_fault) == (True, False)
    assert "Readings go on" in caplog.text
    assert (len(stored(tmp_path)), [event["id"] for event in stored(tmp_path, "outbox")]) == (1, [owed.id])


@pytest.mark.parametrize(
    "damage", [lambda b: b"not a database" * 99, lambda b: b[:4096] + b"\xa5" * (len(b) - 4096), lambda b: b[:6000]]
)
def test_damaged_journal_is_left_alone_and_meals_go_to_a_new_file(tmp_path, caplog, damage):
    with journal_in(tmp_path) as journal:
        journal.add_event(meal_events()[0])
    path = tmp_path / "journal.sqlite3"
    path.write_bytes(damaged := damage(path.read_bytes()))
    with journal_in(tmp_path) as journal:
        journal.add_event(meal_events()[1])
    assert (path.read_bytes(), len(stored(tmp_path, name="journal-2.sqlite3"))) == (damaged, 1)
    assert "is damaged" in caplog.text


def test_one_damaged_event_does_not_hold_up_the_rest(tmp_path):
    with journal_in(tmp_path) as journal:
        for event in meal_events():
            journal.add_event(event)
    with closing(sqlite3.connect(tmp_path / "journal.sqlite3")) as database, database:
        database.execute("UPDATE outbox SET message = '{' WHERE rowid = 1")
    with journal_in(tmp_path) as journal:
        assert journal.next_owed().type.value == "meal_ended"


def test_journal_of_a_later_release_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.sqlite3")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="Upgrade platewatch"):
        journal_in(tmp_path)


def test_journal_of_format_1_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.sqlite3")) as database:
        database.executescript(Path(__file__).with_name("journal-format-1.sql").read_text())
    with journal_in(tmp_path) as journal:
        meal, owed = journal.previous_meal(), journal.next_owed()
    assert (meal.record.remaining, meal.record.subject, owed.meal_id) == (
        0.918,
        "room 7",
        meal.record.meal_id,
    )
    assert set(meal.record.foods) == {"rice", "protein", "vegetables"}


@pytest.mark.parametrize("restarts", [False, True])
def test_dates_from_1970_are_corrected_once_the_clock_is_set(tmp_path, monkeypatch, restarts):
    true_offset_s = time.time() - steady_s()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", steady_s)
        clock = Clock(is_live=True)
    with journal_in(tmp_path, clock) as journal:
        for event in meal_events():
            journal.add_event(event)
        [before] = stored(tmp_path)
        if not restarts:
            assert clock.follow_wall_clock()
            journal.correct_dates()
    with journal_in(tmp_path):
        records = stored(tmp_path) + stored(tmp_path, "outbox")
    assert (before["started_at"][:4], "clock_unset" in before["flags"]) == ("1970", True)
    started_s = meal_events()[0].meal.record.started_s + true_offset_s
    assert [_seconds(record["started_at"]) for record in records] == approx([started_s] * 3, abs=0.1)
    assert _duration_s(records[0]) == approx(_duration_s(before), abs=0.002)
    assert not any("clock_unset" in record["flags"] for record in records)


def test_clock_that_falls_back_to_1970_is_not_followed(monkeypatch):
    clock = Clock(is_live=True)
    monkeypatch.setattr(time, "time", steady_s)
    assert (clock.follow_wall_clock(), clock.is_set) == (False, True)


def _seconds(text):
    return datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%fZ").replace(tzinfo=timezone.utc).timestamp()


def _duration_s(record):
    return _seconds(record["ended_at"]) - _seconds(record["started_at"])
