import pytest
from pytest import approx

from platewatch.deploy.meal.comparison import compare_views
from platewatch.deploy.meal.settings import MealSettings
from platewatch.training.drawing.sprite import Canvas
from tests.support.scenes import Plate, exact_view, reframed, scene, served, true_remaining, with_arm


def compared(before, after):
    return compare_views(exact_view(before), exact_view(after), MealSettings())


@pytest.mark.parametrize("zoom", [0.7, 1, 1.4])
@pytest.mark.parametrize("left", [0, 0.5, 1])
def test_share_left_does_not_depend_on_framing(left, zoom):
    result = compared(served(), reframed(served(left), zoom, (30, 0), 50))
    assert result.remaining == approx(true_remaining(left), abs=0.04)  # a heap is only 20 cells wide
    assert result.remaining_low <= true_remaining(left) <= result.remaining_high
    assert result.flags == []


@pytest.mark.parametrize(
    ("after", "flag"),
    [
        (lambda: with_arm(served()), "covered"),
        (lambda: served(centre=(470, 192)), "plate_cut_off"),
        (lambda: Canvas(served().image // 20, scene().labels), "dark"),
        (lambda: served(heap=0.46), "more_than_before"),
    ],
)
def test_doubts_are_flagged_beside_an_estimate(after, flag):
    result = compared(served(), after())
    assert flag in result.flags
    assert 0.3 < result.remaining <= 1


def test_plate_that_is_missing_is_not_eaten():
    result = compared(scene(Plate(1, (130, 192), 200), Plate(1, (380, 192), 200)), scene(Plate(0, (130, 192), 200)))
    assert result.remaining == approx(0.5, abs=0.02)
    assert result.flags == ["dish_missing"]


def test_no_food_to_begin_with_has_no_share():
    result = compared(served(0), served(0))
    assert result.remaining is None
    assert result.flags == ["no_food"]
