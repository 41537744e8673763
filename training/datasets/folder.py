"""A data set as a folder: images/, masks/ and classes.json."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from platewatch.deploy.arrays import Array, Bgr, ClassMap
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.media.photos import open_image, read_photo
from platewatch.deploy.media.pictures import write_class_map
from platewatch.training.datasets.class_list import write_classes


@dataclass(frozen=True, slots=True)
class Example:
    photo: Path
    mask: Path

    def read(self) -> tuple[Bgr, ClassMap]:
        return read_photo(self.photo), read_mask(self.mask)


@dataclass(frozen=True)
class LabelledSet:
    folder: Path
    format: str
    classes: list[SegmentClass]
    examples: list[Example]
    meals: list[int]  # a number for each example
    pixels: Array  # by mask value


def read_mask(path: Path) -> ClassMap:
    with open_image(path) as image:
        return np.asarray(image).astype(np.uint8, copy=False)  # a palette's indices come through unchanged


def start_labelled_set(folder: Path, classes: Sequence[SegmentClass]) -> None:
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    write_classes(folder / "classes.json", classes)


def add_example(folder: Path, photo: Path, mask: ClassMap, classes: Sequence[SegmentClass]) -> Example:
    example = Example(folder / "images" / photo.name, folder / "masks" / f"{photo.stem}.png")
    if not (example.photo.exists() and example.photo.samefile(photo)):
        shutil.copyfile(photo, example.photo)
    write_class_map(example.mask, mask, classes)
    return example
