import json
import os

import pytest
import torch
from safetensors.torch import load_file

from platewatch.deploy.inference.model_file import read_model
from platewatch.deploy.output_folder import LEDGER
from platewatch.training import trainer
from platewatch.training.checkpoint import Checkpoint
from platewatch.training.datasets.check import read_labelled_set
from platewatch.training.datasets.crops import Crops, Pool
from platewatch.training.datasets.photo_cache import PhotoCache
from platewatch.training.drawing.meal import RenderedMeal
from platewatch.training.learner import Learner
from platewatch.training.models.catalogue import NETWORKS
from platewatch.training.schedule import Schedule
from tests.support.colour_model import write_video
from tests.support.marks import long_training
from tests.support.running import platewatch, refusal, replay


def test_own_classes_from_photos_to_readings(own_set, tmp_path):
    out = tmp_path / "run"
    trained = platewatch(
        "train", own_set, *"--steps 60 --size 192x160 --batch-size 3 --learning-rate 0.003".split(), "--out", out
    )
    assert "agrees with PyTorch" in trained.stderr
    written = {"model.onnx", "model.safetensors", "data.jpg", "curves.png", "curves.csv", "split.json"}
    assert {path.name for path in out.iterdir()} == {*written, LEDGER}
    scores = json.loads(platewatch("evaluate", out / "model.onnx", own_set, "--json", "--out", out).stdout)
    assert scores["iou"]["supper"] > 0.6
    assert scores["trained_on"]
    assert (out / "report.html").read_text().count("<img") == 12
    model = read_model(out / "model.onnx")
    assert model.offers("contour", "bite", "mass") == ("contour", "bite", "mass")
    assert bool(model.info.int8_float_layers) != ("runs in float" in trained.stderr)
    video = write_video(tmp_path / "meal.avi", [RenderedMeal((192, 160)).after(0).image] * 30)
    assert list(replay(video, "--model", out / "model.onnx")[-1]["foods"]) == ["supper"]


@pytest.mark.slow
def test_export_with_food_alone_keeps_plates_and_the_memory_of_earlier_photos(data, tmp_path):
    export = data / "formats" / "roboflow-yolo"
    said = platewatch("train", export, "--steps", 10, "--batch-size", 2, "--size", "256x192", "--out", tmp_path).stderr
    assert ("with 3 held out" in said, "before training" in said) == (True, True)
    assert [c.name for c in read_model(tmp_path / "model.onnx").info.classes[-4:]] == [
        "Tofu",
        "plate",
        "utensil",
        "hand",
    ]
    scores = json.loads(platewatch("evaluate", tmp_path / "model.onnx", export, "--json", "--out", tmp_path).stdout)
    # The export is of photos that the starter model learned from, so even those held out here are not new to it.
    assert (scores["photos"], scores["trained_on"]) == (9, True)


def test_run_that_was_cut_short_ends_just_as_an_unbroken_one(own_set, tmp_path, monkeypatch):
    labelled = read_labelled_set(own_set)
    crops = Crops([Pool(labelled.examples, 1)], PhotoCache((64, 64), tmp_path / "scaled"), (64, 64), 0)
    monkeypatch.setattr(trainer, "CHECKPOINT_EVERY_S", 0)
    steps_run = []

    class CutShort(Learner):
        def forward(self, **batch):
            steps_run.append(1)
            if len(steps_run) == 4:
                raise KeyboardInterrupt
            return super().forward(**batch)

    def fit(key):
        torch.manual_seed(0)
        network = NETWORKS["segnet-d3"].build(labelled.classes, pretrained=False)
        learner = CutShort(network, labelled.classes)
        trainer.fit(trainer.launch(), learner, crops, Schedule(6, 2), Checkpoint(tmp_path / "checkpoint", key))
        return network.state_dict()

    with pytest.raises(KeyboardInterrupt):
        fit("one")
    resumed = fit("one")
    assert len(steps_run) == 4 + 3
    torch.testing.assert_close(resumed, fit("another"), rtol=0, atol=0)


@pytest.mark.slow
@long_training
def test_two_processes_learn_what_one_does_from_both_their_batches(own_set, tmp_path):
    flags = "--model segnet-d3 --preset paper --steps 30 --size 72x64 --learning-rate 0.01".split()
    runs = {"one": ["--batch-size", 4], "two": ["--batch-size", 2, "--devices", 2], "half": ["--batch-size", 2]}
    heads = {}
    for name, more in runs.items():
        assert platewatch("train", own_set, *flags, *more, "--out", tmp_path / name).stderr.count("Wrote") == 1
        heads[name] = load_file(tmp_path / name / "model.safetensors")["head.weight"].float()
    assert torch.dist(heads["two"], heads["one"]) < torch.dist(heads["half"], heads["one"])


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
@long_training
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
