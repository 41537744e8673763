from datetime import datetime

import cv2
import pytest

from platewatch.deploy.assets import RECOGNISER, STARTER_MODEL
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.meal_times import parse_meal_times
from platewatch.deploy.menu.menu import Menu
from tests.support.colour_model import flat_frame
from tests.support.running import platewatch, refusal

NOON = datetime(2027, 1, 5, 12).astimezone()


@pytest.fixture
def menu_of(recogniser, tmp_path):
    def opened(text, meal_times=""):
        (tmp_path / "menu.csv").write_text(text)
        return Menu(tmp_path / "menu.csv", recogniser, Segmenter(STARTER_MODEL), parse_meal_times(meal_times))

    return opened


def names(menu, now=NOON):
    choices = menu.choices(now)
    return choices and [item.name for item in choices.items]


def test_shipped_recogniser_is_small_and_knows_a_thousand_dishes(recogniser):
    assert RECOGNISER.stat().st_size < 40e6
    assert sum(item.group != "waste" for item in recogniser.known.items) >= 1000


def test_known_dishes_need_no_encoder_and_keep_the_kitchens_spelling(menu_of, without_encoder):
    items = menu_of("item,group\nMashed Potato,\nbaked beans,vegetables\ntea,drink").choices(NOON).items
    assert {item.name: item.group for item in items} == {"Mashed Potato": "grains", "baked beans": "vegetables"}


def test_action_comes_from_the_menu_or_the_dish(menu_of):
    items = menu_of("item,action\nplain spaghetti,\nbeef steak,\nrisotto,\ntagliatelle,Cut First").items
    assert [item.action for item in items] == ["twirl", "cut_first", "scoop", "cut_first"]
    with pytest.raises(UserError, match="the action 'sip'"):
        menu_of("item,action\npho,sip")


def test_new_word_without_an_encoder_names_the_ways_out(menu_of, without_encoder):
    with pytest.raises(UserError, match=r"'milchreis'.*`photo`.*platewatch menu"):
        menu_of("item\nMilchreis")


def test_only_this_meals_items_are_chosen_from(menu_of):
    text = "item,date,meal\nrisotto,2027-01-05,Lunch\nquiche,2027-01-05,supper\npho,2027-01-06,lunch\nbagel,,"
    assert names(menu_of(text, "lunch 11:30-13:30, supper 17-19")) == ["risotto", "bagel"]
    assert names(menu_of(text)) == ["risotto", "quiche", "bagel"]


def test_amounts_that_depend_on_an_unknown_meal_are_left_out(menu_of):
    (item,) = menu_of("item,meal,grams,kcal\npho,lunch,300,200\npho,supper,300,400").items
    assert (item.grams, item.kcal) == (300, None)


def test_changed_file_is_picked_up_and_a_broken_one_gives_no_stale_names(menu_of, tmp_path):
    menu = menu_of("item\nrisotto")
    for text, expected in (("item\nquiche\npho", ["quiche", "pho"]), ("nonsense", None), ("item\npho", ["pho"])):
        (tmp_path / "menu.csv").write_text(text)
        assert names(menu) == expected


def test_photo_without_food_is_refused(menu_of, tmp_path):
    cv2.imwrite(str(tmp_path / "bare.png"), flat_frame(None))
    with pytest.raises(UserError, match=r"No food is found in .*bare\.png"):
        menu_of("item,photo\nTagesgericht,bare.png")


def test_menu_with_the_recogniser_off_is_refused(tmp_path):
    assert "set to off" in refusal("segment", tmp_path, "--out", tmp_path, "--menu", "m.csv", "--recogniser", "off")


def test_own_model_keeps_its_classes(colour_model, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), flat_frame(1))
    for name, options in (("named", []), ("plain", ["--recogniser", "off"])):
        platewatch("segment", tmp_path / "a.png", "--model", colour_model, "--out", tmp_path / name, *options)
    named, plain = (cv2.imread(str(tmp_path / name / "a.png")) for name in ("named", "plain"))
    assert (named != plain).mean() < 1e-3  # outlines are smoothed item by item
