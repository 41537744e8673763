"""The contract that every network meets."""

import json

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.backend import Backend, Precision
from platewatch.deploy.inference.forms import derive_graph
from platewatch.deploy.inference.model_file import read_model
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.training.datasets.check import read_labelled_set
from platewatch.training.datasets.class_list import STARTER_CLASSES
from platewatch.training.models.catalogue import NETWORKS, load_network, network_named
from platewatch.training.models.segnet import Stage
from platewatch.training.models.unpooling import ComparisonPooling, IndexPooling
from platewatch.training.scoring.evaluation import evaluate_model
from platewatch.training.start import Start
from platewatch.training.train_sets import Choices, train_on_sets
from tests.support.colour_model import write_video
from tests.support.marks import long_training
from tests.support.running import replay
from tests.support.tensorrt_rules import broken_rules

QUICK = ("fpn",)


def plate_of_supper(seed, size=(128, 96)):
    rng = np.random.default_rng(seed)
    mask = np.zeros(size[::-1], np.uint8)
    centre = (size[0] // 2 + int(rng.integers(-6, 6)), size[1] // 2)
    cv2.circle(mask, centre, int(0.42 * min(size)), 1, cv2.FILLED)
    cv2.circle(mask, centre, int(0.24 * min(size)), 2, cv2.FILLED)
    colours = np.array([(70, 60, 50), (225, 225, 225), (40, 170, 60)])
    return (colours[mask] + rng.integers(-9, 9, (*mask.shape, 3))).astype(np.uint8), mask


@pytest.fixture
def small_set(tmp_path):
    for part in ("images", "masks"):
        (tmp_path / part).mkdir()
    for seed in range(4):
        for part, image in zip(("images", "masks"), plate_of_supper(seed), strict=True):
            cv2.imwrite(str(tmp_path / part / f"{seed}.png"), image)
    (tmp_path / "classes.json").write_text(json.dumps(["table", "plate", "supper"]))
    return tmp_path


@pytest.mark.parametrize(
    "name", [n if n in QUICK else pytest.param(n, marks=[pytest.mark.slow, long_training]) for n in NETWORKS]
)
def test_contract(name, small_set):
    is_pyramid = bool(NETWORKS[name].widths)
    spec = network_named(name, "resnet18" if name == "fpn-paper" else None)
    steps, rate = {"fpn": (150, 0.005), "segnet-vgg16": (200, 0.003)}.get(name, (50, 0.002))
    choices = Choices(
        steps=steps, size=(128, 96) if is_pyramid else (64, 64), batch_size=2, learning_rate=rate, composites=False
    )
    train_on_sets([read_labelled_set(small_set)], Start(spec, pretrained=False), choices, small_set / "run")
    model = small_set / "run" / "model.onnx"
    assert evaluate_model(model, small_set).confusion.food_iou() > 0.7

    segmenter, network = Segmenter(model), load_network(model).eval()
    for size in ((131, 77), (65, 203)):
        image = segmenter.resize(plate_of_supper(9, size)[0])
        expected = network(torch.from_numpy(image)[None])["scores"][0].argmax(dim=0).numpy()
        assert np.mean(segmenter.class_map(image) == expected) > 0.98  # the stored weights are FP16

    for precision in (Precision.FP32, Precision.FP16):
        assert broken_rules(derive_graph(read_model(model), (128, 96), Backend.TENSORRT, precision)) == []

    video = write_video(small_set / "meal.avi", [cv2.resize(plate_of_supper(0)[0], (256, 192))] * 30)
    last = replay(video, "--model", model)[-1]
    assert (last["state"], list(last["foods"])) == ("eating", ["supper"])


@given(st.integers(0, 2**32), st.integers(1, 3))
def test_exported_unpooling_is_exactly_pytorchs_ties_included(seed, levels):
    torch.manual_seed(seed)
    values, returning = torch.randint(-1, levels, (2, 3, 6, 8)).float(), torch.randn(2, 3, 3, 4)
    results = []
    for pooling in (IndexPooling(), ComparisonPooling()):
        pooled, places = pooling.pool(
            values.contiguous(memory_format=torch.channels_last if seed % 2 else torch.contiguous_format)
        )
        results.append((pooled, pooling.unpool(returning, places)))
    assert all(torch.equal(*pair) for pair in zip(*results, strict=True))


def test_residual_stage_adds_the_first_result_before_the_last_relu():
    stage, values = Stage(3, "3:4 3:5 1:6*").eval(), torch.randn(1, 3, 8, 8)
    first = stage.layers[0](values).relu()
    assert torch.equal(stage(values), (stage.layers[2](stage.layers[1](first).relu()) + stage.shortcut(first)).relu())


def test_segnet_vgg16_mirrors_vgg16s_thirteen_convolutions():
    with torch.device("meta"):
        network = NETWORKS["segnet-vgg16"].build(STARTER_CLASSES, pretrained=False)
    layers = [(m.in_channels, m.out_channels) for m in network.modules() if isinstance(m, torch.nn.Conv2d)]
    assert len(layers) == 26
    assert [pair[::-1] for pair in layers[1:13]] == layers[24:12:-1]


@pytest.mark.parametrize(("backbone", "cause"), [("nonesuch", "no backbone named"), ("test_vit", "strides 4 to 32")])
def test_unfit_backbone(backbone, cause):
    with pytest.raises(UserError, match=cause):
        network_named("fpn-paper", backbone).build(STARTER_CLASSES, pretrained=False)
