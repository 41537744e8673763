"""Running a model file over a data set, just as `platewatch segment` would."""

import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Bgr, ClassMap, size_of
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import MAX_CLASSES, Role, SegmentClass, indices_with_role
from platewatch.deploy.inference.model_file import CLASSES_OUTPUT, CONTOUR_OUTPUT, read_model
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.media.pictures import enlarge, fit_within
from platewatch.deploy.progress import console, with_progress
from platewatch.training.datasets.check import read_labelled_set
from platewatch.training.datasets.class_list import NOT_FOOD, UNLABELLED, food_table
from platewatch.training.datasets.contour_planes import contour_plane
from platewatch.training.datasets.folder import Example, LabelledSet
from platewatch.training.datasets.split import not_trained_on
from platewatch.training.scoring.contours import ContourScores, thinned
from platewatch.training.scoring.scores import Confusion, boundary_scores, mean_of

WORST_KEPT = 12
CONTOUR_PX = 480  # as in BSDS500
OUTLINE_PX = 1024  # outlines are matched at this size at most, where the tolerance is still 8 pixels or more


@dataclass(frozen=True)
class ScoredPhoto:
    example: Example
    class_map: ClassMap  # at the network's size
    food_iou: float | None
    wrong_share: float


@dataclass(frozen=True)
class Evaluation:
    title: str
    confusion: Confusion
    of_whole_masks: Confusion  # of those that mark something as not food, and so can show a false positive
    boundaries: list[dict[str, float | None]]  # by photo
    worst: list[ScoredPhoto]
    to_model_labels: Array
    median_ms: float
    was_trained_on: bool = False
    contours: dict[str, float] | None = None

    def scores(self) -> dict[str, Any]:
        confusion, whole, present = self.confusion, self.of_whole_masks, self.confusion.present()
        classes = {
            name: {
                "iou": whole.iou(target),
                "accuracy": confusion.accuracy(target),
                "boundary_f1": mean_of(photo.get(name) for photo in self.boundaries),
            }
            for name, target in present.items()
        }
        counted = [classes[name] for name, target in present.items() if target.in_the_mean]
        return {
            "photos": len(self.boundaries),
            "trained_on": self.was_trained_on,
            "food_iou": whole.food_iou(),
            "food_recall": confusion.food_recall(),
            **{f"mean_{key}": mean_of(each[key] for each in counted) for key in ("iou", "accuracy", "boundary_f1")},
            "iou": {name: classes[name]["iou"] for name, target in present.items() if target.in_the_mean},
            "classes": classes,
            **({"contours": self.contours} if self.contours else {}),
            "median_ms": round(self.median_ms, 2),
        }


def evaluate_model(
    model: Path,
    data: Path,
    alter: Callable[[Bgr], Bgr] = lambda photo: photo,
    renaming: Path | None = None,
    skips_problems: bool = False,
    scores_contours: bool = False,
) -> Evaluation:
    """Photos that the model is known to have been trained on are left out, unless there are no others."""
    labelled = read_labelled_set(data, read_model(model).info.classes, renaming, skips_problems)
    unseen = not_trained_on(labelled.examples, model)
    if not unseen:
        console.print("The model was trained on all of these photos, so these scores flatter it.", style="yellow")
    elif seen := len(labelled.examples) - len(unseen):
        console.print(f"Left out: {seen} photos that the model was trained on.")
    examples = unseen or labelled.examples
    contours = _score_contours(model, labelled, examples) if scores_contours else None
    return replace(score_examples(model, labelled, examples, alter), was_trained_on=not unseen, contours=contours)


def _score_contours(model: Path, labelled: LabelledSet, examples: Sequence[Example]) -> dict[str, float]:
    scores, is_food = ContourScores(), food_table(labelled.classes)
    with closing(Segmenter(model)) as segmenter:
        if not segmenter.model.offers(CONTOUR_OUTPUT):
            raise UserError(f"{model} has no contour output. Add one with `platewatch contours`.")
        for example in with_progress(examples, "Scoring contours"):
            photo, mask = example.read()
            mask = fit_within(mask, CONTOUR_PX, cv2.INTER_NEAREST_EXACT)
            strength = segmenter.maps(segmenter.resize(photo), (CLASSES_OUTPUT, CONTOUR_OUTPUT))[CONTOUR_OUTPUT]
            scores.add(contour_plane(mask, is_food), thinned(cv2.resize(strength / np.float32(255), mask.shape[::-1])))
    return scores.scores()


def score_examples(
    model: Path, labelled: LabelledSet, examples: Sequence[Example], alter: Callable[[Bgr], Bgr] = lambda photo: photo
) -> Evaluation:
    with closing(Segmenter(model)) as segmenter:
        classes, to_model_labels = _matched(labelled, segmenter.classes)
        total = whole = Confusion.empty(classes)
        boundaries = []
        times_ms = []
        worst: list[ScoredPhoto] = []
        for example in with_progress(examples, "Scoring"):
            photo, mask = example.read()
            photo, truth = alter(photo), to_model_labels.take(mask)
            segmenter.prepare_for(photo)
            start_s = time.perf_counter()
            class_map = segmenter.class_map(segmenter.resize(photo))
            times_ms.append(1000 * (time.perf_counter() - start_s))
            predicted = enlarge(class_map, size_of(mask))
            confusion = Confusion.of(classes, truth, predicted)
            total += confusion
            small = (fit_within(each, OUTLINE_PX, cv2.INTER_NEAREST_EXACT) for each in (truth, predicted))
            is_whole = bool(confusion.counts[~food_table(classes)].any() or not (truth == UNLABELLED).any())
            whole += confusion if is_whole else Confusion.empty(classes)
            boundaries.append(boundary_scores(confusion, *small) if is_whole else {})
            food_iou = confusion.food_iou() if is_whole else None
            worst.append(ScoredPhoto(example, class_map, food_iou, confusion.wrong_share()))
            worst = sorted(worst, key=lambda scored: -scored.wrong_share)[:WORST_KEPT]
    if unknown := [c.name for c in classes[len(segmenter.classes) :] if c.name in total.present()]:
        console.print(
            f"The model has no class for {', '.join(unknown)}, so each scores 0. See --rename.", style="yellow"
        )
    if total.counts.sum() > whole.counts.sum():
        console.print("Masks that mark only food cannot show false positives. They count towards recall, not IoU.")
    title = f"{model.name} on {labelled.folder.resolve().name}"
    return Evaluation(title, total, whole, boundaries, worst, to_model_labels, statistics.median(times_ms))


def shares_a_class(labelled: LabelledSet, ours: Sequence[SegmentClass]) -> bool:
    return not {c.name.casefold() for c in ours}.isdisjoint(c.name.casefold() for c in labelled.classes)


def _matched(labelled: LabelledSet, ours: Sequence[SegmentClass]) -> tuple[list[SegmentClass], Array]:
    """The model's classes, then the foods that it has no name for; and each mask value's place among them."""
    known = {segment_class.name.casefold(): index for index, segment_class in enumerate(ours)}
    if not shares_a_class(labelled, ours):
        raise UserError(f"{labelled.folder} shares no class with the model, whose classes are: {', '.join(known)}.")
    classes = [*ours, *(c for c in labelled.classes if c.role is Role.FOOD and c.name.casefold() not in known)]
    if len(classes) > MAX_CLASSES:
        raise UserError(f"The model and {labelled.folder} have over {MAX_CLASSES} classes together. Use --rename.")
    known = {segment_class.name.casefold(): index for index, segment_class in enumerate(classes)}
    table = np.arange(256, dtype=np.uint8)
    table[: len(labelled.classes)] = [known.get(c.name.casefold(), NOT_FOOD) for c in labelled.classes]
    if indices_with_role(ours, Role.PLATE) and not indices_with_role(labelled.classes, Role.PLATE):
        table[indices_with_role(labelled.classes, Role.BACKGROUND)] = NOT_FOOD
    return classes, table
