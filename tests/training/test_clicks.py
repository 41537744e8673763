"""Labelling by clicks: the page in real Chromium with real SAM, and the rules for painting."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from platewatch.training.datasets.check import read_labelled_set
from platewatch.training.datasets.class_list import NOT_FOOD, STARTER_CLASSES, STARTER_LABELS, UNLABELLED
from platewatch.training.datasets.folder import read_mask
from platewatch.training.labelling.clicks.sam import Point
from platewatch.training.labelling.clicks.worksheet import Worksheet
from tests.support.browser import open_browser
from tests.support.labelling_page import labelling_page
from tests.support.running import refusal

PLATE, RICE, FRUIT = (STARTER_LABELS[name] for name in ("plate", "rice", "fruit"))


def square(left, top, side):
    mask = np.zeros((500, 500), bool)
    mask[top : top + side, left : left + side] = True
    return mask


@pytest.fixture
def sheet():
    draft = np.where(square(100, 100, 100) | square(300, 300, 100), RICE, PLATE).astype(np.uint8)
    sheet = Worksheet(Path("a.png"), np.zeros((500, 500, 3), np.uint8), draft, None)
    outlines = [(square(140, 140, 20), 0.95), (square(103, 103, 94), 0.8), (square(0, 0, 500), 0.9)]
    sheet.offer(outlines, Point(x=0.3, y=0.3))
    return sheet


def test_a_click_means_the_whole_food_and_saves_no_unseen_draft(sheet):
    sheet.paint(FRUIT, STARTER_CLASSES)
    assert np.array_equal(sheet.labels == FRUIT, square(103, 103, 94))
    assert sheet.labels[101, 150] == NOT_FOOD
    assert sheet.labels[350, 350] == UNLABELLED


def test_accepting_the_draft_keeps_the_clicks_and_can_be_undone(sheet):
    sheet.paint(FRUIT, STARTER_CLASSES)
    sheet.accept_draft()
    assert sheet.labels[[150, 350, 10], [150, 350, 10]].tolist() == [FRUIT, RICE, PLATE]
    sheet.undo()
    sheet.undo()
    assert (sheet.labels == UNLABELLED).all()


def test_the_page_takes_no_other_method(tmp_path):
    assert "--serve takes only" in refusal("label", tmp_path, "--serve", "--clusters", 5, "--out", tmp_path / "set")


@pytest.mark.slow
def test_clicks_make_a_data_set(data, tmp_path):
    photos, out = tmp_path / "photos", tmp_path / "set"
    photos.mkdir()
    shutil.copy(sorted((data / "train" / "ecustfd" / "images").glob("banana*"))[0], photos / "banana.webp")
    with open_browser() as browser, labelling_page(photos, out) as url:
        from playwright.sync_api import expect  # noqa: PLC0415  (absent where the test is skipped)

        expect.set_options(timeout=120_000)
        page = browser.new_page()
        page.goto(url)
        expect(page.locator("#progress")).to_have_text("0 of 1 photos done")
        page.locator("img").click()
        expect(page.locator(".proposed")).to_have_text("fruit")
        page.get_by_label("A new class").fill("<b>plátano</b>")
        page.get_by_role("button", name="Add").click()
        expect(page.locator("#classes button").last).to_have_text("<b>plátano</b>")
        clicked = read_mask(out / "masks" / "banana.png")
        assert 0.02 < np.mean(clicked == len(STARTER_CLASSES)) < 0.3
        assert np.mean(clicked == UNLABELLED) > 0.6

        page.locator("img").click()
        expect(page.get_by_role("status")).to_have_text("Proposed: <b>plátano</b>")
        page.keyboard.press("Escape")
        page.get_by_role("button", name="All is right").click()
        expect(page.get_by_role("status")).to_have_text("Every photo is done and saved.")
    assert json.loads((out / "classes.json").read_bytes())[-1] == "<b>plátano</b>"
    assert read_labelled_set(out).pixels[UNLABELLED] == 0
