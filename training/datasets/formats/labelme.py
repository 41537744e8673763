"""LabelMe: one JSON file a photo."""

import base64
import hashlib
import io
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as rle

from platewatch.deploy.arrays import ClassMap, Size
from platewatch.deploy.files import cache_folder
from platewatch.deploy.media.photo_index import PhotoIndex
from platewatch.training.datasets.formats.export import Export, Item
from platewatch.training.datasets.formats.shapes import Runs, painted, polygon_runs, require_plausible

WITHOUT_AREA = ("point", "points", "line", "linestrip")


def add_labelme(export: Export, path: Path, content: dict[str, Any], photos: PhotoIndex) -> None:
    numbers = [export.number_of(shape["label"]) if _has_area(shape) else 0 for shape in content["shapes"]]
    draw = partial(_draw, path, numbers)
    # Files are renamed in pairs, which leaves the stated path stale.
    stated = path.stem if photos.find(path.stem, path) else content.get("imagePath", path.stem)
    if content.get("imageData") and not photos.find(stated, path):
        embedded = base64.b64decode(content["imageData"])
        photo = cache_folder(f"labelme/{hashlib.sha256(embedded).hexdigest()[:24]}") / f"{path.stem}.jpg"
        if not photo.exists():
            photo.write_bytes(embedded)
        export.items.append(Item(photo, path, draw))
    else:
        export.add(photos, stated, path, draw)


def _has_area(shape: dict[str, Any]) -> bool:
    return shape.get("shape_type") not in WITHOUT_AREA


def _draw(path: Path, numbers: list[int], size: Size, labels: Sequence[int]) -> ClassMap:
    content = json.loads(path.read_bytes())  # again, since each file may hold its whole photo
    size = require_plausible((int(content.get("imageWidth") or size[0]), int(content.get("imageHeight") or size[1])))
    shapes = zip(numbers, content["shapes"], strict=True)
    return painted([(n, runs) for n, shape in shapes if _has_area(shape) for runs in _runs(shape, size)], size, labels)


def _runs(shape: dict[str, Any], size: Size) -> list[Runs]:
    points = np.array(shape["points"], float).reshape(-1, 2)
    kind = shape.get("shape_type")
    if kind == "mask":
        whole = Image.new("L", size)
        left, top = points.min(axis=0)
        whole.paste(Image.open(io.BytesIO(base64.b64decode(shape["mask"]))).convert("L"), (int(left), int(top)))
        return [rle.encode(np.asfortranarray(np.asarray(whole) > 0, np.uint8))]
    if kind == "rectangle":
        (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
        points = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    elif kind == "circle":
        turns = np.linspace(0, 2 * np.pi, 90, endpoint=False)
        points = points[0] + np.linalg.norm(points[1] - points[0]) * np.c_[np.cos(turns), np.sin(turns)]
    return polygon_runs([points], size)
