from dataclasses import replace

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytest import approx

from platewatch.deploy.cameras.skipping import Pace
from platewatch.deploy.meal.food import Food
from platewatch.deploy.meal.ledger import Balance, Ledger
from platewatch.deploy.meal.record import EndReason, State
from platewatch.deploy.meal.settings import MealSettings
from platewatch.training.drawing.sprite import Canvas
from tests.support.player import ExactViewer, Player, eating, remaining_of
from tests.support.scenes import (
    LABELS,
    SIZE,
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


servings = foods.filter(lambda food: food.area)


def opened_with(food):
    return Ledger(Balance(food, food, food), MealSettings())


def of_group(group, area, weight):
    return Food(np.eye(4)[group] * area, np.eye(4)[group] * weight)


@example(of_group(3, 43, 10.75), [(of_group(3, 42, 42), 0.2), (of_group(0, 41, 82), 0.2), (of_group(2, 64, 64), 0.2)])
@given(servings, st.lists(st.tuples(foods, st.sampled_from([0.2, 5])), max_size=12))
def test_ledger_stays_within_what_was_served(food, later):
    ledger, time_s = opened_with(food), 0.0
    for seen, after_s in later:
        time_s += after_s
        ledger.enter(seen, time_s, ledger.would_be_served(seen, in_hand=0))
        balance = ledger.balance
        assert balance.left.area == approx(seen.area, abs=1e-6)
        assert balance.left.areas.min() > -1e-6
        assert balance.left.weights.min() > -1e-6
        assert balance.served.weights.min() > -1e-6
        assert (balance.served.areas > food.areas - 1e-6).all()
        assert 0 <= balance.remaining <= 1
        assert (balance.remaining == 0) == (not seen.area)


@given(servings, st.permutations(range(4)))
def test_food_that_only_changes_group_changes_nothing(food, order):
    ledger = opened_with(food)
    ledger.enter(Food(food.areas[order], food.weights[order]), 1.0)
    assert ledger.balance.left.areas == approx(food.areas)
    assert ledger.balance.left.weights == approx(food.weights)


class WeighingViewer(ExactViewer):
    level = 40  # of the model's mass output, the same all over

    def view(self, image, resized):
        view = super().view(image, resized)
        return replace(view, mass=np.full(view.labels.shape, self.level, np.uint8))


@settings(max_examples=10)
@given(st.integers(5, 250), st.sampled_from([1.0, 0.8]))
def test_food_that_only_changes_density_changes_nothing(level, zoom):
    player = eating(0.7, viewer=(viewer := WeighingViewer()))
    before, viewer.level = player.meal.remaining, level
    player.show(reframed(served(0.7), zoom), 6)
    assert player.meal.remaining == approx(before, abs=0.03)


@settings(max_examples=10)
@given(st.integers(5, 250), st.sampled_from([0.85, 0.6]))
def test_weight_moves_the_way_that_area_does_and_not_far_beyond(level, left):
    player = Player(viewer := WeighingViewer(), pace=Pace.ON_REQUEST)
    player.tracker.start_meal(None)
    player.step(served(), 20, is_asked_for=True)
    viewer.level = level
    said = player.step(served(left, turn_deg=40), 20, is_asked_for=True)
    by_area, ratio = 1 - true_remaining(left), MealSettings.max_density_ratio
    assert by_area / ratio - 0.02 <= 1 - said.meal.remaining <= by_area * ratio + 0.02


@settings(max_examples=40)
@given(st.sampled_from([0.3, 0.6, 1.0]), st.lists(disturbances, min_size=1, max_size=4))
def test_nothing_but_eating_changes_the_reading(left, steps):
    player = eating(left)
    first = len(player.assessments)
    for disturb in steps:
        player.show(disturb(served(left)), 3)
        player.show(served(left), 2)
    assert remaining_of(player.assessments[first:]) == approx(true_remaining(left), abs=0.05)
    assert player.state is State.EATING
    assert player.event_types == ["meal_started"]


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
    assert all(
        0 <= m.remaining_low <= m.remaining <= m.remaining_high <= 1 for a in player.assessments if (m := a.meal)
    )
    assert [m.meal_id for m in player.events("meal_started")] == [m.meal_id for m in player.events("meal_ended")]
