import sqlite3
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from platewatch.deploy.meal.record import State
from platewatch.deploy.meal_times import parse_meal_times
from platewatch.deploy.outputs.messages import Reading
from platewatch.deploy.records.journal_file import open_journal_file
from platewatch.deploy.records.uptime import Uptime
from tests.support.journals import course, report, rows_of, write_journal
from tests.support.running import platewatch, refusal


def at(text):
    return datetime.fromisoformat(f"2026-{text}+00:00").timestamp()


def test_courses_are_weighted_by_what_was_served(tmp_path):
    main = course("2026-03-02T12:00", 20, 0.5, 3000, sitting_id="s", subject="room 7")
    pudding = course("2026-03-02T12:30", 10, 0.0, 1000, sitting_id="s")
    (row,) = report(write_journal(tmp_path, [pudding, main]))
    wanted = {
        "subject": "room 7",
        "eaten_percent": 62,
        "band": "51-75%",
        "low_intake": True,
        "duration_min": 40,
        "courses": 2,
    }
    assert {key: row[key] for key in wanted} == wanted


def test_two_people_never_share_a_row(tmp_path):
    courses = [
        course(f"2026-03-02T12:{minute}", 5, remaining, sitting_id="s", subject=subject)
        for minute, remaining, subject in ((10, 0.9, "room 7"), (20, 0.9, None), (30, 0.0, "room 8"))
    ]
    rows = report(write_journal(tmp_path, courses))
    assert [(row["subject"], row["eaten_percent"]) for row in rows] == [("room 7", 10), ("room 8", 100)]


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(1, 10**6)), min_size=1, max_size=4))
def test_a_sitting_lies_between_its_courses_and_in_its_band(courses):
    (row,) = rows_of(*(course("2026-03-02T12:00", 5, left, served, sitting_id="s") for left, served in courses))
    eaten, (low, high) = [100 * (1 - left) for left, _ in courses], map(int, row["band"][:-1].split("-"))
    assert min(eaten) - 0.51 <= row["eaten_percent"] <= max(eaten) + 0.51
    assert low <= row["eaten_percent"] <= high


def test_flagged_and_replayed_meals_and_users_text(tmp_path):
    odd = {"subject": "=1+1<b>", "flags": ["sudden_drop"], "source": "replay"}
    write_journal(tmp_path, [course("2026-03-02T12:00", **odd), course("2026-03-02T18:00", ended_at=None)])
    flagged, open_meal = report(tmp_path, form="csv")
    assert (flagged["eaten_percent"], flagged["eaten_percent_rice"], flagged["band"]) == ("check", "", "")
    assert (flagged["subject"], flagged["source"], flagged["reason"]) == (
        "'=1+1<b>",
        "replay",
        "much of the food went at once",
    )
    assert open_meal["reason"] == "the meal has not ended"
    page = report(tmp_path, form="html")
    assert "=1+1&lt;b&gt;" in page and "<mark>replay</mark>" in page and "<b>80%" not in page


def test_a_meal_never_seen_is_unknown_and_says_why(tmp_path):
    uptime = [
        ("t", at("03-02T06:00"), at("03-03T11:00"), "watching"),
        ("t", at("03-03T11:00"), at("03-03T12:30"), "camera_fault"),
        ("t", at("03-05T06:00"), at("03-05T22:00"), "watching"),
    ]
    write_journal(tmp_path, [course("2026-03-02T12:10"), course("2026-03-05T12:10", source="replay")], uptime)
    (tmp_path / "site.toml").write_text('[stations.t]\nmeal_times = "lunch 12:00-14:00"')
    rows = [
        row
        for row in report(tmp_path, "--config", tmp_path / "site.toml", "--to", "2026-03-05")
        if row["source"] == "live"
    ]
    assert [(row["meal"], row["status"], row["eaten_percent"]) for row in rows] == [("lunch", "ok", 80)] + [
        ("lunch", "unknown", None)
    ] * 3
    assert [row["reason"] for row in rows[1:]] == [
        "the station was not running for 90 min; the camera was not working for 30 min",
        "the station was not running",
        "no meal was seen while the station watched",
    ]


def test_times_are_local_across_a_clock_change(tmp_path):
    write_journal(tmp_path, [course("2026-10-24T10:40"), course("2026-10-25T00:50"), course("2026-10-25T11:40")])
    flags = ["--meal-times", "lunch 12:30-13:00", "--to", "2026-10-25"]
    summer, night, winter = report(tmp_path, *flags, zone="Europe/Berlin")
    assert (summer["meal"], winter["meal"], summer["start"][11:16], winter["start"][11:16]) == (
        "lunch",
        "lunch",
        "12:40",
        "12:40",
    )
    assert (night["start"][11:], night["end"][11:], night["duration_min"]) == ("02:50:00+02:00", "02:10:00+01:00", 20)


def test_format_1_is_reported_before_and_after_its_migration(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.sqlite3")) as database:
        database.executescript(Path(__file__).with_name("journal-format-1.sql").read_text())
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
    before = report(tmp_path)
    with closing(open_journal_file(tmp_path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (4,)
    assert before and report(tmp_path) == before


def test_a_damaged_file_is_named_and_the_next_one_still_read(tmp_path):
    (tmp_path / "journal.sqlite3").write_bytes(b"damaged" * 200)
    result = platewatch("report", "--state-dir", write_journal(tmp_path, [course("2026-03-02T12:00")]), check=False)
    assert (len(result.stdout.splitlines()), result.returncode, "damaged" in result.stderr) == (2, 1, True)


def test_no_journal(tmp_path):
    assert "holds no meal journal" in refusal("report", "--state-dir", tmp_path)


@given(st.text("lunch 0123789:.-,=", max_size=30))
def test_any_meal_times_give_windows_or_a_clear_error(text):
    try:
        for meal in parse_meal_times(text):
            start_s, end_s = meal.on(datetime(2026, 3, 2).date(), timezone.utc)
            assert 0 < end_s - start_s <= 24 * 3600
    except ValueError as error:
        assert "24-hour clock" in str(error)


@pytest.mark.parametrize(
    ("states", "conditions"),
    [
        (["eating", "obscured"] * 50, ["watching"]),
        (["waiting"] * 50 + ["camera_fault"] * 50, ["watching", "camera_fault"]),
    ],
)
def test_uptime_has_one_span_for_each_lasting_condition(states, conditions):
    uptime, start = Uptime(), datetime(2026, 3, 2, tzinfo=timezone.utc)
    readings = [
        Reading.model_construct(captured_at=start + timedelta(seconds=2 * n), state=State(state), reason="covered")
        for n, state in enumerate(states)
    ]
    spans = {span.from_s: span for span in map(uptime.note, readings) if span}
    assert [span.condition for span in spans.values()] == conditions
    assert sum(span.until_s - span.from_s for span in spans.values()) == 180
