"""`compare --pairs`, and photos of two different meals."""

import csv
import json
from datetime import date, time, timezone

import cv2
import pytest

import platewatch as package
from platewatch.deploy.errors import UserError
from platewatch.deploy.media.dates import read_moments
from platewatch.deploy.media.spreadsheets import Row
from tests.support.colour_model import flat_frame
from tests.support.journals import report
from tests.support.running import platewatch, refusal


@pytest.fixture
def compare(tmp_path, colour_model):
    for left in (100, 50, 10):
        cv2.imwrite(str(tmp_path / f"{left}.png"), flat_frame(left / 100))

    def arguments(sheet):
        (tmp_path / "pairs.csv").write_text(sheet)
        flags = ["--state-dir", tmp_path / "state", "--model", colour_model, "--recogniser", "off"]
        return "compare", "--pairs", tmp_path / "pairs.csv", *flags

    return arguments


def test_pairs_become_records_once(compare, tmp_path):
    sheet = (
        "Before;After;Resident;Time\n100.png;50;Ann;13.01.2026 12:05\n100.PNG;10.png;Ann;13.01.2026 12:15\n10;100;;\n"
    )
    rows = list(csv.DictReader(platewatch(*compare(sheet)).stdout.splitlines()))
    assert [(row["subject"], row["band"], row["status"]) for row in rows] == [
        ("Ann", "26-50%", "ok"),
        ("Ann", "76-100%", "ok"),
        ("", "", "check"),
    ]
    again = platewatch(*compare(sheet.replace("50;Ann", "50;Bob")), "--json")
    assert "stored under another name" in again.stderr
    assert len(json.loads(again.stdout)) == 3
    [ann] = report(tmp_path / "state", "--by", "subject", "--to", "2026-01-14")
    assert ann["eaten_percent"] == pytest.approx(70, abs=2)


def test_missing_photo_is_named_before_anything_is_stored(compare, tmp_path):
    assert "line 3 has 'gone.png'" in refusal(*compare("before,after\n100.png,50.png\n100.png,gone.png\n"))
    assert not (tmp_path / "state").exists()


def moment(text, day=""):
    return read_moments([Row("line 2", {"date": day, "time": text}, {})], "date", "time")[0]


@pytest.mark.parametrize(
    ("text", "day", "clock"),
    [
        ("2027-01-13T12:30:00Z", "", time(12, 30, tzinfo=timezone.utc)),
        ("1/13/2027 1:05 PM", "", time(13, 5)),
        ("12h30", "13.1.2027", time(12, 30)),
        ("", "2027-01-13", None),
    ],
)
def test_times_as_people_write_them(text, day, clock):
    assert moment(text, day) == (date(2027, 1, 13), clock)


@pytest.mark.parametrize("text", ["5/1/2027 12:30", "2027-01-13 25:00", "lunch", "Monday 12:30"])
def test_doubtful_time_is_refused(text):
    with pytest.raises(UserError, match="line 2"):
        moment(text)


@pytest.mark.parametrize(("after", "is_different"), [("tray1-leftover1", False), ("tray3-before", True)])
def test_another_tray_is_flagged(data, after, is_different):
    result = package.compare(
        *(data / "eval" / "padova" / "images" / f"{name}.webp" for name in ("tray1-before", after))
    )
    assert ("different_meal" in result.flags) == is_different
    assert ((result.remaining_low, result.remaining_high) == (0, 1)) == is_different
