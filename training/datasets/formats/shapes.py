"""From outlines to a mask."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as rle

from platewatch.deploy.arrays import Array, ClassMap, Size

Runs = Any  # pycocotools' run-length encoding of one region


def require_plausible(size: Size) -> Size:
    if min(size) < 1 or size[0] * size[1] > (Image.MAX_IMAGE_PIXELS or 0):
        raise ValueError(f"its size, {size[0]}x{size[1]}, is no photo's")
    return size


def polygon_runs(polygons: Sequence[Array], size: Size) -> list[Runs]:
    """Each polygon is n x 2, in pixels. One region, or none if no polygon has an area."""
    for points in polygons:
        if not (np.abs(points) <= 2 * max(size)).all():
            raise ValueError("an outline lies far outside the photo")
    flat = [points.ravel().tolist() for points in polygons if len(points) >= 3]
    return [rle.merge(rle.frPyObjects(flat, size[1], size[0]))] if flat else []


def painted(regions: Sequence[tuple[int, Runs]], size: Size, labels: Sequence[int]) -> ClassMap:
    """The largest first, so that food stays on top of a plate that was outlined after it. Name 0 is the rest."""
    mask = np.full(size[::-1], labels[0], np.uint8, order="F")
    for number, runs in sorted(regions, key=lambda region: -int(rle.area(region[1]))):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # pycocotools' own use of numpy
            mask[rle.decode(runs).view(bool)] = labels[number]
    return np.ascontiguousarray(mask)
