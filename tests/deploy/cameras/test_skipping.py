import cv2
import numpy as np
import pytest
from pytest import approx

from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.cameras.skipping import SETTLING_S, Decision, FrameSkipper, Pace
from platewatch.deploy.meal.settings import MealSettings
from tests.support.colour_model import flat_frame
from tests.support.running import replay

SIZE, FPS = (1280, 720), 30
MOVING = [flat_frame(1)] * 2 + [np.roll(flat_frame(1), 9 * step, axis=1) for step in range(1, 9)]


def decisions(images, pace=Pace.ON_CHANGE, asked_for=(), dropped=()):
    skipper = FrameSkipper(pace)
    frames = (Frame(index, index / FPS, image) for index, image in enumerate(images) if index not in dropped)
    return {frame.index: skipper.decide(frame, frame.index in asked_for) for frame in frames}


def looked_at(images, **options):
    return [index for index, decision in decisions(images, **options).items() if decision is Decision.LOOK]


def test_sensor_noise_is_no_change_but_is_still_looked_at_now_and_then():
    noise, still = np.random.default_rng(0).normal(0, 4, (900, 1280, 3)), flat_frame(1, SIZE)
    looks = looked_at((still + noise[i : i + 720]).clip(0, 255).astype(np.uint8) for i in range(180))
    assert set(np.diff([index for index in looks if index > SETTLING_S * FPS])) == {18}


def test_still_scene_is_looked_at_often_until_the_meal_logic_has_had_time_to_believe_it():
    waits_s = MealSettings.rise_s + MealSettings.steady_s + MealSettings.empty_s
    looks_s = np.array(looked_at([flat_frame(1)] * 200)) / FPS
    assert np.diff(looks_s)[looks_s[1:] <= waits_s].max() < 0.3


def test_one_bite_is_a_change_at_once():
    still = flat_frame(0, SIZE)
    bite = cv2.circle(still.copy(), (700, 400), 13, (190, 200, 205), cv2.FILLED)
    assert 100 in looked_at([still] * 100 + [bite])


def test_change_whose_first_frames_are_dropped_is_looked_at_in_the_next():
    assert 103 in looked_at([flat_frame(1)] * 100 + [flat_frame(0.5)] * 5, dropped={100, 101, 102})


def test_motion_is_looked_at_from_its_first_frame_and_then_ten_times_a_second():
    assert looked_at(MOVING) == [0, 2, 5, 8]


def test_only_a_frame_like_the_last_look_bears_it_out():
    assert [index for index, decision in decisions(MOVING).items() if decision is Decision.UNCHANGED] == [1]


@pytest.mark.parametrize("pace", Pace)
@pytest.mark.parametrize("index", [1, 9], ids=["unchanged", "too soon"])
def test_frame_that_is_asked_for_is_looked_at(pace, index):
    assert index in looked_at(MOVING, pace=pace, asked_for={index})


def test_other_paces_look_always_or_never():
    assert looked_at(MOVING, pace=Pace.EVERY_FRAME) == list(range(10))
    assert looked_at(MOVING, pace=Pace.ON_REQUEST) == []


@pytest.mark.parametrize(
    ("between", "after"),
    [(Frame(1, 0.01, fault="stalled"), flat_frame(None)), (Frame(1, 0.01, flat_frame(None)), flat_frame(None, SIZE))],
    ids=["camera fault", "other size"],
)
def test_like_picture_is_looked_at_after(between, after):
    skipper = FrameSkipper(Pace.ON_CHANGE)
    skipper.decide(Frame(0, 0.0, flat_frame(None)))
    skipper.decide(between)
    assert skipper.decide(Frame(2, 0.02, after)) is Decision.LOOK


def test_skipping_gives_the_same_readings(flat_meal, colour_model):
    skipping, every = (replay(flat_meal, "--model", colour_model, *flags)[29::30] for flags in ([], ["--every-frame"]))
    assert [r["remaining"] for r in skipping] == approx([r["remaining"] for r in every], abs=0.01)
    assert [r["state"] for r in skipping] == [r["state"] for r in every]
    assert [r["age_ms"] for r in skipping] == [r["age_ms"] for r in every]
