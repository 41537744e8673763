"""Builder and runner through the commands: on real pycuda over stand-ins, and on real TensorRT where there is one."""

import base64
import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from platewatch.deploy.assets import RECOGNISER, STARTER_MODEL
from platewatch.deploy.assets.demo import demo_frames
from platewatch.deploy.inference.backend import Backend, Precision
from platewatch.deploy.inference.forms import derive_graph
from platewatch.deploy.inference.model_file import read_model
from tests.gpu_stand_ins.prepare import FOLDER
from tests.support.brokers import wait_until
from tests.support.colour_model import flat_frame
from tests.support.running import CHECKOUT, platewatch, refusal, replay
from tests.support.tensorrt_rules import broken_rules

HAS_TENSORRT = importlib.util.find_spec("tensorrt") is not None
STAND_IN_TENSORRT = CHECKOUT / "tests" / "gpu_stand_ins" / "python"
UNNAMED = ["--recogniser", "off"]
PRECISIONS = ["fp32", "fp16", "int8"]


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    """Gives a function that says what the last process left behind in the driver."""
    if not (FOLDER / "site" / "pycuda").exists():
        pytest.skip("run `make gpu-checks` first")
    paths = [STAND_IN_TENSORRT, FOLDER / "site", CHECKOUT]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, paths)))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(FOLDER / "lib"))
    monkeypatch.setenv("STAND_IN_REPORT", str(tmp_path / "report.json"))
    return lambda: json.loads((tmp_path / "report.json").read_text())


@pytest.fixture
def real_cuda(monkeypatch):
    """The stand-in for TensorRT, on the machine's own pycuda and driver."""
    if not importlib.util.find_spec("pycuda"):
        pytest.skip("needs pycuda and a GPU")
    monkeypatch.setenv("PYTHONPATH", f"{STAND_IN_TENSORRT}{os.pathsep}{CHECKOUT}", prepend=os.pathsep)


@pytest.fixture(
    params=[
        pytest.param("10.3.0", marks=pytest.mark.slow),
        pytest.param("11.4.0", marks=pytest.mark.slow),
        pytest.param("cuda", marks=pytest.mark.hardware),
        pytest.param("hardware", marks=pytest.mark.hardware),
    ]
)
def gpu(request, monkeypatch):
    if request.param == "cuda":
        request.getfixturevalue("real_cuda")
    elif request.param != "hardware":
        request.getfixturevalue("stand_in")
        monkeypatch.setenv("STAND_IN_VERSION", request.param)
    elif not HAS_TENSORRT:
        pytest.skip("needs TensorRT and a GPU")


@pytest.mark.parametrize("precision", PRECISIONS)
def test_starter_graph_keeps_tensorrts_rules(precision):
    graph = derive_graph(read_model(STARTER_MODEL), (576, 320), Backend.TENSORRT, Precision(precision))
    assert broken_rules(graph) == []
    assert ("QuantizeLinear" in {node.op_type for node in graph.graph.node}) == (precision == "int8")


def test_the_rules_do_refuse_the_cpus_int8_graph():
    broken = " ".join(
        broken_rules(derive_graph(read_model(STARTER_MODEL), (576, 320), Backend.ONNXRUNTIME, Precision.INT8))
    )
    assert all(rule in broken for rule in ("quantised bias", "signed zero point", "reads uint8"))


@pytest.mark.skipif(HAS_TENSORRT, reason="TensorRT is installed")
def test_asking_for_tensorrt_without_it_is_an_error():
    assert "TensorRT cannot be imported" in refusal("run", "--backend", "tensorrt", "--mqtt", "off")


@pytest.mark.parametrize("precision", PRECISIONS)
def test_engine_gives_the_cpus_masks_and_is_built_once(gpu, precision, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), list(demo_frames(every=45))[1])
    naming = [] if precision == "fp16" else UNNAMED  # the recogniser has only this precision
    assert "Building" in platewatch("engine", "--precision", precision, *naming).stderr
    masks = []
    for backend, form in (("tensorrt", precision), ("onnxruntime", "fp32")):
        result = platewatch(
            "segment",
            tmp_path / "a.png",
            "--backend",
            backend,
            "--precision",
            form,
            *naming,
            "--out",
            tmp_path / backend,
        )
        assert "Building" not in result.stderr
        with Image.open(tmp_path / backend / "a.png") as mask:
            masks.append(np.asarray(mask))
    assert np.mean(masks[0] == masks[1]) > 0.98


def test_loop_takes_tensorrt_where_it_works(gpu, colour_model, flat_meal):
    result = platewatch("run", "--source", flat_meal, "--model", colour_model, "--mqtt", "off")
    assert ("Backend: tensorrt, FP16" in result.stderr, "empty, 0% left" in result.stderr) == (True, True)


@pytest.mark.hardware
def test_runners_on_several_threads_give_their_own_results_and_free_the_gpu(real_cuda, colour_model):
    subprocess.run([sys.executable, "-W", "error", "-m", "tests.support.gpu_soak", colour_model], check=True)


def test_damaged_engine_is_built_again(gpu, colour_model):
    path = Path(platewatch("engine", "--model", colour_model, *UNNAMED).stdout.strip())
    path.write_bytes(path.read_bytes()[:-9] + b"123456789")
    next(path.parent.glob("*.timings")).write_bytes(b"from another GPU")
    assert "built again" in platewatch("engine", "--model", colour_model, *UNNAMED).stderr
    assert "Building" not in platewatch("engine", "--model", colour_model, *UNNAMED).stderr


@pytest.mark.slow
@pytest.mark.parametrize("changed", ["STAND_IN_VERSION", "STAND_IN_BUILD"])
def test_engine_of_another_tensorrt_is_built_again(stand_in, colour_model, monkeypatch, changed):
    platewatch("engine", "--model", colour_model, *UNNAMED)
    monkeypatch.setenv(changed, "10.16.2")
    assert "Building" in platewatch("engine", "--model", colour_model, *UNNAMED).stderr


@pytest.mark.slow
def test_buffers_are_allocated_once_and_all_freed(stand_in, colour_model, flat_meal):
    flags = ["--model", colour_model, "--recogniser", RECOGNISER, "--backend", "tensorrt", "--every-frame"]
    assert len(replay(flat_meal, *flags)) == 210
    assert stand_in() == {"retained": 0, "live_buffers": 0, "allocations": 5 * 5}  # for each of five engines


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("cuda_init", "no usable GPU"),
        ("builder", "cannot start"),
        ("parse", "an unsupported node"),
        ("build", "could not build"),
        ("deserialize", "cannot load the engine"),
        ("context", "too little memory"),
        ("dtype", "uint8"),
        ("cuda_memory", "CUDA failed"),
        ("address", "refused the buffer"),
        ("execute", "failed on a frame"),
        ("wrong_masks", "agrees with ONNX Runtime on only"),
    ],
)
def test_each_failure_is_named_and_leaves_nothing_behind(
    stand_in, colour_model, flat_meal, monkeypatch, tmp_path, step, cause
):
    monkeypatch.setenv("STAND_IN_FAILS", step)
    run = ["run", "--source", flat_meal, "--model", colour_model, "--mqtt", "off"]
    result = platewatch(*run, "--backend", "tensorrt", check=False)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert cause in result.stderr.splitlines()[-1]
    assert (stand_in()["retained"], stand_in()["live_buffers"], list(tmp_path.rglob("*.engine"))) == (0, 0, [])
    fallen_back = platewatch(*run).stderr
    assert (cause in fallen_back, "Backend: onnxruntime" in fallen_back) == (True, True)


@pytest.mark.slow
def test_compare_frees_its_engines_at_exit(stand_in, colour_model, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONWARNINGS", "default::UserWarning")
    cv2.imwrite(str(photo := tmp_path / "a.png"), flat_frame(1))
    result = platewatch("compare", photo, photo, "--model", colour_model, "--backend", "tensorrt", *UNNAMED)
    assert ("Warning" in result.stderr, stand_in()["retained"], stand_in()["live_buffers"]) == (False, 0, 0)


@pytest.mark.slow
def test_old_tensorrt_is_refused(stand_in, monkeypatch):
    monkeypatch.setenv("STAND_IN_VERSION", "8.6.2")
    assert "too old" in refusal("engine")


@pytest.mark.slow
def test_stop_signal_cancels_a_build(stand_in, camera, start_station, tmp_path, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAILS", "endless_build")
    station = start_station(camera.url, "off", "--backend", "tensorrt", "--recogniser", "off")
    wait_until(lambda: "Building" in (tmp_path / "log").read_text(), 60)
    station.terminate()
    assert station.wait(10) == 0


@pytest.mark.slow
def test_image_of_a_new_shape_builds_no_engine_in_the_loop(stand_in, start_station, mosquitto, subscribe, tmp_path):
    heard = subscribe(mosquitto.port)
    start_station("none", mosquitto.url, "--backend", "tensorrt", "--trigger", "request", "--recogniser", "off")
    wait_until(heard.latest, 60)
    builds = (tmp_path / "log").read_text().count("Building")
    heard.ask("t", id="start", command="start_meal")
    for left in (1, 0.5):
        image = base64.b64encode(cv2.imencode(".jpg", flat_frame(left, (480, 640)))[1]).decode()
        reply = heard.ask("t", id=str(left), command="measure", image=image)
    assert reply["reading"]["remaining"] == pytest.approx(0.5, abs=0.04)
    assert reply["pieces"][0]["target_px"] == pytest.approx([240, 365], abs=45)
    assert (tmp_path / "log").read_text().count("Building") == builds
