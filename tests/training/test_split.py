from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from platewatch.training.datasets.check import read_labelled_set
from platewatch.training.datasets.folder import Example, LabelledSet
from platewatch.training.datasets.split import Clues, meals_of, split_by_meal


def meal_count(folder, names, taken=("", "")):
    clues = [Clues(bytes([number]), moment, False) for number, moment in enumerate(taken)]
    return len(set(meals_of([folder / f"{name}.jpg" for name in names], clues, folder)))


@pytest.mark.parametrize(
    ("names", "count"),
    [
        (["tray1-before", "tray1-leftover2"], 1),
        (["tray1-before", "tray2-before"], 2),
        (["meal3_0001", "meal3_0420"], 1),
        (["frame_000001", "frame_000900"], 1),
        (["train/a_jpg.rf.12ab", "valid/a_jpg.rf.99ff"], 1),
        (["images/monday/x", "images/monday/y"], 1),
        (["images/monday/0001", "images/tuesday/0002"], 2),
        (["IMG_0001", "IMG_0002"], 2),
        (["20221123174818_357", "20221123181658_276"], 1),
        (["20221123174818_357", "20221124181658_276"], 2),
    ],
)
def test_meals_by_name(tmp_path, names, count):
    assert meal_count(tmp_path, names) == count


def test_meals_by_exif_time_unless_a_file_states_them(tmp_path):
    taken = ("2026:03:01 12:00:00", "2026:03:01 12:20:00")
    assert meal_count(tmp_path, "ab", taken) == 1
    (tmp_path / "meals.csv").write_text("image,meal\na,1\nB.JPG,2\n")
    assert meal_count(tmp_path, "ab", taken) == 2


def test_frames_with_unrelated_names_are_known_by_their_food(own_set):
    for part, suffix in (("images", "jpg"), ("masks", "png")):
        (own_set / part / f"3b.{suffix}").write_bytes((own_set / part / f"3.{suffix}").read_bytes())
    meals = read_labelled_set(own_set).meals
    assert meals[-1] == meals[-2] != meals[0]


@given(st.lists(st.tuples(st.integers(0, 12), st.sampled_from(["train"] * 20 + ["valid"])), min_size=1, max_size=90))
def test_no_meal_straddles_the_split(photos):
    examples = [Example(Path("set", part, f"{n}.jpg"), Path(str(meal))) for n, (meal, part) in enumerate(photos)]
    labelled = LabelledSet(Path("set"), "YOLO", [], examples, [meal for meal, _ in photos], np.zeros(256))
    trained, held_out = split_by_meal(labelled, 0.2)
    assert trained and len(trained) + len(held_out) == len(examples)
    assert not {example.mask for example in trained} & {example.mask for example in held_out}
