"""The main job with the real starter model, on rendered recordings."""

import json
import os
import subprocess
import sys

import psutil
import pytest
from pytest import approx

from platewatch.deploy.assets import DEMO_VIDEO, STARTER_MODEL
from platewatch.deploy.outputs.embedded_broker import is_listening
from platewatch.training.drawing.meal import RenderedMeal, demo_meal
from tests.support.brokers import free_port, wait_until
from tests.support.colour_model import write_video
from tests.support.running import CHECKOUT, RUN_CAMERA, platewatch, refusal, replay

# Runs the station with every connection and name look-up noted.
WATCHED = """
import atexit, json, runpy, sys
noted = []
def note(event, details):
    if event in ("socket.connect", "socket.bind", "socket.sendto"):
        noted.append(["address", details[1][0]])
    elif event == "socket.getaddrinfo":
        noted.append(["address", details[0]])
sys.addaudithook(note)
atexit.register(lambda: print(json.dumps(noted)))
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.fixture
def default_port():
    if is_listening(1883):
        pytest.skip("a broker is already running on port 1883")
    return 1883


def test_demo_subscriber_sees_the_meal_go_from_full_to_empty(default_port, subscribe, tmp_path, cleanup):
    heard = subscribe(default_port, wait=False)
    example = [sys.executable, CHECKOUT / "examples" / "feeding_subscriber.py", "--one-meal"]
    robot = subprocess.Popen(example, stdout=subprocess.PIPE, text=True)
    cleanup.callback(robot.kill)
    station = subprocess.run(RUN_CAMERA, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert station.returncode == 0, station.stderr
    assert "Backend: " in station.stderr
    said = [line for line in robot.communicate(timeout=10)[0].splitlines() if not line.startswith("wait")]
    assert (said[0], said[-1]) == ("feed: 100% left", "stop: the plate is empty")
    values = [reading["remaining"] for reading in heard.on("state") if reading["meal_id"]]
    assert (values == sorted(values, reverse=True), len(set(values)) >= 7) == (True, True)
    assert {(reading["station"], reading["source"]) for reading in heard.on("state")} == {("demo", "demo")}
    assert [(e["type"], e["flags"]) for e in heard.on("event")] == [
        (t, []) for t in ("meal_started", "plate_empty", "meal_ended")
    ]
    assert heard.on("availability")[-1] == "offline"
    assert not (tmp_path / "state").exists()


def test_default_run_stays_on_loopback_and_writes_no_image(default_port, camera, subscribe, tmp_path):
    camera.frame = RenderedMeal((640, 480)).after(0).image
    heard = subscribe(default_port, wait=False)
    home = {name: str(tmp_path) for name in ("HOME", "TMPDIR", "XDG_CACHE_HOME")}
    command = [sys.executable, "-c", WATCHED, RUN_CAMERA[1], "--source", camera.url]
    station = subprocess.Popen(command, cwd=tmp_path, env=os.environ | home, stdout=subprocess.PIPE)
    try:
        wait_until(lambda: heard.latest().get("state") == "eating", 30)
        # Native libraries bypass Python's hooks, so the kernel is asked too.
        sockets = psutil.Process(station.pid).net_connections()
    finally:
        station.terminate()
    assert {address for _, address in json.loads(station.communicate()[0])} - {""} == {"127.0.0.1"}
    assert {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end} == {"127.0.0.1"}
    assert {path.suffix for path in tmp_path.rglob("*") if path.is_file()} <= {".sqlite3", ".lock"}


def test_readings_follow_the_rendered_areas():
    truth = [frame.remaining for frame in demo_meal().frames()]
    readings = replay(DEMO_VIDEO, "--basis", "area")
    assert [reading["frame"] for reading in readings] == list(range(len(truth)))
    settled = [i for i in range(60, len(truth) - 1) if truth[i] == truth[i - 20] and readings[i]["state"] == "eating"]
    assert [readings[i]["remaining"] for i in settled] == approx([truth[i] for i in settled], abs=0.05)
    assert "covered" in {reading["reason"] for reading in readings}


@pytest.mark.parametrize("size", [(320, 240), (480, 854), (2560, 1080)])
def test_frames_of_any_size_and_aspect(tmp_path, size):
    meal = RenderedMeal(size, seed=1)
    video = write_video(
        tmp_path / "meal.avi", [meal.after(bites).image for bites in (0, 3, 6) for _ in range(8)], fps=2
    )
    readings = replay(video, "--basis", "area", "--recogniser", "off")  # a rendered meal has no true weight
    assert (readings[7]["remaining"], readings[15]["remaining"], readings[-1]["state"]) == (
        1,
        approx(0.5, abs=0.1),
        "empty",
    )


def test_replay_is_deterministic(flat_meal, colour_model):
    first, second = (
        [
            {k: v for k, v in r.items() if k not in ("meal_id", "captured_at")}
            for r in replay(flat_meal, "--model", colour_model)
        ]
        for _ in range(2)
    )
    assert first == second


def test_replay_ends_without_a_broker(flat_meal, colour_model):
    result = platewatch(
        "run", "--source", flat_meal, "--model", colour_model, "--mqtt", f"mqtt://127.0.0.1:{free_port()}"
    )
    assert "out of reach" in result.stderr


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--source", "missing.mp4", "does not exist"),
        ("--source", "junk.mp4", "not a video"),
        ("--source", "empty", "holds no photos"),
        ("--source", "ftp://127.0.0.1/camera", "not a camera's"),
        ("--source", "rtsp://127.0.0.1:port", "not a valid URL"),
        ("--source", "/dev/video99", "gives no picture"),
        ("--model", "missing.onnx", "cannot be read"),
        ("--model", "cut.onnx", "damaged"),
        ("--mqtt", "localhost:1883", "not a broker's URL"),
        ("--station", "a/b", "none of / + #"),
        ("--state-dir", "junk.mp4", "state folder"),
        ("--jsonl", "junk.mp4", "something other than readings"),
    ],
)
def test_bad_input_gets_one_clear_message(tmp_path, monkeypatch, flag, value, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "junk.mp4").write_bytes(b"junk" * 999)
    (tmp_path / "cut.onnx").write_bytes(STARTER_MODEL.read_bytes()[:100_000])
    (tmp_path / "empty").mkdir()
    [message] = refusal("run", "--mqtt", "off", flag, value).splitlines()
    assert cause in message


def test_help_and_the_loop_load_no_torch(flat_meal, colour_model):
    for arguments in (["--help"], ["run", "--source", flat_meal, "--model", colour_model, "--mqtt", "off"]):
        imports = platewatch(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert ("typer" in imports, "torch" in imports) == (True, False)
