"""The ResSeg paper's comparison on a split of UNIMIB2016: python -m benchmarks.paper_table train|score [NAME...]

`score` also times each model, so run it on an idle machine.
These models have seen evaluation photos, and are not shipped.
"""

import json
import sys
from pathlib import Path

from tests.support.running import DATA, platewatch

OUT = Path("runs/paper-table")
BUDGET = "--size 160x128 --steps 600 --batch-size 2 --hold-out 0.25"
ROWS = {
    "resseg-d3": "--model resseg-d3",
    "resseg-d5": "--model resseg-d5",
    "resseg-d5-paper-recipe": "--model resseg-d5 --preset paper",
    "segnet-d4": "--model segnet-d4",
    "segnet-vgg16": "--model segnet-vgg16",
    "fpn-paper": "--model fpn-paper",
    "fpn-imagenet": "--model fpn --start backbone",
    "fpn-default": "",
    "fpn-default-size": "--size 512x384 --batch-size 16",
    "cedn": "--model cedn",
    "td-cedn": "--model td-cedn",
}

if __name__ == "__main__":
    photos = DATA / "eval" / "unimib"
    for name in sys.argv[2:] or ROWS:
        if sys.argv[1] == "train":
            platewatch("train", photos, *f"{BUDGET} {ROWS[name]}".split(), "--out", OUT / name, timeout=None)
        scores = json.loads(
            platewatch(
                "evaluate",
                OUT / name / "model.onnx",
                photos,
                "--json",
                *["--contours"] * ("cedn" in name),
                "--out",
                OUT / name,
            ).stdout
        )
        shown = ("photos", "mean_accuracy", "mean_iou", "mean_boundary_f1", "food_iou", "median_ms")
        print(name, {key: round(scores[key], 3) for key in shown}, scores.get("contours", ""), flush=True)
