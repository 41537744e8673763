import cv2
import numpy as np
import pytest
import torch
from pytest import approx
from scipy.ndimage import binary_erosion
from scipy.spatial import KDTree
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, jaccard_score

from platewatch.training.datasets.class_list import NOT_FOOD, SOME_FOOD, STARTER_CLASSES, UNLABELLED
from platewatch.training.datasets.class_list import STARTER_LABELS as LABELS
from platewatch.training.loss import PartialLabelLoss
from platewatch.training.schedule import PaperSchedule
from platewatch.training.scoring.boundaries import boundary_f1
from platewatch.training.scoring.scores import Confusion, mean_of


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
    accuracy = mean_of(confusion.accuracy(target) for target in confusion.present().values())
    assert accuracy == approx(balanced_accuracy_score(truth.ravel(), predicted.ravel()))
    assert np.array_equal(confusion.counts[:12], confusion_matrix(truth.ravel(), predicted.ravel(), labels=range(12)))


@pytest.mark.parametrize(
    ("edge", "extra_edge", "score"), [(150, None, 1), (153, None, 1), (154, None, 0), (150, 50, 2 / 3)]
)
def test_boundary_f1_of_worked_cases(edge, extra_edge, score):
    """The diagonal is 500 pixels, so the tolerance is 3.75."""
    columns = np.tile(np.arange(400), (300, 1))
    predicted = (columns < edge) & (columns >= (extra_edge or 0))
    assert boundary_f1(columns < 150, predicted, columns >= 0) == approx(score)


def test_boundary_f1_agrees_with_scipys_nearest_neighbours():
    noise = [
        cv2.resize(n, (400, 300), interpolation=cv2.INTER_CUBIC) for n in np.random.default_rng(0).random((2, 6, 8))
    ]
    truth, predicted = noise[0] > 0.5, noise[0] + 0.2 * noise[1] > 0.6
    first, second = (np.argwhere(mask & ~binary_erosion(mask, border_value=1)) for mask in (truth, predicted))
    recall, precision = (np.mean(KDTree(b).query(a)[0] <= 3.75) for a, b in ((first, second), (second, first)))
    assert boundary_f1(truth, predicted, np.ones_like(truth)) == approx(2 / (1 / precision + 1 / recall))


def test_papers_rate_halves_every_150_epochs():
    rates = [PaperSchedule(steps=400 * 100).rate_at(epoch * 100) for epoch in (0, 149, 150, 299, 300, 399)]
    assert rates == [1e-3, 1e-3, 5e-4, 5e-4, 2.5e-4, 2.5e-4]
