"""The figures of the model card: python -m benchmarks.accuracy [MODEL] [DATA]"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from rich.console import Console
from rich.table import Table

from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.choices import BasisChoice
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.meal.comparison import compare_views
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.perception.masks import iou
from platewatch.deploy.perception.outlines import find_outlines
from platewatch.deploy.perception.viewer import Viewer
from platewatch.training.datasets.folder import read_mask
from platewatch.training.scoring.evaluation import evaluate_model
from platewatch.training.starter.sources import SOURCES
from tests.support.real_photos import IS_FOOD, food_px, photos
from tests.support.running import platewatch

LIGHTS_BGR = {"a quarter of the light": (0.25, 0.25, 0.25), "warm": (0.6, 0.9, 1.15), "cold": (1.15, 0.9, 0.6)}


def share_left_errors(model, data, viewer):
    """Points off the true ratio of areas: by `segment`'s masks, and by `compare`, which also corrects for distance."""
    padova = photos(data, "padova")
    with tempfile.TemporaryDirectory() as out:
        platewatch("segment", data / "eval" / "padova" / "images", "--model", model, "--out", out)
        found_px = {name: IS_FOOD[read_mask(Path(out) / f"{name}.png")].sum() for name in padova}
    errors = []
    for name in (name for name in padova if "leftover" in name):
        before = name.split("-")[0] + "-before"
        truth = food_px(padova[name]) / food_px(padova[before])
        compared = compare_views(*(viewer.view(padova[n].image) for n in (before, name)), MealSettings())
        errors.append((found_px[name] / found_px[before] - truth, compared.remaining - truth))
    return 100 * np.abs(errors).mean(axis=0)


def finds_food(viewer, path):
    view = viewer.view(read_photo(path))
    return any(outline.food_on(view, MealSettings.min_bite).any() for outline in find_outlines(view))


def plates_with_food(data):
    """Every held-back or evaluation photo that is known to hold food."""
    lunches = [
        p
        for p in SOURCES["school-lunch"].held_back(data)
        if IS_FOOD[read_mask(p.parents[1] / "masks" / f"{p.stem}.png")].any()
    ]
    held_back = [path for name in ("robot-plates", "nutrition5k") for path in SOURCES[name].held_back(data)]
    return lunches + held_back + sorted((data / "eval").glob("*/images/*"))


def dish_iou(viewer, path):
    """Each marked dish against the outlines that touch it; the set leaves some side dishes unmarked."""
    view = viewer.view(read_photo(path))
    truth = cv2.resize(read_mask(path.parents[1] / "outlines" / f"{path.stem}.png"), view.labels.shape[::-1]) > 127
    found = [outline.mask for outline in find_outlines(view) if (outline.mask & truth).sum() > 0.2 * outline.mask.sum()]
    return iou(np.any([np.zeros_like(truth), *found], axis=0), truth)


def main(model, data):
    viewer = Viewer(segmenter := Segmenter(model), basis=BasisChoice.AREA)
    table = Table("Measure", "Result")
    table.title = f"{model.name}: {segmenter.description}"
    for name in ("padova", "unimib"):
        scores = evaluate_model(model, data / "eval" / name).scores()
        table.add_row(f"{name}: food IoU, mean IoU", f"{scores['food_iou']:.3f}, {scores['mean_iou']:.3f}")
        table.add_row("  by class", ", ".join(f"{group} {score:.2f}" for group, score in scores["iou"].items()))
        relit = {
            light: evaluate_model(
                model, data / "eval" / name, lambda photo, gain=gain: cv2.transform(photo, np.diag(gain))
            )
            for light, gain in LIGHTS_BGR.items()
        }
        table.add_row(
            "  food IoU lost",
            ", ".join(f"{k} {scores['food_iou'] - v.confusion.food_iou():.3f}" for k, v in relit.items()),
        )
    table.add_row(
        "padova: share left, points off",
        "{:.1f} by area, {:.1f} by compare".format(*share_left_errors(model, data, viewer)),
    )
    table.add_row("  by compare's amount", f"{share_left_errors(model, data, Viewer(segmenter))[1]:.1f}")
    empty = SOURCES["empty-plates"].held_back(data)
    full = plates_with_food(data)
    table.add_row("empty plates with no food found", f"{sum(not finds_food(viewer, p) for p in empty)} of {len(empty)}")
    missed = [path.name for path in full if not finds_food(viewer, path)]
    table.add_row("plates with food where none is found", f"{len(missed)} of {len(full)} {' '.join(missed)}")
    dishes = [dish_iou(viewer, path) for path in SOURCES["plate-outlines"].held_back(data)]
    table.add_row("dish outlines: mean IoU", f"{np.mean(dishes):.3f} on {len(dishes)}")
    Console(width=130).print(table)


if __name__ == "__main__":
    main(
        Path(sys.argv[1]) if len(sys.argv) > 1 else STARTER_MODEL,
        Path(sys.argv[2] if len(sys.argv) > 2 else "../shared/data"),
    )
