"""CVAT for images 1.1: one XML file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import cv2
import numpy as np
from pycocotools import mask as rle

from platewatch.deploy.arrays import Array, ClassMap, Size
from platewatch.deploy.media.photo_index import PhotoIndex
from platewatch.training.datasets.formats.export import Export
from platewatch.training.datasets.formats.shapes import Runs, painted, polygon_runs, require_plausible

WITH_AREA = ("polygon", "mask", "box", "ellipse")


def add_cvat(export: Export, path: Path, annotations: Element, photos: PhotoIndex) -> None:
    for name in annotations.iterfind("meta/*/labels/label/name"):
        export.number_of(name.text or "")
    for image in annotations.iterfind("image"):
        shapes = [(export.number_of(shape.attrib["label"]), shape) for shape in image if shape.tag in WITH_AREA]
        export.add(photos, image.attrib["name"], path, partial(_draw, image, shapes))


def _draw(image: Element, shapes: list[tuple[int, Element]], _size: Size, labels: Sequence[int]) -> ClassMap:
    size = require_plausible((int(image.attrib["width"]), int(image.attrib["height"])))
    return painted([(number, runs) for number, shape in shapes for runs in _runs(shape, size)], size, labels)


def _runs(shape: Element, size: Size) -> list[Runs]:
    if shape.tag != "mask":
        return polygon_runs([_outline(shape)], size)
    left, top, width, height = (int(shape.attrib[name]) for name in ("left", "top", "width", "height"))
    counts = np.array(shape.attrib["rle"].split(","), int)  # row by row within the box, the outside first
    if min(left, top) < 0 or left + width > size[0] or top + height > size[1] or counts.sum() != width * height:
        raise ValueError("the runs of a mask do not fit its box, or the box its image")
    whole = np.zeros(size[::-1], np.uint8, order="F")
    whole[top : top + height, left : left + width] = np.repeat(np.arange(len(counts)) % 2, counts).reshape(
        height, width
    )
    return [rle.encode(whole)]


def _outline(shape: Element) -> Array:
    if shape.tag == "polygon":
        return np.array([point.split(",") for point in shape.attrib["points"].split(";")], float)
    if shape.tag == "box":
        left, top, right, bottom = (float(shape.attrib[name]) for name in ("xtl", "ytl", "xbr", "ybr"))
        centre, points = (
            ((left + right) / 2, (top + bottom) / 2),
            [[left, top], [right, top], [right, bottom], [left, bottom]],
        )
    else:
        x, y, radius_x, radius_y = (float(shape.attrib[name]) for name in ("cx", "cy", "rx", "ry"))
        turns = np.linspace(0, 2 * np.pi, 90, endpoint=False)
        centre, points = (x, y), np.c_[x + radius_x * np.cos(turns), y + radius_y * np.sin(turns)].tolist()
    clockwise = cv2.getRotationMatrix2D(centre, -float(shape.get("rotation", 0)), 1)
    return np.asarray(np.c_[points, np.ones(len(points))] @ clockwise.T)
