import json
from dataclasses import replace

import numpy as np
import pytest
from onnx import numpy_helper

from platewatch.calibration import int8
from platewatch.deploy.assets import DEMO_VIDEO, STARTER_MODEL
from platewatch.deploy.assets.demo import demo_frames
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.backend import Backend
from platewatch.deploy.inference.model_file import ResizeRule, read_model
from tests.support.colour_model import flat_frame, write_colour_model
from tests.support.running import platewatch, refusal, replay


@pytest.fixture
def small_starter():
    model = read_model(STARTER_MODEL)
    return replace(model, info=model.info.model_copy(update={"resize": ResizeRule(width=256, height=192)}))


def test_from_a_video_to_a_running_int8_model(tmp_path):
    out = tmp_path / "int8.onnx"
    report = json.loads(platewatch("calibrate", "int8", DEMO_VIDEO, "--frames", 16, "--out", out, "--json").stdout)
    assert {backend: result["holds"] for backend, result in report.items()} == {"onnxruntime": True, "tensorrt": True}
    assert read_model(out).proto.graph == read_model(STARTER_MODEL).proto.graph
    assert out.with_suffix(".safetensors").exists()
    assert replay(DEMO_VIDEO, "--model", out, "--precision", "int8", "--backend", "onnxruntime")[-1]["state"] == "empty"


def test_from_a_camera(camera, colour_model, tmp_path):
    camera.frame = flat_frame(0.5)
    platewatch("calibrate", "int8", camera.url, "--model", colour_model, "--frames", 8, "--out", tmp_path / "int8.onnx")
    assert "onnxruntime" in read_model(tmp_path / "int8.onnx").info.int8_float_layers


@pytest.mark.slow
def test_sensitive_layers_stay_float(small_starter):
    """One channel is made huge and the next layer scales it back: the same in float, ruin in 8 bits."""
    graph = small_starter.proto.graph
    first, second = [node for node in graph.node if node.op_type == "Conv"][1:3]
    for name, channel, factor in (
        (first.input[1], 0, 1e3),
        (first.input[2], 0, 1e3),
        (second.input[1], np.s_[:, 0], 1e-3),
    ):
        tensor = next(tensor for tensor in graph.initializer if tensor.name == name)
        values = numpy_helper.to_array(tensor).copy()
        values[channel] = np.abs(values[channel]) * factor if name == first.input[2] else values[channel] * factor
        tensor.CopyFrom(numpy_helper.from_array(values, name))
    _, agreements = int8.calibrate(small_starter, list(demo_frames(every=12))[2:14])
    assert agreements[Backend.ONNXRUNTIME].holds
    assert {first.name, second.name} <= set(agreements[Backend.ONNXRUNTIME].float_layers)


def test_result_that_is_too_far_off_is_refused(colour_model, monkeypatch, tmp_path):
    monkeypatch.setattr(int8, "MIN_FOOD_IOU", 1.1)
    with pytest.raises(UserError, match="too far from the float model"):
        int8.calibrate_file(colour_model, [flat_frame(1)] * 8, tmp_path / "int8.onnx")
    assert not (tmp_path / "int8.onnx").exists()


def test_frames_without_food_are_refused(colour_model):
    with pytest.raises(UserError, match="no food"):
        int8.calibrate(read_model(colour_model), [flat_frame(0)] * 8)


def test_another_model_is_never_overwritten(tmp_path):
    other = write_colour_model(tmp_path / "other.onnx")
    assert "would overwrite" in refusal("calibrate", "int8", DEMO_VIDEO, "--frames", 8, "--out", other)


def test_int8_without_ranges_names_the_command(colour_model):
    assert "calibrate int8" in refusal("bench", "--model", colour_model, "--precision", "int8")
