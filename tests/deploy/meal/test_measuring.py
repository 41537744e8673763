import numpy as np
import pytest
from pytest import approx

from platewatch.deploy.meal.record import State
from platewatch.deploy.perception.observation import Roles
from platewatch.training.datasets.class_list import STARTER_CLASSES, describe_class
from platewatch.training.drawing import foods
from platewatch.training.drawing.sprite import Canvas, Sprite
from tests.support.player import ExactViewer, Player, eating, remaining_of, states_of
from tests.support.scenes import (
    LABELS,
    Plate,
    food_px,
    laid_on,
    reframed,
    relabelled,
    scene,
    served,
    true_remaining,
    with_cutlery,
    with_roll,
)

LEFT_PLATE = Plate(centre=(135, 192), width_px=200)
RIGHT_PLATE = Plate(centre=(370, 192), width_px=200, foods=("carrots",), heap=0.55)


def test_bare_table_and_clean_plate_start_no_meal():
    player = Player()
    said = player.show(scene()) + player.show(served(0))
    assert states_of(said) == {State.WAITING}
    assert not player.all_events


@pytest.mark.parametrize("fps", [1, 5, 30])
def test_meal_keeps_the_promised_times_at_any_frame_rate(fps):
    player = Player(fps=fps)
    said = player.show(served(), 3)
    assert said[0].state is State.SERVING
    assert said[0].meal is None
    assert player.state is State.EATING
    assert player.meal.remaining == 1
    player.show(served(0.6), 3)
    assert player.meal.remaining == approx(true_remaining(0.6), abs=0.02)
    player.show(served(0), 5)
    assert player.state is State.EMPTY
    assert player.meal.remaining == 0
    assert player.event_types == ["meal_started", "plate_empty"]


def test_each_group_goes_down_by_itself():
    player = eating((0, 1, 1))
    assert {name: food.remaining for name, food in player.meal.foods.items()} == approx(
        {"rice": 0, "protein": 1, "vegetables": 1}, abs=0.02
    )
    assert player.meal.served_px == approx(food_px(served()), rel=0.03)


@pytest.mark.parametrize(("side_px", "state"), [(12, State.EATING), (6, State.EMPTY)])
def test_one_bite_blocks_empty_but_a_crumb_does_not(side_px, state):
    piece = Sprite(np.full((8, 8, 3), (40, 70, 130), np.uint8), np.full((8, 8), 255, np.uint8), LABELS["protein"])
    player = eating(0.5)
    player.show(laid_on(served(0), piece, (304, 192), side_px), 6)
    assert player.state is state
    assert (player.meal.remaining > 0) == (state is State.EATING)


@pytest.mark.parametrize(
    "moved",
    [
        *[lambda s, zoom=zoom: reframed(served(s), zoom) for zoom in (0.7, 0.9, 1.1, 1.43)],
        *[lambda s, x=x: served(s, centre=(256 + x, 192)) for x in (3, 12, 120)],
        *[lambda s, turn=turn: served(s, turn_deg=turn) for turn in (15, 60, 180)],
        lambda s: reframed(served(s), 0.8, (60, -30), 70),
    ],
)
def test_moving_plate_or_camera_changes_nothing_and_eating_still_shows(moved):
    player = eating(0.6)
    said = player.show(moved(0.6), 5)
    assert states_of(said) == {State.EATING}
    assert remaining_of(said) == approx(true_remaining(0.6), abs=0.05)
    player.show(moved(0.35))
    assert player.meal.remaining == approx(true_remaining(0.35), abs=0.03)
    assert "second_helping" not in player.meal.flags


def test_camera_that_backs_away_slowly():
    player = eating(0.6)
    for zoom in np.linspace(1, 0.7, 60):
        player.show(reframed(served(0.6), zoom), 0.2)
        assert player.meal.remaining == approx(true_remaining(0.6), abs=0.05)


def test_slow_serving_sets_the_baseline_at_the_full_plate():
    player = Player()
    for left in [(1, 0, 0), (1, 1, 0), (1, 1, 0.5), 1.0, 0.5]:
        player.show(served(left), 6)
    assert player.meal.remaining == approx(true_remaining(0.5), abs=0.02)
    assert player.meal.served_px == approx(food_px(served()), rel=0.03)
    assert "second_helping" not in player.meal.flags


def test_small_growth_is_spreading():
    player = eating(0.8, 0.65, 0.5, 0.58)
    assert player.meal.served_px == approx(food_px(served()), rel=0.03)
    assert not player.meal.flags


@pytest.mark.parametrize("stages", [[1.0], [0.42, 0.54, 0.66, 0.78, 1.0]], ids=["at once", "spoon by spoon"])
def test_large_growth_is_a_second_helping(stages):
    player = eating(0.75, 0.6, 0.45, 0.3, *stages)
    total = 2 - true_remaining(0.3)
    assert player.meal.served_px == approx(total * food_px(served()), rel=0.03)
    assert player.meal.remaining == approx(1 / total, abs=0.03)
    assert player.meal.flags == {"second_helping"}


def test_flicker_between_groups_is_neither_eaten_nor_served():
    player = eating()
    for left in [1.0, (1, 0.5, 1), (1, 0, 1)]:
        for seconds in (0.2, 4):
            player.show(served(left), seconds)
            player.show(relabelled(served(left), rice="grains"), seconds)
    assert {name: food.remaining for name, food in player.meal.foods.items()} == approx(
        {"rice": 1, "protein": 0, "vegetables": 1}, abs=0.03
    )


def test_still_scene_does_not_jitter_with_noise_and_flickering_outlines():
    player, rng, still = eating(0.6), np.random.default_rng(0), served(0.6)
    first = len(player.assessments)
    for _ in range(40):
        labels = still.labels.copy()
        labels[rng.integers(150, 200) :, rng.integers(270, 300) :][:16, :16] = LABELS[rng.choice(["plate", "protein"])]
        noisy = np.clip(still.image * rng.normal(1, 0.02) + rng.normal(0, 5, still.image.shape), 0, 255)
        player.show(Canvas(noisy.astype(np.uint8), labels), rng.choice([0.2, 2]))
    assert np.ptp(remaining_of(player.assessments[first:])) <= 0.01


def test_abrupt_cut_is_a_drop_but_keeps_the_earlier_value():
    player = eating(0.8, 0.1)
    assert player.meal.remaining == approx(true_remaining(0.1), abs=0.02)
    assert player.meal.flags == {"sudden_drop"}
    assert player.meal.remaining_before_drop == approx(true_remaining(0.8), abs=0.02)


def test_sauce_wiped_over_the_plate_is_no_cover():
    player = Player()
    player.show(served(foods=("meat",), heap=0.4))
    gravy = Sprite(np.full((64, 64, 3), (125, 150, 185), np.uint8), np.full((64, 64), 255, np.uint8), LABELS["plate"])
    player.show(laid_on(served(0), gravy, (256, 192), 130), 5)
    assert player.state is State.EMPTY


@pytest.mark.parametrize("kind", ["fork", "spoon"])
def test_cutlery_neither_obscures_nor_eats(kind):
    player = eating()
    said = player.show(with_cutlery(served(), kind), 10)
    assert states_of(said) == {State.EATING}
    assert player.meal.remaining >= 0.97
    player.show(with_cutlery(served(0), kind), 5)
    assert player.state is State.EMPTY


def test_last_bite_under_a_spoon_is_not_empty():
    bite = laid_on(
        served(0), foods.heap(np.random.default_rng(0), foods.FOODS["meat"], LABELS["protein"]), (264, 192), 20
    )
    player = eating()
    player.show(bite)
    player.show(with_cutlery(bite, "spoon"), 20)
    assert not player.ever_empty


def test_plates_that_touch_are_measured_apart():
    plates = [Plate(centre=centre, width_px=170) for centre in [(170, 110), (338, 110), (254, 255)]]
    player = Player()
    player.show(scene(*plates))
    assert [dish.baseline_area_px * 16 for dish in player.tracker.current.saved().progress.dishes] == approx(
        [np.pi * 85**2] * 3, rel=0.08
    )


def test_plate_that_leaves_is_not_eaten_and_blocks_empty():
    player, both = Player(), scene(LEFT_PLATE, RIGHT_PLATE)
    player.show(both)
    player.show(scene(LEFT_PLATE), 60)
    assert player.state is State.EATING
    assert player.meal.remaining == 1
    assert "dish_missing" in player.assessments[-1].flags
    player.show(scene(Plate(0, LEFT_PLATE.centre, 200)), 10)
    assert player.meal.remaining == approx(1 - food_px(scene(LEFT_PLATE)) / food_px(both), abs=0.03)
    assert not player.ever_empty


def test_roll_that_is_picked_up_and_does_not_come_back_is_eaten():
    player = Player()
    player.show(with_roll(served()))
    player.show(served(), 60)
    assert player.meal.remaining == approx(food_px(served()) / food_px(with_roll(served())), abs=0.03)
    player.show(served(0), 10)
    assert player.state is State.EMPTY


def test_roll_that_is_cleared_with_its_tray_is_not_eaten():
    player = Player()
    player.show(with_roll(served()))
    player.show(served(), 3)
    player.show(scene(), 35, fps=2)
    [meal] = player.events("meal_ended")
    assert meal.remaining == approx(1, abs=0.03)


def test_roll_in_the_hand_keeps_a_bare_plate_from_empty():
    player = Player()
    for left in (1.0, 0.5, 0):
        player.show(with_roll(served(left)))
    player.show(served(0), 4)
    player.show(with_roll(served(0)))
    assert not player.ever_empty


def test_clean_side_plate_does_not_stand_in_for_a_plate_taken_away():
    side_plate = Plate(0, RIGHT_PLATE.centre, 200)
    player = Player()
    player.show(scene(LEFT_PLATE, side_plate))
    player.show(scene(side_plate), 40)
    assert [meal.remaining for meal in player.events("meal_ended")] == [1.0]


def test_dish_brought_later_joins_the_meal():
    player = Player()
    for plates in [
        [LEFT_PLATE],
        [Plate(0.7, LEFT_PLATE.centre, 200)],
        [Plate(0.7, LEFT_PLATE.centre, 200), RIGHT_PLATE],
    ]:
        player.show(scene(*plates), 4)
    assert player.meal.served_px == approx(food_px(scene(LEFT_PLATE, RIGHT_PLATE)), rel=0.03)
    assert "second_helping" in player.meal.flags


def test_neighbours_plate_at_the_border_is_left_out():
    neighbour = Plate(centre=(505, 192))
    player = Player()
    player.show(scene(LEFT_PLATE, neighbour))
    player.show(scene(Plate(0, LEFT_PLATE.centre, 200), neighbour), 5)
    assert player.state is State.EMPTY


def test_drink_is_reported_but_not_counted():
    player = Player()
    player.show(relabelled(scene(LEFT_PLATE, RIGHT_PLATE), vegetables="drink"))
    assert player.assessments[-1].drink_present
    assert set(player.meal.foods) == {"rice", "protein"}


@pytest.mark.parametrize(("heap", "flagged"), [(0.4, False), (1.0, True)])
def test_food_from_wall_to_wall_has_unknown_depth(heap, flagged):
    player = Player()
    player.show(served(foods=("lentils",), heap=heap))
    assert ("depth_unknown" in player.meal.flags) == flagged


@pytest.mark.parametrize(("last", "state"), [(lambda: served(0), State.EMPTY), (scene, State.OBSCURED)])
def test_model_without_plate_or_hand_classes_tells_eaten_from_taken_away(last, state):
    roles = Roles([describe_class(i, "table" if i < 4 else c.name) for i, c in enumerate(STARTER_CLASSES)])
    player = eating(0.6, viewer=ExactViewer(roles))
    assert player.meal.remaining == approx(true_remaining(0.6), abs=0.03)
    player.show(last(), 6)
    assert player.state is state


def test_frames_that_change_aspect_mid_meal():
    player = eating(0.8)
    for left in (0.8, 0.6):
        whole = served(left)
        player.show(Canvas(whole.image[32:352, 64:448].copy(), whole.labels[32:352, 64:448]))
        assert player.state is State.EATING
        assert player.meal.remaining == approx(true_remaining(left), abs=0.03)


def test_smear_that_passes_for_food_now_and_then_does_not_undo_empty():
    smear = foods.smear(np.random.default_rng(3), LABELS["plate"])
    smeared = laid_on(served(0), smear, (256, 192), 150)
    mistaken = Canvas(smeared.image, smeared.labels.copy())
    mistaken.labels[176:208, 240:272] = LABELS["protein"]
    player = eating(0.5)
    for seconds in (3, 3.2, 3.4, 3.6, 3.8, 4, 4.2):
        player.show(smeared, seconds)
        assert player.state is State.EMPTY
        assert player.meal.remaining == 0
        player.show(mistaken, 0.2)
