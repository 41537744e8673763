import threading

import cv2
import pytest

from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.cameras.skipping import Pace
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.meal.record import State
from platewatch.deploy.perception.last_bite import CELLS_PER_LOOK
from platewatch.deploy.perception.viewer import Viewer
from tests.support.colour_model import flat_frame
from tests.support.player import Player, eating
from tests.support.scenes import served, with_napkin


def test_whole_meal_needs_no_thread_or_file(colour_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    threads, player = set(threading.enumerate()), Player(Viewer(Segmenter(colour_model)))
    for left in (None, 1, 0.5, 0):
        player.show(flat_frame(left))
    assert player.event_types == ["meal_started", "plate_empty"]
    assert set(threading.enumerate()) <= threads
    assert not list(tmp_path.iterdir())


def test_each_event_is_handed_out_once():
    player = eating()
    player.tracker.end_meal(player.meal.meal_id)
    frame = Frame(0, player.time_s)
    assert [len(player.pipeline.outcome(frame).events) for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("fps", [1, 30])
def test_scene_that_stands_still_after_its_last_bite_becomes_empty(fps):
    player = eating(0.3, fps=fps)
    player.show(served(0), 5)
    assert player.state is State.EMPTY


@pytest.mark.parametrize(("pace", "is_limited"), [(Pace.ON_CHANGE, True), (Pace.ON_REQUEST, False)])
def test_only_a_request_waits_for_the_whole_search(pace, is_limited, monkeypatch):
    player, frames = Player(pace=pace), []
    monkeypatch.setattr(player.pipeline.search, "bite_in", lambda *_: frames.append(len(player.assessments)))
    player.tracker.start_meal(None)
    for left in [1.0] * 12 + [0] * 12:
        player.step(served(left), 0.25, is_asked_for=True)
    assert (max(map(frames.count, frames)) == CELLS_PER_LOOK) == is_limited


def test_skipped_frames_keep_a_clear_reading_fresh_and_let_a_covered_one_age():
    player = eating(fps=30)
    player.show(served(), 5.1)
    assert not player.outcome.was_looked_at
    assert player.outcome.reading.age_ms == 0
    player.show(with_napkin(served()), 5)
    assert player.outcome.reading.age_ms >= 4900


def test_grey_picture_says_that_it_has_no_colour(colour_model):
    player = Player(Viewer(Segmenter(colour_model)))
    player.show(flat_frame(1))
    player.show(cv2.cvtColor(cv2.cvtColor(flat_frame(1), cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR))
    assert player.outcome.reading.reason == "no_colour"
    assert player.outcome.reading.remaining == 1
