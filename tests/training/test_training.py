import json
import os

import pytest
import torch

from deploy.inference.backend import Backend, Precision
from deploy.inference.forms import derive_graph
from deploy.inference.model_file import read_model
from tests.support.colour_model import write_video
from tests.support.running import platewatch, refusal, replay
from tests.support.tensorrt_rules import broken_rules
from training import trainer
from training.datasets.crops import Crops, PhotoCache, Pool
from training.datasets.folder import read_labelled_set
from training.drawing.meal import RenderedMeal
from training.loss import Learner
from training.models.catalogue import NETWORKS


def test_own_classes_from_photos_to_readings(own_set, tmp_path):
    out = tmp_path / "run"
    trained = platewatch(
        "train",
        own_set,
        "--model",
        "fpn",
        "--steps",
        150,
        "--size",
        "192x160",
        "--batch-size",
        4,
        "--learning-rate",
        0.003,
        "--out",
        out,
    )
    assert "agrees with PyTorch" in trained.stderr
    assert {path.name for path in out.iterdir()} == {"model.onnx", "model.safetensors"}
    for precision in (Precision.FP32, Precision.FP16):
        assert broken_rules(derive_graph(read_model(out / "model.onnx"), (192, 160), Backend.TENSORRT, precision)) == []
    scores = json.loads(platewatch("evaluate", out / "model.onnx", own_set, "--json", "--out", out).stdout)
    assert scores["iou"]["supper"] > 0.6
    assert (out / "report.html").read_text().count("<img") == 12
    video = write_video(tmp_path / "meal.avi", [RenderedMeal((192, 160)).after(0).image] * 30)
    assert list(replay(video, "--model", out / "model.onnx")[-1]["foods"]) == ["supper"]


def test_run_that_was_cut_short_resumes(own_set, tmp_path, monkeypatch):
    labelled = read_labelled_set(own_set)
    crops = Crops([Pool(labelled.examples, 1)], PhotoCache((64, 64)), (64, 64), 0)
    monkeypatch.setattr(trainer, "CHECKPOINT_EVERY_S", 0)
    steps_run = []

    class CutShort(Learner):
        def forward(self, images, masks):
            steps_run.append(1)
            if len(steps_run) == 4:
                raise KeyboardInterrupt
            return super().forward(images, masks)

    def fit():
        network = NETWORKS["fpn"].build(labelled.classes, pretrained=False)
        trainer.fit(CutShort(network, labelled.classes), crops, trainer.Schedule(6, 2), tmp_path / "checkpoint", "key")
        return network

    with pytest.raises(KeyboardInterrupt):
        fit()
    assert fit().laterals[0][1].num_batches_tracked == torch.tensor(6)
    assert len(steps_run) == 4 + 3


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--size", "big"], "not a size"), (["--model", "unet"], "Choose from: fpn")]
)
def test_bad_options(own_set, tmp_path, flags, cause):
    assert cause in refusal("train", own_set, "--out", tmp_path / "run", *flags)


def test_missing_extra_names_the_install_line(own_set, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    result = platewatch(
        "train", own_set, "--out", tmp_path, check=False, env=os.environ | {"PYTHONPATH": str(tmp_path)}
    )
    assert "pip install '.[train]'" in result.stderr


@pytest.mark.slow
def test_distilling_from_the_pretrained_backbone(own_set, tmp_path):
    flags = [
        "--start",
        "backbone",
        "--distil",
        "--steps",
        400,
        "--learning-rate",
        0.003,
        "--size",
        "192x160",
        "--batch-size",
        4,
    ]
    platewatch("train", own_set, *flags, "--out", tmp_path)
    assert (
        json.loads(platewatch("evaluate", tmp_path / "model.onnx", own_set, "--json", "--out", tmp_path).stdout)[
            "food_iou"
        ]
        > 0.6
    )
