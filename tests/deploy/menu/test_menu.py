import json
from datetime import datetime

import cv2
import numpy as np
import pytest
from PIL import Image

from platewatch.deploy.assets import RECOGNISER, STARTER_MODEL
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.meal_times import parse_meal_times
from platewatch.deploy.menu import words
from platewatch.deploy.menu.menu import Menu
from platewatch.deploy.perception.recogniser import Recogniser
from tests.support.colour_model import flat_frame, write_video
from tests.support.real_photos import IS_FOOD, photos
from tests.support.running import platewatch, refusal, replay, stored
from tests.support.scenes import LABELS

NOON = datetime(2027, 1, 5, 12).astimezone()
TRAY_1 = "item,kcal\npasta with pesto,400\npork loin steak,250\nborlotti beans,120\ncrusty white roll,150\n"


@pytest.fixture(scope="module")
def recogniser():
    return Recogniser(RECOGNISER)


@pytest.fixture
def menu_of(recogniser, tmp_path):
    def opened(text, meal_times=""):
        (tmp_path / "menu.csv").write_text(text)
        return Menu(tmp_path / "menu.csv", recogniser, Segmenter(STARTER_MODEL), parse_meal_times(meal_times))

    return opened


@pytest.fixture
def without_encoder(monkeypatch):
    monkeypatch.setattr(words, "ENCODER_LIBRARIES", ("a_library_that_is_not_installed",))


def names(menu, now=NOON):
    choices = menu.choices(now)
    return choices and [item.name for item in choices.items]


def test_shipped_recogniser_is_small_and_knows_a_thousand_dishes(recogniser):
    assert RECOGNISER.stat().st_size < 40e6
    assert sum(item.group != "waste" for item in recogniser.known.items) >= 1000


def test_known_dishes_need_no_encoder_and_keep_the_kitchens_spelling(menu_of, without_encoder):
    items = menu_of("item,group\nMashed Potato,\nbaked beans,vegetables\ntea,drink").choices(NOON).items
    assert {item.name: item.group for item in items} == {"Mashed Potato": "grains", "baked beans": "vegetables"}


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


def names_by_group(out, stem, truth):
    """The name that most of each true group's pixels have."""
    numbers, listed = np.asarray(Image.open(out / f"{stem}.items.png")), json.loads((out / "items.json").read_bytes())
    groups = [name for name, label in LABELS.items() if IS_FOOD[label] and (truth == label).any()]
    return {group: listed[np.bincount(numbers[truth == LABELS[group]]).argmax()] for group in groups}


def test_segment_names_a_real_tray_from_its_menu(data, tmp_path):
    (tmp_path / "menu.csv").write_text(TRAY_1)
    images, truth = data / "eval/padova/images", photos(data, "padova")["tray1-before"].labels
    platewatch("segment", images / "tray1-before.webp", "--menu", tmp_path / "menu.csv", "--out", tmp_path)
    platewatch("segment", images / "tray3-before.webp", "--out", tmp_path)  # which must leave the first list valid
    expected = {"protein": "pork loin steak", "grains": "pasta with pesto", "legumes": "borlotti beans"}
    assert names_by_group(tmp_path, "tray1-before", truth) == expected
    groups, numbers = (np.asarray(Image.open(tmp_path / f"tray1-before{kind}.png")) for kind in ("", ".items"))
    assert np.array_equal(IS_FOOD[groups], numbers > 0)
    assert np.mean(groups[IS_FOOD[truth]] == truth[IS_FOOD[truth]]) > 0.85


def test_own_model_keeps_its_classes(colour_model, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), flat_frame(1))
    for name, options in (("named", []), ("plain", ["--recogniser", "off"])):
        platewatch("segment", tmp_path / "a.png", "--model", colour_model, "--out", tmp_path / name, *options)
    assert (tmp_path / "named/a.png").read_bytes() == (tmp_path / "plain/a.png").read_bytes()


def test_readings_and_the_record_carry_the_items(data, tmp_path):
    (tmp_path / "menu.csv").write_text(TRAY_1)
    video = write_video(tmp_path / "tray.avi", [photos(data, "padova")["tray1-before"].image] * 25, fps=5)
    first, second = (replay(video, "--menu", tmp_path / "menu.csv", "--state-dir", tmp_path / name) for name in "ab")
    assert [reading["items"] for reading in first] == [reading["items"] for reading in second]
    assert {"pasta with pesto", "pork loin steak", "borlotti beans"} <= set(first[-1]["items"])
    assert stored(tmp_path / "a")[-1]["items"]["pork loin steak"]["eaten_kcal"] == pytest.approx(0, abs=5)


@pytest.fixture
def model_hub(recogniser):
    try:
        pytest.importorskip("huggingface_hub").snapshot_download(recogniser.vocabulary.text_encoder)
    except OSError as error:
        pytest.skip(f"the text encoder cannot be fetched: {error}")


@pytest.mark.slow
@pytest.mark.usefixtures("model_hub", "without_encoder")
def test_words_in_another_language_are_learned_and_carried(data, recogniser, tmp_path, monkeypatch):
    menu = tmp_path / "menu.csv"
    menu.write_text("item\npasta al pesto\ncotoletta di maiale\nfagioli\npanino\ninsalata")
    platewatch("segment", data / "eval/padova/images/tray1-before.webp", "--menu", menu, "--out", tmp_path)
    named = names_by_group(tmp_path, "tray1-before", photos(data, "padova")["tray1-before"].labels)
    assert named == {"protein": "cotoletta di maiale", "grains": "pasta al pesto", "legumes": "fagioli"}
    assert "fagioli" in platewatch("menu", menu).stdout
    monkeypatch.setenv("PLATEWATCH_CACHE", str(tmp_path / "another device"))
    assert len(Menu(menu, recogniser, Segmenter(STARTER_MODEL)).items) == 5
