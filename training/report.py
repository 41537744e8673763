"""An evaluation as a table on the terminal, and as one HTML page with pictures."""

import base64
from pathlib import Path

import cv2
from jinja2 import Environment, PackageLoader
from rich.console import Console
from rich.table import Table

from deploy.arrays import Bgr
from deploy.pictures import enlarge, fit_within, overlay
from training.evaluation import Evaluation, ScoredPhoto

WORST_SHOWN = 12
PICTURE_PX = 480


def _rows(evaluation: Evaluation) -> dict[str, str]:
    scores = evaluation.scores()
    named = {"food IoU": scores["food_iou"], "mean IoU": scores["mean_iou"]}
    named |= {f"IoU, {name}": score for name, score in scores["iou"].items()}
    rows = {name: "nothing to score" if score is None else f"{score:.3f}" for name, score in named.items()}
    return {"photos": str(scores["photos"]), **rows, "ms a photo": str(scores["median_ms"])}


def print_scores(evaluation: Evaluation) -> None:
    table = Table(show_header=False, box=None)
    for row in _rows(evaluation).items():
        table.add_row(*row)
    Console(markup=False, highlight=False).print(table)


def write_report(evaluation: Evaluation, out: Path) -> Path:
    worst = sorted(evaluation.photos, key=lambda scored: -scored.wrong_share)[:WORST_SHOWN]
    page = (
        Environment(loader=PackageLoader("training", "."), autoescape=True)
        .get_template("report.html")
        .render(
            title=evaluation.title,
            rows=_rows(evaluation),
            classes=evaluation.confusion.classes,
            worst=[(scored, _pictures(scored, evaluation)) for scored in worst],
        )
    )
    out.mkdir(parents=True, exist_ok=True)
    path = out / "report.html"
    path.write_text(page, encoding="utf-8")
    return path


def _pictures(scored: ScoredPhoto, evaluation: Evaluation) -> dict[str, str]:
    photo, mask = scored.example.read()
    photo, classes = fit_within(photo, PICTURE_PX), evaluation.confusion.classes
    truth = evaluation.to_model_labels[fit_within(mask, PICTURE_PX, cv2.INTER_NEAREST_EXACT)]
    predicted = enlarge(scored.class_map, (photo.shape[1], photo.shape[0]))
    pictures = {"photo": photo, "mask": overlay(photo, truth, classes), "model": overlay(photo, predicted, classes)}
    return {caption: _as_url(picture) for caption, picture in pictures.items()}


def _as_url(picture: Bgr) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(cv2.imencode(".jpg", picture)[1].tobytes()).decode()
