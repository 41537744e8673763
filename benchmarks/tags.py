"""InferCam's ablation on UNIMIB2016: python -m benchmarks.tags masks|seeds|segmenters

Tags are derived from the masks. Apart from the row that sets the bar, the masks are used for scoring only.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np

from benchmarks.naming import points_by_day
from platewatch.training.datasets.check import read_labelled_set
from platewatch.training.datasets.class_list import SOME_FOOD, food_table
from platewatch.training.datasets.folder import NewSet, read_mask
from platewatch.training.datasets.split import split_by_meal
from platewatch.training.labelling.cam.inference import Method
from platewatch.training.labelling.cam.labeller import THRESHOLD, CamLabeller, as_mask, in_cells
from platewatch.training.labelling.cam.refinement import Crf, with_background
from platewatch.training.labelling.cam.tags import TaggedSet, read_tags
from platewatch.training.scoring.scores import Confusion
from tests.support.running import DATA, platewatch

OUT, UNIMIB = Path("runs/tags"), DATA / "eval" / "unimib"
METHODS = {"CAM": (False, False), "split": (True, False), "iterate": (False, True), "both": (True, True)}
THRESHOLDS = np.arange(0.45, 0.71, 0.05)
BUDGET = "--steps 400 --batch-size 8 --hold-out 0"
SEGMENTERS = {
    "true masks": ("true", "--start backbone"),
    "tags alone": ("labelled", "--start backbone"),
    "tags, and the loss on the starter's saliency": ("labelled", "--start backbone --saliency starter"),
    "tags, from the starter": ("labelled", "--add-plates"),
}


def tags_of(example, classes):
    return [
        int(label) for label in np.unique(read_mask(example.mask)) if food_table(classes)[label] and label != SOME_FOOD
    ]


def masks(labelled):
    classes = labelled.classes
    tagged = TaggedSet(classes, {example.photo: tags_of(example, classes) for example in labelled.examples})
    labeller, totals = CamLabeller(tagged), {}
    for example in labelled.examples:
        (photo, truth), labels = example.read(), tagged.tags[example.photo]
        truth = np.ascontiguousarray(truth[::2, ::2])
        crf = Crf(in_cells(photo))
        for name, method in METHODS.items() if labels else ():
            maps = labeller.maps(example.photo, Method(*method))
            walked = labeller.walked(example.photo, maps)
            for threshold in THRESHOLDS:
                stages = {
                    "raw": with_background(maps, threshold),
                    "refined": crf.probabilities(with_background(walked, threshold)),
                }
                for stage, scores in stages.items():
                    confusion = Confusion.of(classes, truth, as_mask(scores, [0, *labels], truth.shape[::-1]))
                    by_threshold = totals.setdefault((name, stage), {})
                    by_threshold[threshold] = by_threshold.get(threshold, Confusion.empty(classes)) + confusion
    written = Confusion.empty(classes)
    for example in labelled.examples:
        mask = labeller.mask(example.photo, Method(*METHODS["both"]), THRESHOLD)
        first_food = np.flatnonzero(food_table(classes))[0]
        written += Confusion.of(classes, read_mask(example.mask), food_table(classes)[mask] * first_food)
    print(f"as written: food IoU {written.food_iou():.3f}")
    for row, by_threshold in totals.items():
        threshold, best = max(by_threshold.items(), key=lambda pair: pair[1].mean_iou())
        print(*row, f"{best.mean_iou():.3f} at {threshold:.2f}, food IoU {best.food_iou():.3f}", flush=True)


def seeds(labelled):
    """Each tray is tagged with its dishes' names, and scored at the point that UNIMIB gives for each."""
    points = [point for of_day in points_by_day().values() for point in of_day]
    (tags := OUT / "dishes.csv").parent.mkdir(parents=True, exist_ok=True)
    tags.write_text("\n".join(["image,tag", *(f"{point['image']},{point['item']}" for point in points)]))
    tagged = read_tags(tags, UNIMIB / "images")
    labeller, labels = CamLabeller(tagged), {each.name: label for label, each in enumerate(tagged.classes)}
    photos = {photo.stem: photo for photo in tagged.tags if labeller.seeds.has_seeds_for(tagged.tags[photo])}
    for name, labeller.seeds in (("with seeds", labeller.seeds), ("without", None)):  # noqa: B020
        written, right = (
            {stem: labeller.mask(photo, Method(False, False), THRESHOLD) for stem, photo in photos.items()},
            {},
        )
        for point in (point for point in points if point["image"] in photos):
            mask, label = written[point["image"]], labels[point["item"]]
            row, column = (np.array([point["y_percent"], point["x_percent"]], float) / 100 * mask.shape).astype(int)
            right.setdefault("rare" if label in tagged.rare_foods else "beside them", []).append(
                mask[row, column] == label
            )
        print(name, {kind: f"{sum(each)} of {len(each)}" for kind, each in right.items()})


def segmenters(labelled):
    """The classifier too sees the training photos only."""
    trained, held_out = split_by_meal(labelled, 0.25)
    for name, examples in (("true", trained), ("held-out", held_out)):
        NewSet(OUT / name, UNIMIB, labelled.classes).write_classes()
        for part, paths in (("images", [e.photo for e in examples]), ("masks", [e.mask for e in examples])):
            (OUT / name / part).mkdir(exist_ok=True)
            for path in paths:
                shutil.copyfile(path, OUT / name / part / path.name)
    rows = [f"{e.photo.name},{labelled.classes[n].name}" for e in trained for n in tags_of(e, labelled.classes)]
    (OUT / "tags.csv").write_text("\n".join(["image,tag", *rows]))
    platewatch("label", OUT / "true" / "images", "--tags", OUT / "tags.csv", "--out", OUT / "labelled", timeout=None)
    for number, (name, (data, flags)) in enumerate(SEGMENTERS.items()):
        run = OUT / f"run-{number}"
        platewatch("train", OUT / data, *f"{flags} {BUDGET}".split(), "--out", run, timeout=None)
        scores = json.loads(platewatch("evaluate", run / "model.onnx", OUT / "held-out", "--json", "--out", run).stdout)
        print(
            f"{name}: mean IoU {scores['mean_iou']:.3f}, food IoU {scores['food_iou']:.3f}", scores["iou"], flush=True
        )


if __name__ == "__main__":
    {"masks": masks, "seeds": seeds, "segmenters": segmenters}[sys.argv[1]](read_labelled_set(UNIMIB))
