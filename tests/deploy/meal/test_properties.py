import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from platewatch.deploy.meal.ledger import Ledger
from platewatch.deploy.meal.record import EndReason, State
from platewatch.deploy.meal.weighing import MAX_DENSITY_RATIO, Food
from platewatch.training.drawing.sprite import Canvas
from tests.support.scenes import (
    LABELS,
    SIZE,
    Player,
    eating,
    reframed,
    scene,
    served,
    true_remaining,
    with_arm,
    with_cutlery,
    with_lid,
    with_napkin,
)

amounts = st.lists(st.integers(0, 5000), min_size=4, max_size=4).map(lambda values: np.array(values, float))
place = st.tuples(st.integers(180, 330), st.integers(130, 250))
mistake = st.sampled_from(["background", "hand", "plate", "utensil"])
disturbances = st.one_of(
    st.just(lambda c: c),
    st.just(lambda c: scene()),
    st.just(with_lid),
    st.builds(lambda at: lambda c: with_cutlery(c, centre=at), place),
    st.builds(lambda seen_as, at: lambda c: with_napkin(c, seen_as, centre=at), mistake, place),
    st.builds(lambda seen_as, at: lambda c: with_arm(c, seen_as, (at[0] + 180, at[1])), mistake, place),
    st.builds(lambda zoom, x: lambda c: reframed(c, zoom, (x, 0)), st.floats(0.7, 1.3), st.integers(-250, 250)),
    st.just(lambda c: Canvas(c.image // 20, served(0).labels)),
)


densities = st.lists(st.floats(0.1, 6), min_size=4, max_size=4).map(np.array)
foods = st.builds(lambda areas, density: Food(areas, areas * density), amounts, densities)


@given(foods.filter(lambda food: food.area_px), st.lists(st.tuples(foods, st.booleans()), max_size=12))
def test_ledger_stays_within_what_was_served(food, later):
    ledger = Ledger.opened_with(food)
    for seen, is_eaten in later:
        served_before, food = ledger.served, food.changed_to(seen, is_eaten)
        ledger.enter(food)
        assert ledger.left_px == approx(seen.area_px, abs=1e-6)
        assert (ledger.left.areas > -1e-6).all() and (ledger.left.weights > -1e-6).all()
        assert (ledger.served.areas >= served_before.areas).all()
        assert 0 <= ledger.remaining_rounded <= 1
        assert (ledger.remaining_rounded == 0) == (not seen.area_px)


@given(foods.filter(lambda food: food.area_px), st.permutations(range(4)), densities)
def test_food_that_only_changes_group_or_density_changes_nothing(food, order, density):
    ledger = Ledger.opened_with(food)
    ledger.enter(food.changed_to(Food(food.areas[order], food.areas[order] * density), is_eaten=True))
    assert ledger.left.areas.tolist() == ledger.served.areas.tolist() == food.areas.tolist()
    assert ledger.left.weights == approx(food.weights, abs=1e-6)


@given(foods.filter(lambda food: food.area_px), foods.filter(lambda food: food.area_px))
def test_weight_moves_the_way_that_area_does_and_not_far_beyond(food, seen):
    by_area = seen.area_px / food.area_px - 1
    by_weight = food.changed_to(seen, is_eaten=True).weights.sum() / food.weights.sum() - 1
    low, high = sorted([by_area / MAX_DENSITY_RATIO, by_area * MAX_DENSITY_RATIO])
    assert low - 1e-6 <= by_weight <= high + 1e-6


@settings(max_examples=40)
@given(st.sampled_from([0.3, 0.6, 1.0]), st.lists(disturbances, min_size=1, max_size=4))
def test_nothing_but_eating_changes_the_reading(left, steps):
    player = eating(left)
    first = len(player.assessments)
    for disturb in steps:
        player.show(disturb(served(left)), 3)
        player.show(served(left), 2)
    assert [a.meal.remaining for a in player.assessments[first:]] == approx(
        [true_remaining(left)] * (len(player.assessments) - first), abs=0.05
    )
    assert (player.state, len(player.tracker.events)) == (State.EATING, 1)


@settings(max_examples=25)
@given(st.integers(0, 10_000))
def test_nonsense_from_the_model_gives_well_formed_results(seed):
    rng, player = np.random.default_rng(seed), Player()
    for _ in range(5):
        cell_px = rng.choice([8, 32, 128])
        choices = rng.choice(len(LABELS), rng.integers(1, 5))
        labels = np.kron(rng.choice(choices, (SIZE[1] // cell_px, SIZE[0] // cell_px)), np.ones((cell_px,) * 2))
        player.show(rng.choice([served(), Canvas(served(rng.random()).image, labels.astype(np.uint8))]), 2)
    player.tracker.stop(EndReason.RECORDING_ENDED)
    assert all(0 <= a.meal.remaining <= 1 for a in player.assessments if a.meal)
    assert [m.meal_id for m in player.events("meal_started")] == [m.meal_id for m in player.events("meal_ended")]
