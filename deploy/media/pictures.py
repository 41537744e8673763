"""Class maps as files and as pictures."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from platewatch.deploy.arrays import Array, Bgr, ClassMap, Size
from platewatch.deploy.inference.classes import Role, SegmentClass, role_table

UNGROUPED_FOOD = SegmentClass(name="food, of no group", role=Role.FOOD, colour_rgb=(255, 130, 0))
PARTIAL_LABEL_COLOURS = [(30, 30, 30), UNGROUPED_FOOD.colour_rgb, (100, 100, 100)]  # of the three highest mask values
SMOOTH_UP_TO = 8  # beyond this enlargement the steps of a plain one are finer than the model's own error


def palette_rgb(classes: Sequence[SegmentClass]) -> Array:
    palette = np.zeros((256, 3), np.uint8)
    palette[: len(classes)] = [segment_class.colour_rgb for segment_class in classes]
    palette[-len(PARTIAL_LABEL_COLOURS) :] = PARTIAL_LABEL_COLOURS
    return palette


def write_class_map(path: Path, class_map: ClassMap, classes: Sequence[SegmentClass]) -> None:
    image = Image.fromarray(class_map)
    image.putpalette(palette_rgb(classes).tobytes())
    image.save(path, compress_level=1)


def enlarge(class_map: ClassMap, size: Size) -> ClassMap:
    """Scale a class map up with smooth outlines: each class is interpolated alone, and the strongest wins."""
    height, width = class_map.shape
    smooth_size = min(size[0], SMOOTH_UP_TO * width), min(size[1], SMOOTH_UP_TO * height)
    strongest = np.zeros(smooth_size[::-1], np.uint8)
    winners = np.zeros_like(strongest)
    for index in np.flatnonzero(np.bincount(class_map.ravel())):
        share = cv2.resize((class_map == index) * np.uint8(255), smooth_size, interpolation=cv2.INTER_LINEAR)
        np.copyto(winners, np.uint8(index), where=share > strongest)
        np.maximum(strongest, share, out=strongest)
    return cv2.resize(winners, size, interpolation=cv2.INTER_NEAREST_EXACT)


def overlay(photo: Bgr, class_map: ClassMap, classes: Sequence[SegmentClass]) -> Bgr:
    """The photo tinted by class. Both have the same size."""
    colours = cv2.applyColorMap(class_map, np.ascontiguousarray(palette_rgb(classes)[:, None, ::-1]))
    tinted = cv2.addWeighted(photo, 0.5, colours, 0.5, 0)
    untinted = cv2.LUT(class_map, role_table(classes, Role.BACKGROUND).view(np.uint8))
    return cv2.copyTo(photo, untinted, tinted)


def with_legend(picture: Bgr, class_map: ClassMap, classes: Sequence[SegmentClass]) -> Bgr:
    """Write the names of the classes in view into the picture's corner."""
    line_px = max(14, picture.shape[0] // 36)
    counts = np.bincount(class_map.ravel(), minlength=256)
    shown = [c for c, count in zip(classes, counts, strict=False) if count and c.role is not Role.BACKGROUND]
    shown = list({each.name: each for each in shown}.values())
    if counts[-2]:
        shown.append(UNGROUPED_FOOD)
    scale, thickness = line_px / 36, max(1, line_px // 18)
    for row, segment_class in enumerate(shown):
        top = row * line_px
        (text_px, _), _ = cv2.getTextSize(segment_class.name, cv2.FONT_HERSHEY_SIMPLEX, scale, thickness)
        cv2.rectangle(picture, (0, top), (line_px * 3 // 2 + text_px, top + line_px), (0, 0, 0), cv2.FILLED)
        cv2.rectangle(picture, (2, top + 2), (line_px - 2, top + line_px - 2), segment_class.colour_rgb[::-1], -1)
        origin = (line_px * 5 // 4, top + line_px * 3 // 4)
        cv2.putText(
            picture, segment_class.name, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, (255,) * 3, thickness, cv2.LINE_AA
        )
    return picture


def fit_within(image: Array, long_side_px: int, interpolation: int = cv2.INTER_AREA) -> Array:
    """Shrink an image that is larger than this; a smaller one is returned as it is."""
    height, width = image.shape[:2]
    scale = long_side_px / max(height, width)
    if scale >= 1:
        return image
    return cv2.resize(image, (max(1, round(width * scale)), max(1, round(height * scale))), interpolation=interpolation)


def contact_sheet(pictures: Sequence[Bgr], columns: int, cell_size: Size) -> Bgr:
    width, height = cell_size
    sheet = np.zeros((-(-len(pictures) // columns) * height, columns * width, 3), np.uint8)
    for index, picture in enumerate(pictures):
        scale = min(width / picture.shape[1], height / picture.shape[0])
        cell = fit_within(picture, int(max(picture.shape[:2]) * scale))[:height, :width]
        top, left = index // columns * height, index % columns * width
        sheet[top : top + cell.shape[0], left : left + cell.shape[1]] = cell
    return sheet
