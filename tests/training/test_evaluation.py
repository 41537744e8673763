"""`evaluate` cannot be made to flatter a model."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from pytest import approx

from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.inference.model_file import read_model
from platewatch.deploy.media.photos import read_photo
from platewatch.training.datasets.class_list import UNLABELLED
from platewatch.training.datasets.fingerprints import Fingerprints
from platewatch.training.scoring.evaluation import evaluate_model
from platewatch.training.starter.sources import SOURCES
from tests.support.colour_model import COLOURS_BGR, with_bites

PHOTOS = [with_bites([place], 0.5) for place in ((-0.4, 0), (0.1, 0.4))]


def write_set(folder, food="porridge", not_food=0):
    for part in ("images", "masks"):
        (folder / part).mkdir()
    for number, photo in enumerate(PHOTOS):
        cv2.imwrite(str(folder / "images" / f"{number}.jpg"), photo)
        mask = np.where((photo == COLOURS_BGR["porridge"]).all(axis=2), 1, not_food)
        cv2.imwrite(str(folder / "masks" / f"{number}.png"), mask.astype(np.uint8))
    (folder / "classes.json").write_text(json.dumps(["table", food]))
    return folder


@pytest.mark.parametrize(("food", "mean_iou"), [("Porridge", 1), ("gruel", 0.5)])
def test_a_class_that_the_model_lacks_scores_nothing(colour_model, tmp_path, food, mean_iou):
    scores = evaluate_model(colour_model, write_set(tmp_path, food)).scores()
    assert (scores["food_iou"], scores["mean_iou"]) == approx((1, mean_iou), abs=0.08)


def test_masks_of_food_alone_give_recall_and_no_iou(colour_model, tmp_path):
    scores = evaluate_model(colour_model, write_set(tmp_path, not_food=UNLABELLED)).scores()
    assert (scores["food_iou"], scores["mean_iou"], scores["food_recall"]) == (None, None, approx(1, abs=0.05))


def test_training_photo_is_known_when_scaled_and_saved_again(colour_model, tmp_path):
    model, trained_on = read_model(colour_model), Fingerprints(None).stored_with([cv2.resize(PHOTOS[0], (1280, 960))])
    replace(model, info=model.info.model_copy(update={"trained_on": trained_on})).write(tmp_path / "copy.onnx")
    assert evaluate_model(tmp_path / "copy.onnx", write_set(tmp_path)).scores()["photos"] == 1


def test_starter_model_knows_its_own_photos(data):
    seen, source = Fingerprints(read_model(STARTER_MODEL).info.trained_on), SOURCES["school-lunch"]
    assert [read_photo(part(data)[0]) in seen for part in (source.photos, source.held_back)] == [True, False]
