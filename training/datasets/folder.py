"""A data set as a folder: images/, masks/ and classes.json."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from platewatch.deploy.arrays import Array, Bgr, ClassMap
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.media.photos import files_under, open_image, photos_among, read_photo
from platewatch.deploy.media.pictures import write_class_map
from platewatch.deploy.output_folder import OutputFolder, is_copy
from platewatch.training.datasets.class_list import read_classes, write_classes

LABEL_MAKER = "label"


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


class NewSet:
    """Photos keep the subfolders that they have under `source`, since those may tell their meals."""

    def __init__(self, folder: Path, source: Path, classes: Sequence[SegmentClass]) -> None:
        self.out, self._source, self.classes = OutputFolder(folder, LABEL_MAKER), source, classes
        self._class_file = folder / "classes.json"

    def example_for(self, photo: Path) -> Example:
        name = photo.relative_to(self._source)
        return Example(self.out.path / "images" / name, self.out.path / "masks" / name.with_suffix(".png"))

    def require_room(self, photos: Sequence[Path]) -> None:
        examples = {photo: self.example_for(photo) for photo in photos}
        masks = [example.mask for example in examples.values()]
        copies = [example.photo for photo, example in examples.items() if not is_copy(photo, example.photo)]
        self.out.require_room([*masks, *copies, *([] if self._lists_the_classes() else [self._class_file])])
        folder = self.out.path / "masks"
        for other in sorted(set(photos_among(files_under(folder))) - set(masks)) if folder.is_dir() else []:
            if not (self.out.wrote(other) and self._lists_the_classes()):
                raise UserError(
                    f"{self.out.path} already holds masks of another kind, such as {other}. Set --out to a new folder."
                )

    def write_classes(self) -> None:
        if not self._lists_the_classes():
            with self.out.writing(self._class_file) as partial:
                write_classes(partial, self.classes)

    def add(self, photo: Path, mask: ClassMap) -> Example:
        example = self.example_for(photo)
        self.out.copy(photo, example.photo)
        with self.out.writing(example.mask) as partial:
            write_class_map(partial, mask, self.classes)
        return example

    def _lists_the_classes(self) -> bool:
        return self._class_file.exists() and read_classes(self._class_file) == list(self.classes)
