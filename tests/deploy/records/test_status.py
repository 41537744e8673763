import pytest

from platewatch.deploy.meal.record import DOUBTS
from platewatch.deploy.records.wording import FLAGS
from tests.support.journals import course, rows_of

NOON = "2026-03-02T12:00"
NO_BOUNDS = {"schema": 1, "remaining_low": None, "remaining_high": None}


def row_of(*courses):
    [row] = rows_of(*(each.model_copy(update={"sitting_id": "s"}) for each in courses))
    return row


@pytest.mark.parametrize(("high", "status"), [(0.3, "ok"), (0.55, "ok"), (0.551, "check")])
def test_row_is_ok_while_its_bounds_are_narrow(high, status):
    row = row_of(course(NOON, remaining=0.3, remaining_low=0.3, remaining_high=high))
    assert row["status"] == status
    assert bool(row["reason"]) == (status == "check")


@pytest.mark.parametrize("flag", sorted(DOUBTS | {"clock_unset"}))
def test_doubt_makes_it_check_however_narrow(flag):
    row = row_of(course(NOON, flags=[flag]))
    assert row["status"] == "check"
    assert row["reason"] == FLAGS[flag]


@pytest.mark.parametrize("flag", ["second_helping", "resumed", "end_unseen", "dish_missing", "plate_cut_off"])
def test_other_flags_only_inform(flag):
    row = row_of(course(NOON, flags=[flag]))
    assert row["eaten_percent"] == 80
    assert row["reason"] == ""
    assert row["notes"] == FLAGS[flag]


@pytest.mark.parametrize(("flags", "status"), [([], "ok"), (["resumed"], "check")])
def test_record_without_bounds_is_ok_only_without_flags(flags, status):
    assert row_of(course(NOON, flags=flags, **NO_BOUNDS))["status"] == status


def test_bounds_are_weighted_by_what_was_served():
    main = course(NOON, remaining=0.5, served=9000, remaining_low=0.5, remaining_high=0.6)
    pudding = course(NOON, remaining=0.5, served=1000, remaining_low=0, remaining_high=1)
    row = row_of(main, pudding)
    assert row["eaten_low_percent"] == 36
    assert row["eaten_high_percent"] == 55
    assert row["status"] == "ok"


def test_sitting_has_bounds_only_if_every_course_has():
    assert row_of(course(NOON), course(NOON, **NO_BOUNDS))["eaten_high_percent"] is None


@pytest.mark.parametrize(("flags", "is_low"), [([], True), (["sudden_drop"], None)])
def test_low_intake_is_said_only_of_a_row_that_is_ok(flags, is_low):
    assert row_of(course(NOON, remaining=0.8, flags=flags))["low_intake"] is is_low


@pytest.mark.parametrize(("remaining", "is_low"), [(0.3, True), (0.26, None), (0.2, False)])
def test_low_intake_is_said_only_if_the_bounds_say_so(remaining, is_low):
    assert row_of(course(NOON, remaining=remaining))["low_intake"] is is_low
