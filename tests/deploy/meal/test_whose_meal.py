"""A name lands on its own tray, or on none."""

import pytest
from pytest import approx

from platewatch.deploy.meal.record import EndReason, RefusedCommand, State
from tests.support.player import Player, eating
from tests.support.scenes import scene, served, true_remaining


def ended_with_leftovers():
    player = eating(0.6)
    player.tracker.name_meal(player.meal.meal_id, "Ann")
    player.tracker.end_meal(player.meal.meal_id)
    return player


def next_tray(player):
    player.show(scene(), 3)
    player.show(served())
    return player.meal


def test_name_waits_for_most_of_an_hour():
    player = Player()
    player.tracker.start_meal("Ann")
    assert player.show(scene(), 3000, fps=0.01)[-1].next_subject == "Ann"
    assert next_tray(player).subject == "Ann"
    assert player.assessments[-1].next_subject is None


def test_name_lapses_in_plain_sight():
    player = Player()
    player.tracker.start_meal("Ann")
    player.show(scene(), 3800, fps=0.01)
    assert next_tray(player).subject is None
    assert player.assessments[-1].lapsed_subject == "Ann"


@pytest.mark.parametrize("again", [None, "Ann"])
def test_second_tap_keeps_the_name(again):
    player = Player()
    player.tracker.start_meal("Ann")
    player.tracker.start_meal(again)
    assert next_tray(player).subject == "Ann"


def test_second_name_is_refused_until_the_first_is_cancelled():
    player = Player()
    player.tracker.name_next("Ann")
    with pytest.raises(RefusedCommand, match="another name"):
        player.tracker.start_meal("Bob")
    player.tracker.name_next(None)
    player.tracker.name_next("Bob")
    assert next_tray(player).subject == "Bob"


@pytest.mark.parametrize("away_s", [0, 5, 40])
def test_name_passes_over_the_last_persons_leftovers(away_s):
    player = ended_with_leftovers()
    player.tracker.start_meal("Bob")
    if away_s:
        player.show(scene(), away_s, fps=1)
    assert {said.meal for said in player.show(served(0.6), 8)} == {None}
    assert next_tray(player).subject == "Bob"


def test_name_passes_over_leftovers_after_a_long_stop():
    first = ended_with_leftovers()
    player = Player(previous=first.all_events[-1].meal, start_s=first.time_s + 7200)
    player.show(scene(), 0.2)
    player.tracker.name_next("Bob")
    player.show(served(0.55), 8)
    assert player.meal.subject is None
    assert player.assessments[-1].next_subject == "Bob"


def test_name_given_during_a_meal_is_for_the_next():
    player = eating(0.5)
    player.tracker.name_next("Bob")
    assert player.show(served(0.4))[-1].meal.subject is None
    assert next_tray(player).subject == "Bob"


def test_name_goes_before_the_seat_plan():
    player = Player()
    player.tracker.next_meal.seated = "Ann"
    player.tracker.name_next("a visitor")
    assert next_tray(player).subject == "a visitor"
    player.show(served(0.5))
    assert next_tray(player).subject == "Ann"


def test_named_meal_is_not_renamed_by_another_phone():
    player = eating()
    player.tracker.name_meal(player.meal.meal_id, "Ann")
    with pytest.raises(RefusedCommand, match="already has a name"):
        player.tracker.name_meal(player.meal.meal_id, "Bob")


@pytest.mark.parametrize(("name", "subject", "flags"), [("Bob", "Bob", set()), (None, "Ann", {"maybe_other_tray"})])
def test_tray_like_an_untouched_one_is_not_booked_blindly(name, subject, flags):
    player = eating()
    player.tracker.name_meal(player.meal.meal_id, "Ann")
    player.show(scene(), 35, fps=1)
    player.tracker.name_next(name)
    meal = next_tray(player)
    assert meal.subject == subject
    assert meal.flags - {"resumed"} == flags


def test_undone_end_counts_what_was_eaten_meanwhile():
    player = ended_with_leftovers()
    meal_id = player.meal.meal_id
    player.show(served(0.45))
    player.tracker.undo_end(meal_id)
    player.show(served(0.3))
    assert (player.state, player.meal.meal_id) == (State.EATING, meal_id)
    player.show(scene(), 35, fps=1)
    last = player.events("meal_ended")[-1]
    assert last.end_reason is EndReason.PLATE_GONE
    assert last.remaining == approx(true_remaining(0.3), abs=0.03)


@pytest.mark.parametrize("then", [scene, served], ids=["bare table", "next course"])
def test_meal_whose_end_a_camera_fault_hid_has_open_bounds(then):
    player = eating(0.6)
    for _ in range(6):
        player.step(None, 1, fault="frozen")
    player.show(then(), 35, fps=2)
    player.tracker.stop(EndReason.INTERRUPTED)
    first = player.events("meal_ended")[0]
    assert "camera_fault" in first.flags
    assert first.remaining_low == 0
