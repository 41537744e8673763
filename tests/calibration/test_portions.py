import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from platewatch.calibration.densities import Plate, cross_validated, fit_layer, interval_from, relative_error
from platewatch.calibration.weights_file import grams_in, read_weights
from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.media.spreadsheets import Row
from platewatch.deploy.perception.viewer import Viewer
from platewatch.training.drawing.meal import RenderedMeal
from tests.support.running import platewatch


def grams(cell, heading="weight"):
    return grams_in(Row("line 2", {"weight": cell}, {"weight": heading}))


@pytest.mark.parametrize(
    ("cell", "heading", "expected"),
    [
        ("12,5", "grams", 12.5),
        ("1 250", "g", 1250),
        ("8.8E+01", "g", 88),
        ("125 G", "weight", 125),
        ("0,125", "Weight (kg)", 125),
        ("1.250kg", "g", 1250),
        ("2 oz", "mass", 56.7),
        ("93.125", "g", 93.125),
    ],
)
def test_weights_as_people_type_them(cell, heading, expected):
    assert grams(cell, heading) == approx(expected, abs=0.01)


@pytest.mark.parametrize("cell", ["", "1,250", "1.250 g", "-5", "3 cups", "about 20", "nan"])
def test_weights_that_are_not_clear(cell):
    with pytest.raises(UserError, match="line 2"):
        grams(cell)


@given(st.integers(1, 99_999), st.sampled_from(".,"), st.sampled_from(["", " g", "g"]))
def test_any_decimal_mark(tenths, mark, unit):
    assert grams(f"{tenths // 10}{mark}{tenths % 10}{unit}") == approx(tenths / 10)


def test_rows_of_one_photo_add_up(tmp_path):
    (tmp_path / "A.jpg").touch()
    (tmp_path / "w.csv").write_text("Week 3\nPhoto;Food;Weight [kg]\na;rice;0,1\n\nA.JPG;beans;50 g\nTotal;;0,15\n")
    assert read_weights(tmp_path / "w.csv", tmp_path)[tmp_path / "A.jpg"].grams == approx(150)


def test_fit_finds_densities_and_an_interval_that_holds():
    rng, densities = np.random.default_rng(0), np.array([0.4, 1.0, 2.5])
    areas = rng.uniform(0, 100, (400, 3))
    weighed = areas @ densities * np.exp(rng.normal(0, 0.1, len(areas)))
    plates = [
        Plate([np.eye(3)], [row], weight, number)
        for number, (row, weight) in enumerate(zip(areas, weighed, strict=True))
    ]
    fitted, by_area = cross_validated(plates, fit_layer)
    assert relative_error(weighed, fitted) < 0.1 < 0.18 < relative_error(weighed, by_area)
    interval, ratios = interval_from(weighed[:200], fitted[:200]), (weighed / fitted)[200:]
    assert np.mean((interval.low <= ratios) & (ratios <= interval.high)) == approx(interval.coverage, abs=0.06)
    assert interval_from(weighed[:4], fitted[:4]).coverage == 0.8


def test_a_kitchens_own_weights_reach_the_model(tmp_path):
    pytest.importorskip("matplotlib")
    rows, photos = ["image,grams"], []
    for seed in range(12):
        canvas = RenderedMeal((512, 384), seed).after(seed % 4)
        cv2.imwrite(str(tmp_path / f"{seed}.jpg"), canvas.image)
        rows.append(f"{seed},{np.count_nonzero(canvas.labels >= 4) / 50:.1f}")
        photos.append(canvas.image)
    (tmp_path / "w.csv").write_text("\n".join(rows))
    flags = ["--plate-mm", 260, "--out", tmp_path / "own.onnx", "--json"]
    result = json.loads(platewatch("calibrate", "portions", tmp_path, tmp_path / "w.csv", *flags).stdout)
    assert result["error"] < 0.1 < result["error_before"]
    assert (tmp_path / "own.portions.png").exists()
    platewatch("calibrate", "portions", tmp_path, tmp_path / "w.csv", *flags)  # replaces its own results
    before, after = (Viewer(Segmenter(model)).view(photos[0]) for model in (STARTER_MODEL, tmp_path / "own.onnx"))
    assert np.array_equal(before.labels, after.labels)
    assert after.density[after.food].mean() > 1.2 * before.density[before.food].mean()


def weighed(folder, lines):
    (folder / "a.jpg").touch()
    (folder / "w.csv").write_text(lines.replace("|", "\n"))
    return read_weights(folder / "w.csv", folder)[folder / "a.jpg"].grams


@pytest.mark.parametrize(
    "lines",
    [
        "image,item,weight|a,rice,200|a,dim sum,118|a,Total,318",
        "image,weight,note|a,200,|a,118,|a,318,TOTAL:",
        "image,food,weight|a,Total weight (g),318|a,rice,200|a,fish,118|,Grand total,318",
        "image,food,weight|a,rice,100|a,fish,100|a,Sub-total,200|a,pear,118|a,Meal total,318",
        "image,food,weight|a,rice,200|a,fish,118|a Total,,318",
        "image,food,weight|a,Total,318",
        "image,food,weight|a,rice,218|a,Total yoghurt,100",
        "image,food,weight|a,rice,159|a,fish,100|a,pear,59",
        "image,weight|a,159|a,159",
        "image,net weight,protein (g)|a,318,20",
        "image,weight without plate|a,318",
        "image,weight,unit|a,0.2,kg|a,118,g",
    ],
)
def test_a_dish_is_counted_once(tmp_path, lines):
    assert weighed(tmp_path, lines) == approx(318)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("image,weight with plate,weight of plate,net weight|a,689,371,318", "several columns"),
        ("image,weight before,weight after|a,318,20", "several columns"),
        ("image,weight,tare|a,689,371", "several columns"),
        ("image,grams,plate (g)|a,689,371", "several columns"),
        ("image,weight incl. plate|a,689", "count the plate"),
        ("image,food,weight|a,rice,318|a,empty plate,371", "is not food"),
        ("image,food,weight|a,rice,200|a,Total,318", "other rows make 200 g"),
        ("image,weight|a,200|a,118|a,318", "line 4 weighs as much"),
        ("image,food,weight|a,rice,200|a,fish,118|a,Total lunch,318", "line 4 weighs as much"),
        ("image,weight,unit|a,3,cups", "not a unit"),
    ],
)
def test_an_ambiguous_sheet_is_refused(tmp_path, lines, cause):
    with pytest.raises(UserError, match=cause):
        weighed(tmp_path, lines)
