"""Running a model file over a data set, just as `platewatch segment` would."""

import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from deploy.arrays import Array, Bgr, ClassMap
from deploy.errors import UserError
from deploy.inference.classes import Role, SegmentClass
from deploy.inference.segmenter import Segmenter
from deploy.pictures import enlarge
from deploy.progress import with_progress
from training.datasets.class_list import NOT_FOOD, SOME_FOOD
from training.datasets.folder import Example, read_labelled_set
from training.scores import Confusion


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
    photos: list[ScoredPhoto]
    to_model_labels: Array
    median_ms: float

    def scores(self) -> dict[str, Any]:
        return {
            "photos": len(self.photos),
            "food_iou": self.confusion.food_iou(),
            "mean_iou": self.confusion.mean_iou(),
            "iou": self.confusion.iou_by_class(),
            "median_ms": round(self.median_ms, 2),
        }


def evaluate_model(model: Path, data: Path, alter: Callable[[Bgr], Bgr] = lambda photo: photo) -> Evaluation:
    with closing(Segmenter(model)) as segmenter:
        classes = segmenter.classes
        labelled = read_labelled_set(data, default_classes=classes)
        to_model_labels = _label_table(labelled.classes, classes, data)
        total, photos, times_ms = None, [], []
        for example in with_progress(labelled.examples, "Scoring"):
            photo, mask = example.read()
            photo = alter(photo)
            start_s = time.perf_counter()
            class_map = segmenter.class_map(segmenter.resize(photo))
            times_ms.append(1000 * (time.perf_counter() - start_s))
            confusion = Confusion.of(classes, to_model_labels[mask], enlarge(class_map, (mask.shape[1], mask.shape[0])))
            photos.append(ScoredPhoto(example, class_map, confusion.food_iou(), confusion.wrong_share()))
            total = confusion if total is None else total + confusion
    assert total is not None
    return Evaluation(
        f"{model.name} on {data.resolve().name}", total, photos, to_model_labels, statistics.median(times_ms)
    )


def _label_table(theirs: Sequence[SegmentClass], ours: Sequence[SegmentClass], data: Path) -> Array:
    """Classes are matched by name. One that the model lacks still says whether it is food."""
    known = {segment_class.name.casefold(): index for index, segment_class in enumerate(ours)}
    if not any(segment_class.name.casefold() in known for segment_class in theirs):
        raise UserError(f"{data} shares no class name with the model, whose classes are: {', '.join(known)}.")
    table = np.arange(256, dtype=np.uint8)
    for index, segment_class in enumerate(theirs):
        table[index] = known.get(
            segment_class.name.casefold(), SOME_FOOD if segment_class.role is Role.FOOD else NOT_FOOD
        )
    return table
