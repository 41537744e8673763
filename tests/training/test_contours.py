import json

import cv2
import numpy as np
import pytest
from pytest import approx

from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.inference.backend import Backend, Precision
from platewatch.deploy.inference.forms import derive_graph
from platewatch.deploy.inference.model_file import read_model
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.perception import last_bite, piece_finder
from platewatch.deploy.perception.outlines import find_outlines
from platewatch.deploy.perception.viewer import Viewer
from platewatch.training.datasets.contour_planes import CONTOUR
from platewatch.training.scoring.contours import ContourScores, matched_count, thinned
from tests.support.marks import long_training
from tests.support.running import platewatch
from tests.support.tensorrt_rules import broken_rules


def lines(*strengths_by_column):
    picture = np.zeros((300, 400), np.float32)
    for column, strength in strengths_by_column:
        picture[:, column] = strength
    return picture


def test_ods_ois_and_ap_of_a_worked_case():
    """In each photo the true line is the stronger, but no one threshold parts them in both."""
    scores = ContourScores()
    for true, false in ((0.92, 0.62), (0.42, 0.22)):
        scores.add(lines((100, CONTOUR)), lines((102, true), (200, false)))
    assert scores.scores() == approx({"ods": 0.8, "ois": 1.0, "ap": (1 + 2 / 3) / 2})


def test_a_doubled_line_is_matched_once():
    assert matched_count(lines((100, 1)) > 0, lines((99, 1), (101, 1)) > 0) == 300


@pytest.mark.parametrize("turn", [lambda picture: picture, np.transpose])
def test_thinning_leaves_the_crest(turn):
    ridge = np.ascontiguousarray(turn(cv2.GaussianBlur(lines((100, 1)), (0, 0), 3)))
    assert np.array_equal(turn(thinned(ridge))[5:-5] > 0.02, lines((100, 1))[5:-5] > 0)


@pytest.mark.parametrize("network", [(each.INPUT_PX, each.OUTPUTS) for each in (piece_finder, last_bite)])
def test_close_ups_pass_the_tensorrt_check(network):
    graph = derive_graph(read_model(STARTER_MODEL), (network[0],) * 2, Backend.TENSORRT, Precision.FP16, network[1])
    assert broken_rules(graph) == []


def test_starter_model_parts_real_pieces_that_touch(data):
    photo, segmenter = cv2.imread(str(data / "eval" / "emprise" / "images" / "frame-09.webp")), Segmenter(STARTER_MODEL)
    view = Viewer(segmenter).view(photo)
    assert 12 <= len(piece_finder.PieceFinder(segmenter, 0.002).find(photo, view, find_outlines(view))) <= 16


@pytest.mark.slow
@long_training
def test_contours_are_added_without_changing_a_class(own_set, tmp_path):
    platewatch(
        "train",
        own_set,
        *"--steps 40 --size 192x160 --batch-size 4 --learning-rate 0.003".split(),
        "--out",
        tmp_path / "a",
    )
    platewatch("contours", tmp_path / "a" / "model.onnx", own_set, "--steps", 100, "--out", tmp_path / "b")
    image = cv2.imread(str(own_set / "images" / "0.jpg"))
    before, after = (Segmenter(tmp_path / name / "model.onnx").class_map(image) for name in "ab")
    assert np.mean(before == after) > 0.995  # the stored weights are FP16
    scored = platewatch("evaluate", tmp_path / "b" / "model.onnx", own_set, "--contours", "--json", "--out", tmp_path)
    assert json.loads(scored.stdout)["contours"]["ods"] > 0.3
