"""A data set as a folder: images/, masks/ and classes.json."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from deploy.arrays import Bgr, ClassMap
from deploy.errors import UserError
from deploy.inference.classes import SegmentClass
from deploy.photos import list_photos, open_image, read_photo, require_distinct_names
from deploy.pictures import write_class_map
from deploy.progress import with_progress
from training.datasets.class_list import NOT_FOOD, STARTER_CLASSES, read_classes, write_classes

PROBLEMS_SHOWN = 20


@dataclass(frozen=True)
class Example:
    photo: Path
    mask: Path

    def read(self) -> tuple[Bgr, ClassMap]:
        return read_photo(self.photo), read_mask(self.mask)


@dataclass(frozen=True)
class LabelledSet:
    classes: list[SegmentClass]
    examples: list[Example]


def read_mask(path: Path) -> ClassMap:
    with open_image(path) as image:
        mask = np.asarray(image)  # a palette's indices come through unchanged
    if mask.ndim != 2 or mask.max() > 255:
        raise UserError(f"{path} does not hold class indices. Save it as a palette or 8-bit grey PNG.")
    return mask.astype(np.uint8)


def read_labelled_set(folder: Path, default_classes: Sequence[SegmentClass] = STARTER_CLASSES) -> LabelledSet:
    """Pair photos with masks by name. Every problem in the folder is reported at once."""
    if not (folder / "images").is_dir() or not (folder / "masks").is_dir():
        raise UserError(f"{folder} is not a data set: it needs the folders images/ and masks/.")
    class_file = folder / "classes.json"
    classes = read_classes(class_file) if class_file.exists() else list(default_classes)
    masks = {path.stem.casefold(): path for path in list_photos(folder / "masks")}
    photos = list_photos(folder / "images")
    require_distinct_names(photos)
    examples, problems = [], []
    for photo in with_progress(photos, f"Checking {folder.name}"):
        try:
            if photo.stem.casefold() not in masks:
                raise UserError(f"{photo} has no mask. Add masks/{photo.stem}.png or remove the photo.")
            examples.append(_checked(Example(photo, masks[photo.stem.casefold()]), len(classes)))
        except UserError as problem:
            problems.append(str(problem))
    if problems:
        more = [f"... and {len(problems) - PROBLEMS_SHOWN} more"] if len(problems) > PROBLEMS_SHOWN else []
        raise UserError("\n  ".join([f"{folder} cannot be used:", *problems[:PROBLEMS_SHOWN], *more]))
    return LabelledSet(classes, examples)


def read_labelled_sets(folders: Sequence[Path]) -> list[LabelledSet]:
    sets = [read_labelled_set(folder) for folder in folders]
    for folder, labelled in zip(folders, sets, strict=True):
        if labelled.classes != sets[0].classes:
            raise UserError(f"{folder} and {folders[0]} have different classes. Give them the same classes.json.")
    return sets


def _checked(example: Example, class_count: int) -> Example:
    photo, mask = example.read()
    if photo.shape[:2] != mask.shape:
        sizes = [f"{image.shape[1]}x{image.shape[0]}" for image in (mask, photo)]
        raise UserError(f"{example.mask} is {sizes[0]} but its photo, turned upright, is {sizes[1]}.")
    unknown = np.flatnonzero(np.bincount(mask.ravel(), minlength=256)[class_count:NOT_FOOD]) + class_count
    if unknown.size:
        raise UserError(f"{example.mask} holds index {unknown[0]}, but classes.json ends at {class_count - 1}.")
    return example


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
