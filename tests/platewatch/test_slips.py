"""Slips on the command line, which must cost no file and show no password."""

import logging
import shutil
import sys
from contextlib import closing

import cv2
import numpy as np
import pytest

from platewatch.__main__ import main
from platewatch.deploy.errors import UserError
from platewatch.deploy.outputs.json_lines import JsonLines
from platewatch.training.datasets.class_list import STARTER_CLASSES
from platewatch.training.datasets.folder import NewSet
from tests.support.colour_model import flat_frame, write_video

URL = "rtsp://admin:hunter2@127.0.0.1/live"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys, colour_model):
    """Runs a line in this process, beside a data set and a model. Gives what it said if it failed, or else None."""
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(colour_model, "m.onnx")
    for part, image in (("images", flat_frame(1)), ("masks", np.full(flat_frame(1).shape[:2], 4, np.uint8))):
        (tmp_path / "ds" / part).mkdir(parents=True)
        cv2.imwrite(f"ds/{part}/a.{'jpg' if part == 'images' else 'png'}", image)
    write_video(tmp_path / "meal.avi", [flat_frame(1)] * 8)
    log = logging.getLogger("platewatch.deploy")
    for name in ("handlers", "level", "propagate"):
        monkeypatch.setattr(log, name, getattr(log, name))

    def run(line, *more):
        log.handlers = []
        monkeypatch.setattr(sys, "argv", ["platewatch", *line.split(), *more])
        with pytest.raises(SystemExit) as end:
            main()
        run.said = "".join(capsys.readouterr())
        if sys.version_info < (3, 11) and "pip install '.[" in run.said:
            pytest.skip("the device's Python has no extras for training")
        return run.said if end.value.code else None

    return run


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "cache" not in path.parts}


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("segment ds/images --model m.onnx --pieces --out out", "a.png a.overlay.jpg a.json classes.json"),
        ("check ds --out out", "data.jpg"),
        ("evaluate starter ds --out out", "report.html"),
        ("calibrate camera --board out/board.pdf", "board.pdf"),
        ("calibrate camera ds/images --out out/c.json", "c.json c.check.jpg"),
        ("calibrate portions ds/images w.csv --out out/k.onnx", "k.portions.png k.safetensors"),
        ("calibrate int8 meal.avi --frames 8 --out out/k.onnx", "k.safetensors"),
        ("train ds --out out", "model.onnx model.safetensors checkpoint.safetensors curves.csv curves.png"),
        ("train ds --out out", "split.json report.html data.jpg"),
        ("label ds/images --masks ds --export --out out", "masks/a.png images/a.jpg labels.jpg teacher.onnx"),
        ("label ds/images --clusters 3 --out out", "clusters-0001.jpg"),
        ("starter --out out", "starter.onnx starter.safetensors"),
    ],
)
def test_no_command_overwrites_a_users_file(command, tmp_path, line, names):
    for name in names.split():
        (own := tmp_path / "out" / name).parent.mkdir(parents=True, exist_ok=True)
        own.write_text("mine")
        before = files(tmp_path)
        assert f"would overwrite out/{name}" in command(line)
        assert files(tmp_path) == before
        own.unlink()


@pytest.mark.parametrize(
    "line",
    [
        "segment ds/images --model m.onnx --pieces --out ds/images",
        "segment ds --model m.onnx --out ds/results",
        "check ds",
        "evaluate starter ds",
        "calibrate camera",
        "calibrate int8 meal.avi --frames 8 --model m.onnx --out k.onnx",
        "calibrate int8 meal.avi --frames 8 --model m.onnx --out m.onnx",
        "run --source meal.avi --model m.onnx --mqtt off --jsonl readings.jsonl",
    ],
)
def test_second_run_replaces_the_first(command, tmp_path, line):
    assert command(line) is None
    first = files(tmp_path).keys()
    assert command(line) is None
    assert files(tmp_path).keys() == first


def test_copy_of_a_model_is_not_taken_for_an_earlier_result(command):
    shutil.copyfile("m.onnx", "backup.onnx")
    assert "would overwrite" in command("calibrate int8 meal.avi --frames 8 --model m.onnx --out backup.onnx")


def test_segment_repeats_subfolders(command, tmp_path):
    shutil.copytree("ds/images", "ds/images/monday", ignore=shutil.ignore_patterns("monday"))
    assert command("segment ds/images --model m.onnx --out out") is None
    masks = ["a.items.png", "a.png", "monday/a.items.png", "monday/a.png"]
    assert sorted((tmp_path / "out").rglob("*.png")) == [tmp_path / "out" / name for name in masks]


def test_labelling_again_keeps_a_corrected_mask(command, tmp_path):
    photo = tmp_path / "ds" / "images" / "a.jpg"

    def label(value):
        new_set = NewSet(tmp_path / "out", tmp_path / "ds", STARTER_CLASSES)
        new_set.require_room([photo])
        new_set.write_classes()
        return new_set.add(photo, np.full((8, 8), value, np.uint8)).mask

    label(1)
    shutil.copyfile("ds/masks/a.png", label(2))
    with pytest.raises(UserError, match="would overwrite"):
        label(3)


def test_notes_beside_clusters_are_kept(command, tmp_path):
    (tmp_path / "clusters.csv").write_text('cluster,name,spots,note\n1,rice,"a.jpg@1,1",ask the cook\n')
    assert "holds notes" in command("label ds/images --clusters 3 --out .")


@pytest.mark.parametrize(
    "line", ['{"schema":1,"type":"meal_ended"}', '{"schema":1,"source":"live","frame":0,"state":""}']
)
def test_replay_replaces_only_a_replays_readings(tmp_path, line):
    (tmp_path / "log").write_text(line + "\n")
    with pytest.raises(UserError, match="Name another file"), closing(JsonLines(str(tmp_path / "log"), appends=False)):
        pass


def test_pictures_are_stored_only_when_asked_and_never_silently(command, tmp_path):
    before = files(tmp_path)
    assert command("run --source meal.avi --model m.onnx --mqtt off --record off --jsonl off") is None
    assert files(tmp_path) == before
    assert command("run --source meal.avi --model m.onnx --mqtt off --record frames") is None
    assert f"pictures from the camera are stored in {tmp_path / 'frames'}" in command.said


def test_blank_password_file_opens_no_dashboard(command, tmp_path, monkeypatch):
    monkeypatch.setenv("PLATEWATCH_DASHBOARD_PASSWORD", "hunter2")
    (tmp_path / "pw").write_text("\n")
    assert "is empty" in command(
        "run --source meal.avi --model m.onnx --mqtt off --dashboard 0 --dashboard-password-file pw"
    )


@pytest.mark.parametrize(
    "line", ["", "run", "run --fps", "run --config", "run --model", "segment --model m.onnx --out o"]
)
@pytest.mark.parametrize("url", [URL, URL.replace("//", "/"), URL.replace("hunter", "it's\\ hunter"), f"--source{URL}"])
def test_misplaced_url_is_not_repeated(command, line, url):
    said = command(line, url)
    assert "Error: " in said
    assert "hunter2" not in said


def test_usage_error_still_names_an_ordinary_slip(command):
    assert "lunch@2x.png" in command("run lunch@2x.png")
