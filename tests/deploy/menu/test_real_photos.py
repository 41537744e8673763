"""Menus on real trays, through the commands."""

import json

import numpy as np
import pytest
from PIL import Image

from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.menu.menu import Menu
from tests.support.colour_model import write_video
from tests.support.real_photos import IS_FOOD, photos
from tests.support.running import platewatch, replay, stored
from tests.support.scenes import LABELS

TRAY_1 = "item,kcal\npasta with pesto,400\npork loin steak,250\nborlotti beans,120\ncrusty white roll,150\n"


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
    assert (named["grains"], named["legumes"]) == ("pasta al pesto", "fagioli")
    assert "fagioli" in platewatch("menu", menu).stdout
    monkeypatch.setenv("PLATEWATCH_CACHE", str(tmp_path / "another device"))
    assert len(Menu(menu, recogniser, Segmenter(STARTER_MODEL)).items) == 5
