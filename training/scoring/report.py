"""An evaluation as a table on the terminal, and as one HTML page with pictures."""

import base64
from pathlib import Path
from typing import Any

import cv2
from jinja2 import Environment, PackageLoader
from rich.console import Console
from rich.table import Table

from platewatch.deploy.arrays import Bgr, size_of
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.media.pictures import enlarge, fit_within, overlay
from platewatch.deploy.output_folder import OutputFolder
from platewatch.training.datasets.class_list import NOT_FOOD, SOME_FOOD
from platewatch.training.datasets.folder import read_mask
from platewatch.training.scoring.evaluation import Evaluation, ScoredPhoto

REPORT_FILE, MAKER = "report.html", "evaluate"
PICTURE_PX = 480
MEASURES = {"iou": "IoU", "accuracy": "recall", "boundary_f1": "boundary F1"}
PARTIAL_NAMES = {NOT_FOOD: "not food", SOME_FOOD: "some food"}


def _rows(scores: dict[str, Any]) -> list[list[str]]:
    named = {**scores["classes"], "mean": {key: scores[f"mean_{key}"] for key in MEASURES}}
    rows = [[name, *(_shown(each[key]) for key in MEASURES)] for name, each in named.items()]
    return [
        ["", *MEASURES.values()],
        *rows,
        ["all food as one", _shown(scores["food_iou"]), _shown(scores["food_recall"]), ""],
    ]


def _shown(score: float | None) -> str:
    return "-" if score is None else f"{score:.3f}"


def _summary(scores: dict[str, Any]) -> str:
    seen = " that the model was trained on" if scores["trained_on"] else ""
    contours = "".join(f", {name.upper()} {score:.3f}" for name, score in scores.get("contours", {}).items())
    return f"{scores['photos']} photos{seen}, {scores['median_ms']} ms a photo{contours}"


def print_scores(evaluation: Evaluation) -> None:
    scores = evaluation.scores()
    header, *rows = _rows(scores)
    table = Table(*header, box=None)
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False, emoji=False).print(table, _summary(scores))


def require_room_for_report(out: Path) -> None:
    OutputFolder(out, MAKER).require_room([out / REPORT_FILE])


def write_report(evaluation: Evaluation, out: Path) -> Path:
    scores = evaluation.scores()
    classes = evaluation.confusion.classes
    counts = evaluation.confusion.counts
    names = dict(enumerate(segment_class.name for segment_class in classes)) | PARTIAL_NAMES
    page = (
        Environment(loader=PackageLoader("platewatch.training.scoring", "."), autoescape=True)
        .get_template("report.html")
        .render(
            title=evaluation.title,
            summary=_summary(scores),
            rows=_rows(scores),
            classes=classes,
            confusion=[(name, counts[v] / counts[v].sum()) for v, name in names.items() if counts[v].any()],
            worst=[(scored, _pictures(scored, evaluation)) for scored in evaluation.worst],
        )
    )
    path = out / REPORT_FILE
    with OutputFolder(out, MAKER).writing(path) as partial:
        partial.write_text(page, encoding="utf-8")
    return path


def _pictures(scored: ScoredPhoto, evaluation: Evaluation) -> dict[str, str]:
    photo, mask = read_photo(scored.example.photo, PICTURE_PX), read_mask(scored.example.mask)
    photo = fit_within(photo, PICTURE_PX)
    classes = evaluation.confusion.classes
    truth = cv2.LUT(cv2.resize(mask, size_of(photo), interpolation=cv2.INTER_NEAREST_EXACT), evaluation.to_model_labels)
    predicted = enlarge(scored.class_map, size_of(photo))
    pictures = {"photo": photo, "mask": overlay(photo, truth, classes), "model": overlay(photo, predicted, classes)}
    return {caption: _as_url(picture) for caption, picture in pictures.items()}


def _as_url(picture: Bgr) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(cv2.imencode(".jpg", picture)[1].tobytes()).decode()
