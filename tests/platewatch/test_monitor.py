"""The Python interface."""

import json
import threading

import cv2
import numpy as np
import pytest
from pytest import approx

import platewatch
from platewatch import Monitor, UserError
from platewatch.deploy.assets import RECOGNISER
from tests.support import running
from tests.support.brokers import wait_until
from tests.support.colour_model import COLOURS_BGR, flat_frame, with_bites

FRAMES = [flat_frame(left) for left in (None, 1, 0.8, 0.6, 0.4, 0.2, 0) for _ in range(6)]
PLACES = [(-0.4, 0), (0.4, 0)]


@pytest.fixture
def models(colour_model):
    return {"model": colour_model, "recogniser": "off"}


@pytest.fixture
def robot(models):
    with Monitor(**models, trigger="request") as monitor:
        monitor.start_meal()
        yield monitor


def play(monitor, start_s=0):
    return [monitor.update(frame, start_s + index / 2) for index, frame in enumerate(FRAMES)]


def test_readings_are_those_of_the_command_line(colour_model, tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for index, frame in enumerate(FRAMES):
        cv2.imwrite(str(folder / f"{index}.png"), frame)
    expected = running.replay(folder, "--model", colour_model, "--recogniser", RECOGNISER, "--fps", 2)
    with Monitor(model=colour_model) as monitor:
        readings = [json.loads(reading.model_dump_json()) for reading in play(monitor, start_s=1_800_000_000)]
    for reading in (*readings, *expected):
        del reading["meal_id"], reading["captured_at"]
    assert readings == expected
    assert (readings[-1]["state"], bool(readings[-1]["items"])) == ("empty", True)
    assert [event.type for event in monitor.events] == ["meal_started", "plate_empty", "meal_ended"]


def test_no_thread_or_file_unless_asked(models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("PLATEWATCH_STATE_DIR", str(tmp_path))
    threads = set(threading.enumerate())
    with Monitor(**models, live=True) as monitor:
        assert monitor.update(FRAMES[10]).source == "live"
        assert (set(threading.enumerate()) <= threads, list(tmp_path.iterdir())) == (True, [])


def test_journal_and_broker_when_asked(models, tmp_path, mosquitto, subscribe):
    heard = subscribe(mosquitto.port)
    with Monitor(**models, state_dir=tmp_path, mqtt=mosquitto.url, station="t") as monitor:
        play(monitor)
    assert [(meal["remaining"], meal["source"]) for meal in running.stored(tmp_path)] == [(0, "replay")]
    assert wait_until(lambda: [event["type"] for event in heard.on("event")][-1:] == ["meal_ended"])


def test_a_robots_meal(robot):
    replies = [robot.measure(with_bites(PLACES[:count])) for count in (2, 1, 0, 0)]
    assert [len(reply.pieces) for reply in replies] == [2, 1, 0, 0]
    assert [reply.reading.state for reply in replies] == ["eating", "eating", "eating", "empty"]
    with pytest.raises(UserError, match="is in progress"):
        robot.start_meal()
    robot.end_meal()
    assert (robot.events[-1].remaining, robot.events[-1].end_reason) == (0, "command")
    with pytest.raises(UserError, match="No meal"):
        robot.end_meal()


def test_a_failed_piece_waits_for_the_others_and_is_then_given_up(robot):
    frame, tried = with_bites(PLACES), []
    while (reply := robot.measure(frame)).pieces:
        tried.append(reply.pieces[0].id)
        robot.bite_failed(tried[-1])
    assert (tried, reply.nothing_to_pick) == ([1, 2] * 3, True)
    with pytest.raises(UserError, match="not known"):
        robot.bite_failed(99)


def test_a_failed_scoop_is_tried_elsewhere_in_the_heap(robot):
    frame = flat_frame(1, (640, 480))
    [first] = robot.measure(frame).pieces
    robot.bite_failed(first.id)
    [second] = robot.measure(frame).pieces
    assert (first.action, second.target_px) == ("scoop", first.scoops_px[1])


def test_asking_for_one_food(robot):
    replies = [robot.measure(with_bites(PLACES), food=food) for food in (" Porridge", "pasta")]
    assert [(len(reply.pieces), reply.nothing_to_pick) for reply in replies] == [(2, False), (0, True)]


def test_pieces_lie_on_dishes_and_say_which(robot):
    frame = np.hstack([with_bites(PLACES), with_bites(PLACES[:1], plate_px=360)])
    cv2.circle(frame, (640, 60), 30, COLOURS_BGR["porridge"], cv2.FILLED)
    pieces = robot.measure(frame).pieces
    assert sorted((piece.dish_id, piece.target_px[0] > 640) for piece in pieces) == [(1, False), (1, False), (2, True)]


@pytest.mark.parametrize(
    ("frame", "time_s", "cause"),
    [
        (None, 6, "is a NoneType"),
        (FRAMES[0][..., 0], 6, "uint8 BGR"),
        (FRAMES[0] / 255, 6, "uint8 BGR"),
        (FRAMES[0][:9], 6, "Each side"),
        (FRAMES[0], 4, "never go back"),
        (FRAMES[0], float("nan"), "never go back"),
    ],
)
def test_bad_input_changes_nothing(models, frame, time_s, cause):
    with Monitor(**models) as monitor:
        monitor.update(FRAMES[0], 5)
        with pytest.raises(UserError, match=cause):
            monitor.update(frame, time_s)
        assert monitor.update(FRAMES[0][:, ::-1], 5.5).frame == 1
    with pytest.raises(UserError, match="closed"):
        monitor.update(FRAMES[0], 9)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"menue": "a.csv"}, "mean 'menu'"), ({"source": 0}, "no setting 'source'"), ({"min_bite": 2}, "min_bite")],
)
def test_bad_settings(settings, cause):
    with pytest.raises(UserError, match=cause):
        Monitor(**settings)


def test_segment_and_compare_take_arrays_and_paths(models, tmp_path):
    before, after = flat_frame(1, (642, 481)), tmp_path / "after.png"
    cv2.imwrite(str(after), flat_frame(0.5, (642, 481)))
    seen = platewatch.segment(before, pieces=True, **models)
    assert (seen.classes, seen.items, len(seen.pieces)) == (list(COLOURS_BGR), ["no food", "porridge"], 1)
    assert np.mean(seen.food == (before == COLOURS_BGR["porridge"]).all(axis=2)) > 0.99
    assert np.array_equal(seen.mask == 2, seen.item_mask == 1)
    assert seen.overlay().shape == before.shape
    assert platewatch.compare(before, after, **models).remaining == approx(0.5, abs=0.03)
