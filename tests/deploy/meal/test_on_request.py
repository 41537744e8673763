from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from platewatch.deploy.meal.on_request import RequestTracker
from platewatch.deploy.meal.record import State
from platewatch.deploy.meal.rules import MealRules
from tests.support.scenes import exact_view, reframed, scene, served, true_remaining, with_arm


class Robot:
    def __init__(self):
        self.tracker, self.time_s = RequestTracker(MealRules()), 0.0

    def measure(self, canvas, after_s=20):
        self.time_s += after_s
        return self.tracker.update(replace(exact_view(canvas), is_from_wrist=True), self.time_s)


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
    assert (said.state, said.meal.remaining, said.flags) == (State.EATING, 1, set())


def test_no_absence_ends_a_meal(robot):
    assert [robot.measure(scene(), after_s=7200).reason for _ in range(2)] == ["no_plate"] * 2
    assert [robot.measure(served(0)).state for _ in range(2)] == [State.EATING, State.EMPTY]
    assert [event.type.value for event in robot.tracker.events] == ["meal_started", "plate_empty"]


@pytest.mark.parametrize("between", [with_arm(served(0)), replace(served(0), image=served(0).image // 20), served(0.2)])
def test_empty_needs_two_clear_looks_in_a_row(robot, between):
    said = [robot.measure(canvas) for canvas in (served(0), between, served(0), served(0))]
    assert [each.state is State.EMPTY for each in said] == [each.meal.remaining == 0 for each in said] == [0, 0, 0, 1]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.floats(0.8, 1.25), st.integers(-50, 50), st.integers(0, 360)), min_size=3, max_size=3))
def test_each_look_may_come_from_elsewhere(poses):
    robot = Robot()
    robot.tracker.start_meal(None)
    robot.measure(served())
    for left, (zoom, shift_px, turn_deg) in zip((0.8, 0.5, 0.3), poses, strict=True):
        said = robot.measure(reframed(served(left), zoom, (shift_px, 0), turn_deg))
        assert (said.state, said.meal.remaining) == (State.EATING, approx(true_remaining(left), abs=0.05))
