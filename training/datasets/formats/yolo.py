"""YOLO polygons: a YAML file of names, and a text file a photo. The YAML's paths are often stale, and are not used."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import yaml

from platewatch.deploy.arrays import ClassMap, Size
from platewatch.deploy.errors import UserError
from platewatch.deploy.media.photo_index import PhotoIndex
from platewatch.deploy.media.photos import photos_among
from platewatch.deploy.media.spreadsheets import read_text
from platewatch.training.datasets.formats.export import Export
from platewatch.training.datasets.formats.shapes import painted, polygon_runs

LISTS_OF_NAMES = ("classes.txt", "labels.txt")


def yolo_names(path: Path) -> list[str] | None:
    if path.name.lower() in LISTS_OF_NAMES:
        return [line for line in read_text(path).splitlines() if line.strip()]
    if path.suffix.lower() not in (".yaml", ".yml"):
        return None
    try:
        content = yaml.load(read_text(path), yaml.BaseLoader)  # every value stays text, a class named "no" too
        names = content.get("names") if isinstance(content, dict) else None
        names = [names[str(number)] for number in range(len(names))] if isinstance(names, dict) else names
    except (yaml.YAMLError, RecursionError, KeyError):
        raise UserError(f"{path} is not valid YAML with `names` numbered from 0. Export it again.") from None
    return names if isinstance(names, list) and all(isinstance(name, str) for name in names) else None


def read_yolo(names: Sequence[str], files: Sequence[Path]) -> Export:
    export = Export("YOLO", ["background"])
    photos = PhotoIndex(photos_among(files))
    numbers = [export.number_of(name) for name in names]
    for path in files:
        is_labels = path.suffix.lower() == ".txt" and path.name.lower() not in LISTS_OF_NAMES
        if is_labels and ("labels" in map(str.lower, path.parts[-4:]) or photos.find(path.stem, path)):
            export.add(photos, path.stem, path, partial(_draw, path, numbers))
    export.left_out += [f"{photo} has no label file." for photo in export.unlabelled(photos)]
    return export


def _draw(path: Path, numbers: list[int], size: Size, labels: Sequence[int]) -> ClassMap:
    regions = []
    for line in filter(str.strip, read_text(path).splitlines()):
        number, *coordinates = map(float, line.split())
        if number not in range(len(numbers)):
            raise ValueError(f"class {number:g} is not among the {len(numbers)} names")
        if len(coordinates) < 6:
            raise ValueError("an object has a box but no outline; export for segmentation")
        regions += [
            (numbers[int(number)], runs) for runs in polygon_runs([np.reshape(coordinates, (-1, 2)) * size], size)
        ]
    return painted(regions, size, labels)
