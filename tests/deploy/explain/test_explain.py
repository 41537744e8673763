import csv
from itertools import groupby

import cv2
import pytest

from platewatch.deploy.explain import chart
from platewatch.deploy.meal.record import State
from tests.support.colour_model import flat_frame, write_meal
from tests.support.running import refusal, replay


@pytest.fixture(scope="module")
def explained(flat_meal, colour_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("explained") / "why"
    return folder, replay(flat_meal, "--model", colour_model, "--explain", folder)


def changes_of_state(readings):
    return [next(run) for _, run in groupby(readings, lambda reading: reading["state"])]


def test_table_says_why_each_state_was_chosen(explained):
    folder, readings = explained
    rows = list(csv.DictReader((folder / "states.csv").read_text().splitlines()))
    assert [int(row["frame"]) for row in changes_of_state(rows)] == [r["frame"] for r in changes_of_state(readings)]
    assert all(row["why"] for row in rows)
    assert [row["events"] for row in rows if row["events"]] == ["meal_started", "plate_empty"]


def test_each_change_of_state_has_its_picture(explained):
    folder, readings = explained
    wanted = [f"state-{reading['frame']:06d}-{reading['state']}.jpg" for reading in changes_of_state(readings)]
    assert sorted(path.name for path in folder.glob("*.jpg")) == wanted


def test_chart_shows_the_curve_between_its_bounds_over_the_state(explained):
    folder, readings = explained
    reading, span_px = readings[105], chart.RIGHT_PX - chart.LEFT_PX
    column = cv2.imread(str(folder / "curve.png"))[:, chart.LEFT_PX + span_px * 105 // (len(readings) - 1)]

    def colour_at(share):
        return tuple(column[round(chart.BOTTOM_PX - share * (chart.BOTTOM_PX - chart.TOP_PX))])

    assert colour_at(reading["remaining"]) == chart.CURVE
    assert colour_at(reading["remaining_high"]) == chart.BOUNDS
    assert colour_at(reading["remaining_high"] + 0.02) != chart.BOUNDS
    assert tuple(column[chart.STRIP_TOP_PX + 5]) == chart.STATE_COLOURS[State.EATING]


def test_second_run_replaces_only_what_the_first_wrote(colour_model, tmp_path):
    (folder := tmp_path / "why").mkdir()
    (folder / "notes.txt").write_text("mine")
    for lefts in [(None, 1), (None,)]:
        replay(write_meal(tmp_path / "meal.avi", lefts), "--model", colour_model, "--explain", folder)
    assert [path.name for path in folder.glob("*.jpg")] == ["state-000000-waiting.jpg"]
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["curve.png", "states.csv", "state-000000-waiting.jpg"])
def test_file_of_someone_elses_is_not_overwritten(flat_meal, colour_model, tmp_path, name):
    (tmp_path / name).write_text("mine")
    flags = ["--model", colour_model, "--mqtt", "off", "--explain", tmp_path]
    assert "would overwrite" in refusal("run", "--source", flat_meal, *flags)
    assert (tmp_path / name).read_text() == "mine"


def test_pictures_are_not_put_among_the_frames(colour_model, tmp_path):
    cv2.imwrite(str(tmp_path / "1.png"), flat_frame(1))
    flags = ["--model", colour_model, "--mqtt", "off", "--explain", tmp_path]
    assert "another folder" in refusal("run", "--source", tmp_path, *flags)


def test_camera_is_refused(camera, colour_model, tmp_path):
    flags = ["--model", colour_model, "--mqtt", "off", "--explain", tmp_path / "why"]
    assert "--record" in refusal("run", "--source", camera.url, *flags)
