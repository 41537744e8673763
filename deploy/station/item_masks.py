"""The masks of foods by name that `segment` writes. All in one folder index the one list in its items.json."""

import json
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from platewatch.deploy.arrays import Array, ClassMap, size_of
from platewatch.deploy.inference.classes import MAX_CLASSES, Role, SegmentClass, distinct_colour
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.perception.items import NamedFood

ITEM_FILE, NO_FOOD = "items.json", "no food"


@dataclass(frozen=True)
class NamedMap:
    """A class map in which each pair of an item and a group is a class of its own, so that both enlarge as one."""

    kinds: ClassMap
    legend: list[SegmentClass]  # by kind
    classes: Array  # likewise
    item_numbers: Array


class ItemList:
    """An earlier run's list is added to, so that its masks still hold."""

    def __init__(self, out: OutputFolder, classes: list[SegmentClass]) -> None:
        self._out, self._classes, self.path = out, classes, out.path / ITEM_FILE
        self._names: list[str] = json.loads(self.path.read_bytes()) if out.wrote(self.path) else [NO_FOOD]

    def named_map(self, class_map: ClassMap, named: NamedFood, regroups: bool) -> NamedMap:
        """Food that has no name goes by its group's."""
        numbers, labels = (
            cv2.resize(plane, size_of(class_map), interpolation=cv2.INTER_NEAREST)
            for plane in (named.numbers, named.labels)
        )
        is_food = np.array([each.role is Role.FOOD for each in self._classes])[class_map]
        kinds, legend, classes = class_map.copy(), list(self._classes), list(range(len(self._classes)))
        labels, has_name = labels if regroups else class_map, is_food & (numbers > 0)
        for number, label in np.unique(np.c_[numbers[has_name], labels[has_name]], axis=0).tolist():
            if len(legend) < MAX_CLASSES:
                kinds[has_name & (numbers == number) & (labels == label)] = len(legend)
                name = named.items[number - 1].name
                legend.append(SegmentClass(name=name, role=Role.FOOD, colour_rgb=distinct_colour(number)))
                classes.append(label)
        is_shown = np.bincount(kinds.ravel(), minlength=len(legend)) > 0
        item_numbers = [
            self._number_of(each.name) if each.role is Role.FOOD and shown else 0
            for each, shown in zip(legend, is_shown, strict=True)
        ]
        return NamedMap(kinds, legend, np.array(classes, np.uint8), np.array(item_numbers, np.uint16))

    def _number_of(self, name: str) -> int:
        if name not in self._names[1:]:
            self._names.append(name)
            self.write()  # before any mask that uses it
        return self._names.index(name, 1)

    def write(self) -> None:
        with self._out.writing(self.path) as partial:
            partial.write_text(json.dumps(self._names, ensure_ascii=False) + "\n", encoding="utf-8")


def write_item_mask(path: Path, numbers: Array) -> None:
    """A palette PNG, or one of 16 bits for numbers that no palette holds."""
    if numbers.max() > 255:
        Image.fromarray(numbers).save(path, compress_level=1)
        return
    image = Image.fromarray(numbers.astype(np.uint8))
    image.putpalette([level for number in range(256) for level in (distinct_colour(number) if number else (0, 0, 0))])
    image.save(path, compress_level=1)
