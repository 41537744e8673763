"""The README and the docs, as they are written."""

import re
import shlex
import shutil

import cv2
import numpy as np
import pytest
import typer

from platewatch.__main__ import app
from platewatch.deploy.station.settings import Settings, load_settings
from platewatch.training.drawing.meal import RenderedMeal
from tests.support.colour_model import write_video
from tests.support.geometry import Camera, write_board_views
from tests.support.marks import long_training
from tests.support.running import CHECKOUT, platewatch

PAGES = [CHECKOUT / "README.md", CHECKOUT / "deploy/assets/MODEL_CARD.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def commands(page):
    lines = [line.partition(" > ")[0] for block in blocks(page, "sh") for line in block.splitlines()]
    return [
        words[1:]
        for words in (shlex.split(line, comments=True) for line in lines)
        if words and words[0].endswith("platewatch")
    ]


@each_page
def test_commands_settings_and_links_are_real(page, tmp_path):
    for words in commands(page):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("platewatch", words)
    for toml in blocks(page, "toml"):
        (tmp_path / "settings.toml").write_text(toml)
        assert load_settings({}, tmp_path / "settings.toml").of_each_station()
    for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings], path


def test_every_setting_is_documented():
    manual = (CHECKOUT / "docs" / "running.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in manual] == []


def test_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    before, after = (RenderedMeal((512, 384)).after(bites).image for bites in (0, 3))
    cv2.imwrite("before.jpg", before), cv2.imwrite("after.jpg", after)
    write_video(tmp_path / "lunch.mp4", [before] * 6, fps=2)
    for example in blocks(CHECKOUT / "docs" / "python.md", "python"):
        exec(example, {})
    assert "eating 1.0\n['meal_started', 'meal_ended']" in capsys.readouterr().out


@pytest.mark.slow
@long_training
def test_three_journeys(tmp_path):
    """A video stands in for the camera, and the training is cut short."""
    for folder in ("my-export/images", "my-export/masks"):
        (tmp_path / folder).mkdir(parents=True)
    weights = ["image,weight"]
    for seed in range(10):
        canvas = RenderedMeal((512, 384), seed).after(seed % 3)
        cv2.imwrite(str(tmp_path / f"my-export/images/{seed}.jpg"), canvas.image)
        cv2.imwrite(str(tmp_path / f"my-export/masks/{seed}.png"), canvas.labels)
        weights.append(f"{seed},{np.count_nonzero(canvas.labels >= 4) // 70}")
    (tmp_path / "weights.csv").write_text("\n".join(weights))
    for copy, of in (("my-other-export", "my-export"), ("photos", "my-export/images"), ("plates", "my-export/images")):
        shutil.copytree(tmp_path / of, tmp_path / copy)
    for name in ("plate", "before", "after"):
        shutil.copyfile(tmp_path / "photos/0.jpg", tmp_path / f"{name}.jpg")
    write_board_views(tmp_path / "views", Camera())
    write_video(tmp_path / "camera.avi", [RenderedMeal((512, 384)).after(0).image] * 30)
    shutil.copyfile(tmp_path / "camera.avi", tmp_path / "lunch.mp4")
    more = {
        "train": ["--steps", 4],
        "run": ["--mqtt", "off", "--state-dir", "meals"],
        "report": ["--state-dir", "meals"],
    }
    outputs = {}
    for page in ("running", "data-sets", "training", "portions", "reports"):
        for words in commands(CHECKOUT / "docs" / f"{page}.md"):
            if words[0] != "starter" and "--pairs" not in words:
                words = ["camera.avi" if word == "0" else word for word in words]
                outputs.setdefault(words[0], platewatch(*words, *more.get(words[0], []), cwd=tmp_path).stdout)
    assert "<mark>replay</mark>" in outputs["report"]
    assert {"kitchen.onnx", "camera.json", "evaluation", "data.jpg"} <= {path.name for path in tmp_path.iterdir()}
