"""A run's loss and held-out score over its steps, as a table and as a picture."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from platewatch.deploy.output_folder import OutputFolder

TABLE_FILE, PLOT_FILE = "curves.csv", "curves.png"


class Point(NamedTuple):
    step: int
    loss: float
    held_out_mean_iou: float | None


def write_curves(folder: Path, curve: Sequence[Point]) -> None:
    out = OutputFolder(folder, "train")
    with out.writing(folder / TABLE_FILE) as partial, partial.open("w", newline="") as file:
        csv.writer(file).writerows([Point._fields, *curve])
    scored = [(point.step, point.held_out_mean_iou) for point in curve if point.held_out_mean_iou is not None]
    lines = {"training loss": [point[:2] for point in curve]} | ({"held-out mean IoU": scored} if scored else {})
    figure = Figure((5 * len(lines), 3.5), layout="constrained")
    for axes, (title, points) in zip(figure.subplots(1, len(lines), squeeze=False)[0], lines.items(), strict=True):
        axes.plot(*zip(*points, strict=True), marker=".")
        axes.set(title=title, xlabel="step")
        axes.grid(alpha=0.3)
    with out.writing(folder / PLOT_FILE) as partial:
        figure.savefig(partial)
