"""Names in a meal. A stand-in names each food by its class, so that only the meal logic is on trial."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pytest import approx

from platewatch.deploy.meal.comparison import compare_views
from platewatch.deploy.meal.record import Progress, SavedMeal
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.perception.items import Item, NamedFood
from platewatch.deploy.station.namer import NamingQueue
from tests.support.player import Player, eating
from tests.support.scenes import LABELS, Plate, exact_view, food_px, relabelled, scene, served, with_arm

ITEMS = {
    "rice": Item(name="pilau", group="rice", grams=150, kcal=200),
    "protein": Item(name="hummus", group="legumes", protein_g=10),
    "vegetables": Item(name="broccoli", group="vegetables"),
    "grains": Item(name="roll", group="grains"),
}


class ClassNamer:
    def __init__(self):
        self.requests = []

    def __call__(self, _image, view, request):
        self.requests.append(request)
        numbers, labels = np.zeros_like(view.labels), view.labels.copy()
        for number, (seen_as, item) in enumerate(ITEMS.items(), 1):
            cells = request.food & (view.labels == LABELS[seen_as])
            numbers[cells], labels[cells] = number, LABELS[item.group]
        return NamedFood(list(ITEMS.values()), numbers, labels)


@pytest.fixture
def namer():
    return ClassNamer()


def at_once(namer):
    return NamingQueue(namer, None, is_live=False)


def shares(foods):
    return {name: food.remaining for name, food in foods.items()}


def test_each_item_is_followed_and_is_named_once(namer):
    player = eating((1, 0.7, 1), (1, 0.4, 1), (0.7, 0, 1), naming=at_once(namer))
    rice = food_px(served((0.7, 0, 0))) / food_px(served((1, 0, 0)))
    assert shares(player.meal.items) == approx({"pilau": rice, "hummus": 0, "broccoli": 1}, abs=0.06)
    assert len(namer.requests) == 1


def test_groups_follow_the_names_and_the_total_does_not_change(namer):
    stages = [(1, 0.7, 1), (0.7, 0.4, 1)]
    named, plain = eating(*stages, naming=at_once(namer)).meal, eating(*stages).meal
    assert set(named.foods) == {"rice", "legumes", "vegetables"}
    assert named.foods["legumes"].remaining == approx(plain.foods["protein"].remaining, abs=0.01)
    assert named.remaining == plain.remaining


def test_amounts_eaten_are_the_menus_times_the_share_eaten(namer):
    items = eating((0.5, 1, 1), (0, 1, 1), naming=at_once(namer)).meal.items
    assert (items["pilau"].eaten_grams, items["pilau"].eaten_kcal) == approx((150, 200), rel=0.05)
    assert items["hummus"].eaten_protein_g == approx(0, abs=0.5)
    assert "eaten_kcal" not in items["broccoli"].model_dump()


def test_second_helping_is_named_and_counts_as_more_of_the_portion(namer):
    player = eating((0.5, 1, 1), (0, 1, 1), naming=at_once(namer))
    player.show(served(), 8)
    for left in (0.5, 0):
        player.show(served((left, 1, 1)))
    assert set(player.meal.items) == {"pilau", "hummus", "broccoli"}
    assert player.meal.items["pilau"].eaten_grams == approx(300, rel=0.1)
    assert namer.requests[-1].may_be_new


def test_names_hold_when_the_segmenter_changes_its_mind(namer):
    player = eating(naming=at_once(namer))
    player.show(relabelled(served((1, 0.5, 1)), protein="grains"), 10)
    assert set(player.meal.items) == {"pilau", "hummus", "broccoli"}


def test_dish_under_a_hand_is_named_once_it_is_clear(namer):
    player = Player(naming=at_once(namer))
    player.show(scene(), 1)
    player.show(with_arm(served()), 8)
    assert player.meal.items == {}
    player.show(served(), 8)
    assert shares(player.meal.items) == approx(dict.fromkeys(["pilau", "hummus", "broccoli"], 1), abs=0.05)


def test_names_survive_a_restart(namer):
    saved = eating((1, 0.6, 1), (1, 0.3, 1), naming=at_once(namer)).tracker.current.saved()
    stored = SavedMeal(saved.record, Progress.model_validate_json(saved.progress.model_dump_json()))
    player = Player(previous=stored, start_s=20, naming=at_once(namer))
    player.show(served((1, 0.3, 1)), 5)
    assert shares(player.meal.items) == approx(shares(saved.record.items), abs=0.03)
    assert not namer.requests[-1].may_be_new
    player.show(served((1, 0, 1)))
    assert shares(player.meal.items) == approx({"pilau": 1, "hummus": 0, "broccoli": 1}, abs=0.04)


def test_no_live_frame_waits_for_a_name(namer):
    may_answer = threading.Event()
    with ThreadPoolExecutor(1) as executor:
        slow = NamingQueue(lambda *asked: may_answer.wait(30) and namer(*asked), executor, is_live=True)
        player = eating((1, 0.5, 1), naming=slow)
        assert player.meal.remaining < 0.9
        assert player.meal.items == {}
        may_answer.set()
    player.show(served((1, 0.5, 1)), 1)
    assert player.meal.items["hummus"].remaining == approx(0.5, abs=0.08)


def test_late_answer_does_not_land_on_the_next_meal(namer):
    may_answer = threading.Event()
    with ThreadPoolExecutor(1) as executor:
        player = eating(naming=NamingQueue(lambda *asked: may_answer.wait(30) and namer(*asked), executor, True))
        player.show(scene(), 40, fps=1)
        player.show(scene(Plate(foods=("broccoli",), heap=0.6)))
        player.pipeline._naming._executor = None
        may_answer.set()
    player.show(scene(Plate(foods=("broccoli",), heap=0.6)))
    assert set(player.meal.items) == {"broccoli"}


def test_compare_gives_items(namer):
    before, after = exact_view(served()), exact_view(served((1, 0, 1)))
    result = compare_views(before, after, MealSettings(), lambda view, request: namer(None, view, request))
    assert shares(result.items) == approx({"pilau": 1, "hummus": 0, "broccoli": 1}, abs=0.03)
