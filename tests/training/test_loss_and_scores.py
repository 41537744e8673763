import numpy as np
import pytest
import torch
from pytest import approx
from sklearn.metrics import jaccard_score

from training.datasets.class_list import NOT_FOOD, SOME_FOOD, STARTER_CLASSES, UNLABELLED
from training.datasets.class_list import STARTER_LABELS as LABELS
from training.loss import PartialLabelLoss
from training.scores import Confusion


@pytest.mark.parametrize(
    ("label", "predicted", "agrees"),
    [
        (LABELS["rice"], "rice", True),
        (LABELS["rice"], "grains", False),
        (SOME_FOOD, "grains", True),
        (SOME_FOOD, "drink", False),
        (NOT_FOOD, "plate", True),
        (NOT_FOOD, "drink", True),
        (NOT_FOOD, "rice", False),
        (UNLABELLED, "rice", True),
        (UNLABELLED, "background", True),
    ],
)
def test_loss_punishes_only_what_the_label_rules_out(label, predicted, agrees):
    scores = torch.zeros(1, len(LABELS), 8, 8)
    scores[:, LABELS[predicted]] = 20
    loss = PartialLabelLoss(STARTER_CLASSES)(scores, torch.full((1, 32, 32), label, dtype=torch.uint8))
    assert loss < 0.01 if agrees else loss > 5


def test_scores_of_a_worked_case():
    rice, fruit, drink = LABELS["rice"], LABELS["fruit"], LABELS["drink"]
    truth = np.array([[rice, rice, rice, SOME_FOOD, NOT_FOOD, NOT_FOOD, UNLABELLED]], np.uint8)
    predicted = np.array([[rice, fruit, 0, rice, drink, rice, rice]], np.uint8)
    confusion = Confusion.of(STARTER_CLASSES, truth, predicted)
    assert confusion.food_iou() == approx(3 / 5)
    assert confusion.iou_by_class() == approx({"not food": 1 / 3, "rice": 1 / 4})


def test_scores_agree_with_scikit_learn():
    truth, predicted = np.random.default_rng(0).choice([0, 4, 5, 9], (2, 40, 40)).astype(np.uint8)
    confusion = Confusion.of(STARTER_CLASSES, truth, predicted)
    assert confusion.mean_iou() == approx(jaccard_score(truth.ravel(), predicted.ravel(), average="macro"))
