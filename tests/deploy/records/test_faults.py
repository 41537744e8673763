"""A fault is never charted as a low intake, and damage costs only what is damaged."""

import sqlite3
from contextlib import closing

import pytest

from platewatch.deploy.meal_times import parse_meal_times
from platewatch.deploy.records.reading import read_records
from tests.support.brokers import free_port
from tests.support.journals import course, rows_of, stored_rows, write_journal
from tests.support.running import platewatch, refusal

LUNCH = "lunch 11:30-13:30"
STARTER = course("2026-03-02T12:00", 10, remaining=1.0)
UNTIL_STARTER = ("06:00", "12:12", "watching")


@pytest.mark.parametrize("meal_times", [LUNCH, ""])
@pytest.mark.parametrize(
    ("uptime", "cause"),
    [
        ([UNTIL_STARTER, ("12:12", "14:00", "camera_fault")], "the camera was not working"),
        ([UNTIL_STARTER, ("12:12", "12:13", "camera_fault")], "the camera was not working"),
        ([UNTIL_STARTER, ("12:13", "12:13", "no_camera")], "the camera was not working"),
        ([UNTIL_STARTER, ("12:40", "23:59", "watching")], "the station was not running"),
        ([UNTIL_STARTER], "the station was not running"),
        ([("06:00", "11:40", "watching"), ("11:58", "23:59", "watching")], "the station was not running"),
    ],
)
def test_sitting_beside_a_gap_needs_a_check(uptime, cause, meal_times):
    [row] = rows_of(STARTER, uptime=uptime, meal_times=meal_times)
    assert (row["status"], row["low_intake"]) == ("check", None)
    assert row["reason"].startswith(cause)


@pytest.mark.parametrize(
    "uptime",
    [
        [("11:59", "13:00", "watching")],
        [UNTIL_STARTER, ("12:13", "23:59", "watching")],
        [("06:00", "12:03", "watching"), ("12:03", "12:07", "camera_fault"), ("12:07", "23:59", "watching")],
        [UNTIL_STARTER, ("12:12", "23:59", "dark")],
    ],
    ids=["switched on for it", "a restart", "a dropout in mid-meal", "lights off"],
)
def test_ordinary_gaps_leave_it_ok(uptime):
    assert rows_of(STARTER, uptime=uptime)[0]["low_intake"] is True


def test_camera_that_is_dead_from_the_start_is_named(tmp_path, colour_model):
    flags = ["--source", f"http://127.0.0.1:{free_port()}/", "--station", "t", "--state-dir", tmp_path]
    assert "gives no picture" in refusal("run", *flags, "--mqtt", "off", "--model", colour_model)
    assert [span.condition for span in read_records([tmp_path]).uptime["t"]] == ["no_camera"]
    [row] = rows_of(uptime=[("06:00", "06:00", "no_camera")], meal_times=LUNCH)
    assert row["reason"] == "the camera was not working"


def test_meal_after_midnight_is_of_the_night_before():
    rows = rows_of(course("2026-03-03T00:20"), meal_times="night 22:00-01:00", now="2026-03-03T08:00")
    assert [(row["date"], row["meal"]) for row in rows] == [("2026-03-02", "night")]


def test_meal_is_named_after_the_time_that_it_overlaps_most():
    rows = rows_of(course("2026-03-02T11:29", 40), meal_times=f"snack 10:00-11:30, {LUNCH}")
    assert [(row["meal"], row["status"]) for row in rows] == [("snack", "unknown"), ("lunch", "ok")]


@pytest.mark.parametrize(
    ("times", "is_taken"), [("17:30-00:30", 1), ("18-24", 1), ("11:30-37:00", 0), ("11:30-1:30", 0)]
)
def test_meal_times_may_pass_midnight_but_not_the_clock(times, is_taken):
    if is_taken:
        assert len(parse_meal_times(f"supper {times}")) == 1
    else:
        with pytest.raises(ValueError, match="24-hour clock"):
            parse_meal_times(f"lunch {times}")


def week_of_meals(folder):
    return write_journal(folder, [course(f"2026-03-{day:02}T{hour}:00") for day in range(1, 29) for hour in (12, 18)])


@pytest.mark.parametrize(
    "damaged",
    [
        "substr(message, 1, 60)",
        "json_set(message, '$.remaining', 9.2)",
        "json_set(message, '$.started_at', 'noon')",
        "json_remove(message, '$.foods')",
        "'[]'",
        "x'ff00fe'",
    ],
)
def test_damaged_row_costs_only_itself(tmp_path, damaged):
    with closing(sqlite3.connect(week_of_meals(tmp_path) / "journal.sqlite3")) as database, database:
        database.execute(f"UPDATE meals SET message = {damaged} WHERE rowid = 9")
    assert len(stored_rows(tmp_path)) == 55
    assert read_records([tmp_path]).damage == ["1 record is damaged in journal.sqlite3, and left out."]


def test_damaged_page_costs_only_its_rows_and_the_report_says_so(tmp_path):
    path = week_of_meals(tmp_path) / "journal.sqlite3"
    content = bytearray(path.read_bytes())
    page = content.index(b'"started_at":"2026-03-14T12') // 4096 * 4096
    content[page : page + 4096] = bytes(4096)
    path.write_bytes(content)
    result = platewatch("report", "--state-dir", tmp_path, "--format", "html", check=False)
    assert 45 <= result.stdout.count("<b>80%</b>") < 56
    assert "This page is not complete" in result.stdout
    assert result.returncode == 1


def test_sitting_that_has_lost_a_course_needs_a_check(tmp_path):
    write_journal(tmp_path, [course(f"2026-03-02T12:{minute}", 5, sitting_id="s") for minute in (10, 20)])
    with closing(sqlite3.connect(tmp_path / "journal.sqlite3")) as database, database:
        database.execute("UPDATE meals SET message = substr(message, 1, 200) WHERE rowid = 2")
    assert [row["status"] for row in stored_rows(tmp_path)] == ["check"]


def test_every_file_is_found_though_one_is_missing(tmp_path):
    (week_of_meals(tmp_path) / "journal.sqlite3").rename(tmp_path / "journal-3.sqlite3")
    write_journal(tmp_path, [course("2026-04-01T12:00")])
    assert len(stored_rows(tmp_path)) == 57
