import cv2
import numpy as np
import pytest
from pytest import approx

from platewatch.deploy.meal.record import State
from platewatch.training.drawing.sprite import Canvas
from tests.support.scenes import (
    WHITE,
    Player,
    eating,
    reframed,
    relabelled,
    scene,
    served,
    true_remaining,
    with_arm,
    with_lid,
    with_napkin,
)

MISTAKEN_FOR = ["background", "plate", "utensil", "protein"]
COVERS = {
    "hand": with_arm,
    **{f"arm seen as {name}": lambda c, name=name: with_arm(c, name) for name in MISTAKEN_FOR},
    **{f"napkin seen as {name}": lambda c, name=name: with_napkin(c, name) for name in MISTAKEN_FOR[:3]},
    **{f"lid seen as {name}": lambda c, name=name: with_lid(c, name) for name in MISTAKEN_FOR[:3]},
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
    "plate_cut_off": lambda c: reframed(c, shift=(230, 0)),
    "no_plate": lambda c: scene(),
}


@pytest.mark.parametrize("cover", COVERS.values(), ids=COVERS)
def test_cover_resting_for_minutes_obscures_and_changes_nothing(cover):
    player = eating(0.8)
    before = player.meal
    said = player.show(cover(served(0.8)), 4) + player.show(cover(served(0.8)), 180, fps=0.5)
    assert {(a.state, a.reason, a.meal.remaining) for a in said} == {(State.OBSCURED, "covered", before.remaining)}
    player.show(served(0.65))
    assert (player.state, player.meal.meal_id, player.meal.flags) == (State.EATING, before.meal_id, set())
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
    assert (player.state, player.meal.flags) == (State.EATING, set())
    assert player.meal.remaining >= 0.97


@pytest.mark.parametrize("reason", FAULTS)
def test_bad_view_says_why_and_keeps_the_value(reason):
    player = eating(0.5)
    remaining = player.meal.remaining
    said = player.show(FAULTS[reason](served(0.5)), 20)
    assert {(a.state, a.reason, a.meal.remaining) for a in said} == {(State.OBSCURED, reason, remaining)}
    assert player.meal.last_seen_s <= player.time_s - 20
    player.show(served(0.5), 1)
    assert player.state is State.EATING


def test_patch_of_glare_over_the_food():
    player = eating()
    player.show(with_napkin(served(), "plate", (255, 255, 255), (256, 192), 200), 10)
    assert (player.state, player.meal.remaining) == (State.OBSCURED, 1.0)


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
    assert (player.meal.remaining, player.meal.served_px, player.meal.flags) == (
        before.remaining,
        before.served_px,
        set(),
    )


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
def test_no_baseline_is_taken_without_a_clear_view(shown, reason):
    assert {(a.state, a.reason, a.meal) for a in Player().show(shown(), 10)} == {(State.OBSCURED, reason, None)}


def test_camera_fault_keeps_the_value():
    player = eating(0.5)
    said = player.tracker.camera_fault("stalled", player.time_s + 100)
    assert (said.state, said.reason, said.meal.remaining) == (State.CAMERA_FAULT, "stalled", player.meal.remaining)
