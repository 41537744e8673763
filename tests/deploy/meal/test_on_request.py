from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from platewatch.deploy.cameras.skipping import Pace
from platewatch.deploy.meal.record import State
from tests.support.player import Player, remaining_of, states_of
from tests.support.scenes import reframed, scene, served, true_remaining, with_arm


class Robot(Player):
    def __init__(self):
        super().__init__(pace=Pace.ON_REQUEST)

    def measure(self, canvas, after_s=20):
        self.time_s += after_s
        return self.step(canvas, 0, is_asked_for=True)


@pytest.fixture
def robot():
    robot = Robot()
    robot.tracker.start_meal("a")
    assert robot.measure(served()).meal.remaining == 1
    return robot


def test_only_a_command_starts_a_meal_and_the_first_clear_look_is_its_baseline():
    robot = Robot()
    assert robot.measure(served()).state is State.WAITING
    robot.tracker.start_meal(None)
    assert robot.measure(with_arm(served()), after_s=3600).state is State.OBSCURED
    said = robot.measure(served(0.5))
    assert said.state is State.EATING
    assert said.meal.remaining == 1
    assert not said.flags


def test_no_absence_ends_a_meal(robot):
    assert [robot.measure(scene(), after_s=7200).reason for _ in range(2)] == ["no_plate"] * 2
    assert [robot.measure(served(0)).state for _ in range(2)] == [State.EATING, State.EMPTY]
    assert robot.event_types == ["meal_started", "plate_empty"]


@pytest.mark.parametrize("between", [with_arm(served(0)), replace(served(0), image=served(0).image // 20), served(0.2)])
def test_empty_needs_two_clear_looks_in_a_row(robot, between):
    said = [robot.measure(canvas) for canvas in (served(0), between, served(0), served(0))]
    assert [each.state is State.EMPTY for each in said] == [False, False, False, True]
    assert [each.meal.remaining == 0 for each in said] == [False, False, False, True]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.floats(0.8, 1.25), st.integers(-50, 50), st.integers(0, 360)), min_size=3, max_size=3))
def test_each_look_may_come_from_elsewhere(poses):
    robot = Robot()
    robot.tracker.start_meal(None)
    robot.measure(served())
    for left, (zoom, shift_px, turn_deg) in zip((0.8, 0.5, 0.3), poses, strict=True):
        said = robot.measure(reframed(served(left), zoom, (shift_px, 0), turn_deg))
        assert said.state is State.EATING
        assert said.meal.remaining == approx(true_remaining(left), abs=0.07)  # a heap is only 20 cells wide


def test_nearer_and_farther_looks_lose_nothing(robot):
    said = [robot.measure(reframed(served(), zoom)) for zoom in (1.5, 0.75, 1)]
    assert states_of(said) == {State.EATING}
    assert remaining_of(said) == approx(1, abs=0.05)


def test_frames_that_nobody_asked_for_are_not_looked_at(robot):
    assert set(remaining_of(robot.show(served(0.3), 10))) == {1}


def test_camera_fault_lasts_until_the_next_picture(robot):
    assert robot.step(None, 1, fault="stalled").state is State.CAMERA_FAULT
    assert robot.step(None, 1).state is State.CAMERA_FAULT
    assert robot.step(served(), 1).state is not State.CAMERA_FAULT
