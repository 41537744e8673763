"""COCO JSON, with polygons or run-length encodings."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from platewatch.deploy.arrays import ClassMap, Size
from platewatch.deploy.media.photo_index import PhotoIndex
from platewatch.training.datasets.formats.export import Export
from platewatch.training.datasets.formats.shapes import Runs, painted, polygon_runs, require_plausible


def add_coco(export: Export, path: Path, content: dict[str, Any], photos: PhotoIndex) -> None:
    """Ids mean nothing outside their file, and 0 is not background."""
    used = {annotation["category_id"] for annotation in content["annotations"]}
    parents = {category.get("supercategory") for category in content["categories"]}
    numbers = {
        category["id"]: export.number_of(category["name"])
        for category in content["categories"]
        if category["id"] in used or category["name"] not in parents  # Roboflow adds a parent that labels nothing
    }
    by_image = defaultdict(list)
    for annotation in content["annotations"]:
        by_image[annotation["image_id"]].append(annotation)
    for image in content["images"]:
        export.add(photos, image["file_name"], path, partial(_draw, image, by_image.pop(image["id"], []), numbers))
    export.problems += [
        f"{path} has annotations for the image id {stray}, which it does not list." for stray in by_image
    ]


def _draw(
    image: dict[str, Any], annotations: list[dict[str, Any]], numbers: dict[Any, int], size: Size, labels: Sequence[int]
) -> ClassMap:
    size = require_plausible((int(image.get("width") or size[0]), int(image.get("height") or size[1])))
    regions = []
    for annotation in annotations:
        if annotation["category_id"] not in numbers:
            raise ValueError(f"the category id {annotation['category_id']} is not listed")
        regions += [(numbers[annotation["category_id"]], runs) for runs in _runs(annotation.get("segmentation"), size)]
    return painted(regions, size, labels)


def _runs(segmentation: Any, size: Size) -> list[Runs]:
    if not segmentation:
        raise ValueError("an object has a box but no outline; export for segmentation")
    if isinstance(segmentation, list):
        return polygon_runs([np.array(points, float).reshape(-1, 2) for points in segmentation], size)
    if list(segmentation["size"]) != [size[1], size[0]]:
        raise ValueError("a run-length mask has another size than its image")
    counts = segmentation["counts"]
    if isinstance(counts, str):
        return [segmentation]
    if min(counts) < 0 or sum(counts) != size[0] * size[1]:
        raise ValueError("the runs of a mask do not add up to its size")
    return [rle.frPyObjects(segmentation, size[1], size[0])]
