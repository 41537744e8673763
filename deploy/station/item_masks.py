"""The masks of foods by name that `segment` writes. All in one folder index the one list in its items.json."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from platewatch.deploy.arrays import Array
from platewatch.deploy.inference.classes import distinct_colour
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.station.stills import NO_FOOD, Segmentation

ITEM_FILE = "items.json"


class ItemList:
    """An earlier run's list is added to, so that its masks still hold."""

    def __init__(self, out: OutputFolder) -> None:
        self._out, self.path = out, out.path / ITEM_FILE
        self._names: list[str] = json.loads(self.path.read_bytes()) if out.wrote(self.path) else [NO_FOOD]

    def numbers_of(self, seen: Segmentation) -> Array:
        """For each of its own numbers."""
        return np.array([0, *map(self._number_of, seen.items[1:])], np.uint16)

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
