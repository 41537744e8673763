import json

import cv2
import numpy as np
import pytest
from PIL import Image
from pytest import approx

from platewatch.training.drawing.meal import RenderedMeal
from tests.support.running import platewatch, refusal
from tests.support.scenes import LABELS


@pytest.fixture
def meal(tmp_path):
    meal = RenderedMeal((801, 603), seed=2)
    for name, bites in (("before.png", 0), ("after.jpg", 3)):
        cv2.imwrite(str(tmp_path / name), meal.after(bites).image)
    return meal


def test_segment(meal, tmp_path):
    platewatch("segment", tmp_path / "before.png", tmp_path / "after.jpg", "--out", tmp_path / "out")
    ends = (".png", ".items.png", ".overlay.jpg")
    written = {path.name for path in (tmp_path / "out").glob("[!.]*")}
    assert written == {"classes.json", "items.json", *(stem + end for stem in ("before", "after") for end in ends)}
    with Image.open(tmp_path / "out" / "before.png") as mask:
        found, drawn = (np.minimum(labels, LABELS["protein"]) for labels in (mask, meal.after(0).labels))
        assert (mask.mode, np.mean(found == drawn) > 0.96) == ("P", True)  # drawn food may get any name and group
    assert json.loads((tmp_path / "out" / "classes.json").read_text())[9] == "rice"


def test_segment_without_the_recogniser_gives_the_segmenters_own_groups(meal, tmp_path):
    platewatch("segment", tmp_path / "before.png", "--recogniser", "off", "--out", tmp_path / "out")
    with Image.open(tmp_path / "out" / "before.png") as mask:
        assert np.mean(np.asarray(mask) == meal.after(0).labels) > 0.96


def test_segment_never_overwrites_a_photo_or_another_result(meal, tmp_path):
    photo = (tmp_path / "before.png").read_bytes()
    assert "overwrite" in refusal("segment", tmp_path / "before.png", "--out", tmp_path)
    (tmp_path / "after.png").write_bytes(photo)
    assert "same name" in refusal("segment", tmp_path, "--out", tmp_path / "out")
    assert (tmp_path / "before.png").read_bytes() == photo


def test_segment_goes_on_past_a_bad_photo_and_names_it(meal, tmp_path):
    (tmp_path / "bad.jpg").write_text("not a photo")
    result = platewatch("segment", tmp_path, "--out", tmp_path / "out", check=False)
    assert (result.returncode, "bad.jpg cannot be read" in result.stderr) == (1, True)
    assert (tmp_path / "out" / "before.png").exists()


def test_compare(meal, tmp_path):
    command = ["compare", tmp_path / "before.png", tmp_path / "after.jpg", "--json"]
    by_area = ["--basis", "area", "--recogniser", "off"]
    weighed, result = (json.loads(platewatch(*command, *flags).stdout) for flags in ([], by_area))
    assert (weighed["basis"], weighed["remaining"]) == ("amount", approx(0.5, abs=0.15))
    assert (result["remaining"], result["flags"]) == (approx(0.5, abs=0.07), [])
    assert result["foods"]["rice"]["remaining"] == approx(0.5, abs=0.1)


def test_compare_says_its_bounds(meal, tmp_path):
    command = ["compare", tmp_path / "before.png", tmp_path / "after.jpg", "--recogniser", "off"]
    result = json.loads(platewatch(*command, "--json").stdout)
    assert f"({result['remaining_low']:.0%} to {result['remaining_high']:.0%})" in platewatch(*command).stdout


def test_bench():
    result = json.loads(platewatch("bench", "--json", "--frames", 10, "--backend", "onnxruntime").stdout)
    assert 0 < result.pop("median_ms") <= result.pop("p99_ms")
    assert result.pop("precision") in ("int8", "fp32")
    assert result == {"input_size": [576, 320], "backend": "onnxruntime"}
