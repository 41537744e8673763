import cv2
import numpy as np
import pytest
from pytest import approx

from platewatch.deploy.meal.record import Cover, State
from platewatch.deploy.meal.settings import MealSettings
from platewatch.training.drawing.sprite import Canvas
from tests.support.player import Player, eating, reasons_of, remaining_of, states_of
from tests.support.scenes import (
    CENTRE,
    LABELS,
    WHITE,
    reframed,
    relabelled,
    scene,
    served,
    true_remaining,
    with_arm,
    with_lid,
    with_napkin,
)


def with_printed_card(canvas):
    """The model sees stripes of food and of cutlery in it."""
    carded = with_napkin(canvas, "protein", (150, 60, 130), CENTRE, 150)
    is_card = carded.labels != canvas.labels
    carded.labels[is_card & (np.arange(carded.labels.shape[1]) % 48 < 12)] = LABELS["utensil"]
    return carded


MISTAKEN_FOR = ["background", "plate", "utensil", "protein"]
COVERS = {
    "hand": with_arm,
    **{f"arm seen as {name}": lambda c, name=name: with_arm(c, name) for name in MISTAKEN_FOR},
    **{f"napkin seen as {name}": lambda c, name=name: with_napkin(c, name) for name in MISTAKEN_FOR[:3]},
    **{f"lid seen as {name}": lambda c, name=name: with_lid(c, name) for name in MISTAKEN_FOR[:3]},
    "printed card": with_printed_card,
    "white napkin": lambda c: with_napkin(c, colour=WHITE),
    "large white lid": lambda c: with_lid(c, colour=WHITE, width_px=270),
    "cloth over everything": lambda c: with_napkin(c, length_px=380),
}


def blind(image):
    """As if the model found a clean plate, which is the worst that it could do."""
    return Canvas(image, served(0).labels)


FAULTS = {
    "dark": lambda c: blind(c.image // 16),
    "glare": lambda c: blind(cv2.add(c.image, (220, 220, 220, 0))),
    "blurred": lambda c: blind(cv2.GaussianBlur(c.image, (0, 0), 6)),
    "no_colour": lambda c: blind(cv2.cvtColor(cv2.cvtColor(c.image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)),
    "plate_cut_off": lambda c: reframed(c, shift=(230, 0)),
    "no_plate": lambda c: scene(),
}


@pytest.mark.parametrize("cover", COVERS.values(), ids=COVERS)
def test_cover_resting_for_minutes_obscures_and_changes_nothing(cover):
    player = eating(0.8)
    before = player.meal
    said = player.show(cover(served(0.8)), 4) + player.show(cover(served(0.8)), 180, fps=0.5)
    assert states_of(said) == {State.OBSCURED}
    assert reasons_of(said) == {"covered"}
    assert remaining_of(said) == approx(before.remaining, abs=0.01)
    player.show(served(0.65))
    assert player.state is State.EATING
    assert player.meal.meal_id == before.meal_id
    assert not player.meal.flags
    assert player.meal.remaining == approx(true_remaining(0.65), abs=0.02)


@pytest.mark.parametrize("seen_as", MISTAKEN_FOR)
@pytest.mark.parametrize("step_px", [2, 30], ids=["creeping", "passing"])
def test_unknown_arm_that_moves_in_and_out(seen_as, step_px):
    player = eating()
    way_in = list(range(600, 380, -step_px))
    for x in way_in + way_in[::-1]:
        player.show(with_arm(served(), seen_as, (x, 200)), 0.2)
        assert player.meal.remaining >= 0.97
    player.show(served())
    assert player.state is State.EATING
    assert not player.meal.flags
    assert player.meal.remaining >= 0.97


@pytest.mark.parametrize("reason", FAULTS)
def test_bad_view_says_why_and_keeps_the_value(reason):
    player = eating(0.5)
    remaining = player.meal.remaining
    said = player.show(FAULTS[reason](served(0.5)), 20)
    assert states_of(said) == {State.OBSCURED}
    assert reasons_of(said) == {reason}
    assert set(remaining_of(said)) == {remaining}
    assert player.meal.last_seen_s <= player.time_s - 20
    player.show(served(0.5), 1)
    assert player.state is State.EATING


def test_patch_of_glare_over_the_food():
    player = eating()
    player.show(with_napkin(served(), "plate", (255, 255, 255), (256, 192), 200), 10)
    assert player.state is State.OBSCURED
    assert player.meal.remaining == 1


@pytest.mark.parametrize("brightness", [1, 0.3])
def test_food_that_the_model_loses_but_the_picture_still_shows(brightness):
    player = eating()
    player.show(blind((served().image * brightness).astype(np.uint8)), 20)
    assert player.meal.remaining >= 0.97


def test_shadow_over_half_the_table_does_not_obscure():
    player, shaded = eating(), served(0.7)
    shaded.image[:, 240:] = shaded.image[:, 240:] * 0.7
    player.show(shaded)
    assert player.state is State.EATING
    assert player.meal.remaining == approx(true_remaining(0.7), abs=0.02)


def test_napkin_left_on_an_emptied_plate():
    player = eating(0.5, 0)
    player.show(with_napkin(served(0), length_px=80), 5)
    assert player.state is State.EMPTY


def test_cover_that_passed_for_food_leaves_no_trace_in_the_record():
    player = eating(0.8, 0.65, 0.5)
    before = player.meal
    player.show(with_napkin(served(0.5), "vegetables", length_px=150), 10)
    player.show(served(0.5))
    assert player.meal.remaining == approx(before.remaining, abs=0.02)
    assert player.meal.served_px == before.served_px
    assert not player.meal.flags


def test_plate_that_the_model_loses_has_not_gone():
    player = eating()
    player.show(
        relabelled(served(), plate="background", rice="background", protein="background", vegetables="background"), 60
    )
    assert player.meal.remaining == 1.0
    assert not player.events("meal_ended")


@pytest.mark.parametrize(
    ("shown", "reason"), [(lambda: with_arm(served()), "covered"), (lambda: served(centre=(60, 192)), "plate_cut_off")]
)
def test_meal_waits_for_a_clear_view_and_without_one_has_wide_bounds(shown, reason):
    player = Player()
    player.show(scene(), 1)
    waiting = player.show(shown(), MealSettings.clear_start_wait_s - 0.5)
    assert {a.meal for a in waiting} == {None}
    assert reasons_of(waiting) == {reason}
    player.show(shown(), 40, fps=1)
    assert State.EMPTY not in states_of(player.assessments)
    player.show(served(0.5), 5)
    assert player.meal.remaining_low <= true_remaining(0.5) <= player.meal.remaining_high


@pytest.mark.parametrize(
    ("cover", "covered_by"),
    [(with_arm, {Cover.HAND}), (with_napkin, {Cover.OBJECT}), (with_lid, {Cover.DISH, Cover.OBJECT})],
)
def test_reading_says_what_covers_the_dish(cover, covered_by):
    player = eating()
    player.show(cover(served()))
    assert player.outcome.reading.covered_by in covered_by
    player.show(served(), 5)
    assert player.outcome.reading.covered_by is None


def test_eating_is_measured_around_a_hand():
    player, left = eating(), (1, 0, 0)
    player.show(with_arm(served(left), centre=(490, 200)), 5)
    assert player.state is State.OBSCURED
    assert player.meal.remaining == approx(true_remaining(left), abs=0.05)


def test_camera_fault_keeps_the_value():
    player = eating(0.5)
    before = player.meal.remaining
    player.time_s += 100
    said = player.step(None, 1, fault="stalled")
    assert said.state is State.CAMERA_FAULT
    assert said.reason == "stalled"
    assert said.meal.remaining == before
