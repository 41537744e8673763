import cv2
import numpy as np
import pytest
from pytest import approx

from platewatch.deploy.meal.record import EndReason, RefusedCommand, State
from platewatch.deploy.meal.settings import MealSettings
from platewatch.training.drawing.sprite import Canvas
from tests.support.player import Player, eating
from tests.support.scenes import CENTRE, food_px, scene, served, true_remaining, with_arm, with_napkin

OTHER_MEAL = {"foods": ("carrots", "kidney beans"), "heap": 0.4}


def test_plate_taken_away_ends_the_meal_after_30_s_at_its_last_reading():
    player = eating(0.8, 0.65)
    remaining, left_s = player.meal.remaining, player.time_s
    player.show(with_arm(served(0.65)), 1)
    player.show(scene(), 29)
    assert player.assessments[-1].reason == "no_plate"
    player.show(scene(), 2)
    [meal] = player.events("meal_ended")
    assert meal.remaining == remaining
    assert meal.end_reason is EndReason.PLATE_GONE
    assert not meal.flags
    assert meal.ended_s == approx(left_s + 1)
    assert player.state is State.WAITING
    assert player.meal is None


def test_clean_plate_put_down_afterwards_is_not_the_meal_eaten():
    player = eating(0.7)
    player.show(scene(), 3)
    player.show(served(0), 40)
    assert [meal.remaining for meal in player.events("meal_ended")] == approx([true_remaining(0.7)], abs=0.02)
    assert not player.ever_empty


@pytest.mark.parametrize("away_s", [10, 240])
def test_reheated_plate_is_counted_once(away_s):
    player = eating(0.75, 0.6)
    meal_id = player.meal.meal_id
    player.show(scene(), away_s, fps=1)
    player.show(served(0.6, centre=(200, 180), turn_deg=100))
    assert player.meal.remaining == approx(true_remaining(0.6), abs=0.03)
    player.show(served(0.45, centre=(200, 180), turn_deg=100))
    assert (player.meal.meal_id, len(player.events("meal_started"))) == (meal_id, 1)
    assert player.meal.remaining == approx(true_remaining(0.45), abs=0.03)
    assert player.meal.served_px == approx(food_px(served()), rel=0.03)


@pytest.mark.parametrize("away_s", [3, 60])
@pytest.mark.parametrize("changes", [{}, OTHER_MEAL], ids=["same menu", "other menu"])
def test_next_tray_is_a_new_meal_and_a_new_sitting(away_s, changes):
    player = eating(0.5)
    player.show(scene(), away_s, fps=1)
    player.show(served(**changes))
    [ended], (first, second) = player.events("meal_ended"), player.events("meal_started")
    assert ended.remaining == approx(true_remaining(0.5), abs=0.02)
    assert second.sitting_id != first.sitting_id
    assert player.meal.remaining == 1
    assert not second.flags
    assert second.meal_id != first.meal_id
    assert second.served_px == approx(food_px(served(**changes)), rel=0.03)


@pytest.mark.parametrize(
    ("subject", "gap_s", "is_joined"),
    [("room 7", 60, True), ("room 8", 60, False), (None, 60, False), ("room 7", 1900, False)],
    ids=["same subject", "other subject", "no subject", "after half an hour"],
)
def test_courses_are_one_sitting_only_under_one_name_and_soon(subject, gap_s, is_joined):
    player = Player()
    player.tracker.start_meal("room 7")
    player.show(served())
    player.show(scene(), 35, fps=1)
    player.show(scene(), gap_s, fps=0.05)
    player.tracker.start_meal(subject)
    player.show(served(**OTHER_MEAL))
    first, second = player.events("meal_started")
    assert (first.sitting_id == second.sitting_id) == is_joined


def test_like_plate_after_half_an_hour_is_a_new_meal():
    player = eating(0.5)
    player.show(scene(), 1900, fps=0.05)
    player.show(served(0.5))
    first, second = player.events("meal_started")
    assert first.sitting_id != second.sitting_id


def test_unseen_start_and_end_are_flagged():
    player = Player()
    player.show(served())
    player.tracker.stop(EndReason.RECORDING_ENDED)
    assert player.events("meal_ended")[0].flags == {"start_unseen", "end_unseen"}


def test_plate_that_goes_from_under_a_cover_has_an_unseen_end():
    player = eating()
    player.show(with_napkin(served()), 60, fps=1)
    player.show(scene(), 35, fps=1)
    assert player.events("meal_ended")[0].flags == {"end_unseen"}


def test_time_limit_ends_the_meal_and_its_leftovers_start_none():
    player = eating(0.8, settings=MealSettings(max_meal_s=60))
    player.show(served(0.8), 200, fps=1)
    assert [meal.end_reason for meal in player.events("meal_ended")] == [EndReason.TIME_LIMIT]
    assert (player.state, len(player.events("meal_started"))) == (State.WAITING, 1)


def test_start_meal_names_the_subject_and_is_refused_during_a_meal():
    player = Player()
    player.tracker.start_meal("room 7")
    player.show(served())
    assert player.meal.subject == "room 7"
    with pytest.raises(RefusedCommand, match="in progress"):
        player.tracker.start_meal("room 8")


def test_end_meal_names_its_meal_and_leftovers_start_no_new_one():
    player = eating(0.6)
    with pytest.raises(RefusedCommand):
        player.tracker.end_meal("another")
    player.tracker.end_meal(player.meal.meal_id)
    leftovers = served(0.6, centre=(300, 200))
    for shown, seconds in [
        (served(0.6), 10),
        (with_arm(served(0.6)), 5),
        (leftovers, 10),
        (scene(), 40),
        (leftovers, 10),
    ]:
        assert {a.meal for a in player.show(shown, seconds)} == {None}
    player.show(scene(), 2)
    player.show(served(**OTHER_MEAL))
    assert (len(player.events("meal_started")), len(player.events("meal_ended"))) == (2, 1)


@pytest.mark.parametrize(
    ("gap_s", "shown", "resumes"),
    [(20, lambda: served(0.6), True), (600, lambda: served(0.6), False), (20, served, False), (20, scene, False)],
    ids=["same plate", "long gap", "other plate", "no plate"],
)
def test_restart_resumes_only_soon_and_with_a_matching_plate(gap_s, shown, resumes):
    first = eating(0.75, 0.6)
    second = Player(previous=first.tracker.current.saved(), start_s=first.time_s + gap_s)
    second.show(shown(), 12)
    if resumes:
        assert second.meal.meal_id == first.meal.meal_id
        assert not second.all_events
        assert second.meal.remaining == approx(first.meal.remaining, abs=0.02)
    else:
        [ended] = second.events("meal_ended")
        assert ended.meal_id == first.meal.meal_id
        assert ended.remaining == first.meal.remaining
        assert "interrupted" in ended.flags


@pytest.mark.parametrize("width_px", [120, 230])
def test_plate_that_the_model_sees_in_the_bare_table_does_not_keep_the_meal_open(width_px):
    player = eating(0.7)
    player.show(Canvas(scene().image, served(0, width_px=width_px).labels), 35, fps=2)
    assert [meal.remaining for meal in player.events("meal_ended")] == approx([true_remaining(0.7)], abs=0.02)


@pytest.mark.parametrize("gain", [0.75, 1.3])
def test_table_in_other_light_where_the_plate_stood_is_no_cover(gain):
    player, table = eating(0.7), scene()
    light = cv2.blur(cv2.circle(np.ones(table.labels.shape), CENTRE, 140, gain, cv2.FILLED), (31, 31))
    player.show(Canvas((table.image * light[..., None]).clip(0, 255).astype(np.uint8), table.labels), 35, fps=2)
    assert [meal.end_reason for meal in player.events("meal_ended")] == [EndReason.PLATE_GONE]
