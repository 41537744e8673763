"""Cutting food, plates, cups, cutlery and hands out of labelled photos."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from platewatch.deploy.arrays import Bgr, ClassMap, Mask
from platewatch.deploy.inference.classes import Role, SegmentClass, role_table
from platewatch.deploy.media.photos import open_image
from platewatch.deploy.media.pictures import fit_within
from platewatch.deploy.progress import with_progress
from platewatch.training.datasets.class_list import UNLABELLED, food_table
from platewatch.training.datasets.folder import Example
from platewatch.training.drawing.sprite import Sprite

if TYPE_CHECKING:  # it loads PyTorch, which cutting out does not need
    from platewatch.training.datasets.hints import Hints

FOOD_PX, DISH_PX = 128, 224  # near the size they are pasted at, so that pasting need not filter
MIN_FOOD_SIDE_PX, MIN_DISH_SIDE_PX, MIN_SURFACE_PX = 45, 100, 64
SURFACE_PX = 256


@dataclass
class CutOuts:
    foods: dict[int, list[Sprite]] = field(default_factory=lambda: defaultdict(list))
    empty_dishes: list[Sprite] = field(default_factory=list)
    full_dishes: list[Sprite] = field(default_factory=list)
    utensils: list[Sprite] = field(default_factory=list)
    hands: list[Sprite] = field(default_factory=list)
    surfaces: list[Bgr] = field(default_factory=list)


def collect_cutouts(
    examples: Sequence[Example],
    classes: Sequence[SegmentClass],
    read: Callable[[Example], tuple[Bgr, ClassMap]] = Example.read,
    hints: "Hints | None" = None,
) -> CutOuts:
    found = CutOuts()
    is_food = food_table(classes)
    is_background, is_plate, is_utensil = (role_table(classes, r) for r in (Role.BACKGROUND, Role.PLATE, Role.UTENSIL))
    is_served = is_food | role_table(classes, Role.DRINK)
    for example in with_progress(examples, "Cutting out"):
        photo, mask = read(example)
        counts = np.bincount(mask.ravel(), minlength=256)
        if counts[is_background].sum() > 0.97 * mask.size:
            found.surfaces.append(photo)
        elif counts[is_background].sum() > MIN_SURFACE_PX**2:
            found.surfaces.extend(_bare_stretch(photo, is_background[mask]))
        for label in np.flatnonzero(is_food & (counts > MIN_FOOD_SIDE_PX**2)):
            for region in _regions(mask == label, MIN_FOOD_SIDE_PX**2):
                food = _cut(photo, _rounded_at_border(region), int(label), FOOD_PX)
                found.foods[int(label)].append(replace(food, hint=hints.add_region(example, region)) if hints else food)
        for region in _regions(is_utensil[mask], 900):
            sides_px = cv2.minAreaRect(cv2.findNonZero(region.view(np.uint8)))[1]
            if max(sides_px) > 3.5 * min(sides_px) and not _touches_border(region):  # a whole one, not just its head
                found.utensils.append(_cut(photo, region, mask, FOOD_PX))
        if counts[is_plate].sum() > MIN_DISH_SIDE_PX**2 / 4:
            for dish in _whole_dishes(is_plate[mask] | is_served[mask] | (mask == UNLABELLED)):
                inside = mask[dish]
                if is_plate[inside].mean() > 0.25:
                    pile = found.full_dishes if is_served[inside].any() else found.empty_dishes
                    pile.append(_cut(photo, dish, mask, DISH_PX))
    return found


def read_cutout(path: Path, label: int) -> Sprite:
    """A cut-out that someone has already made, as an image with alpha."""
    with open_image(path) as image:
        rgba = fit_within(np.asarray(image.convert("RGBA")), FOOD_PX)
    alpha = cv2.blur(cv2.erode(rgba[..., 3], np.ones((3, 3), np.uint8)), (2, 2))
    return Sprite(cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGR), alpha, label)


def _bare_stretch(photo: Bgr, background: Mask) -> Iterator[Bgr]:
    """The largest square of table in a photo, mirrored out to a full surface at its own scale."""
    room = cv2.distanceTransform(np.pad(background, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    _, reach, _, (x, y) = cv2.minMaxLoc(room)
    half_px = min(int(reach) - 2, SURFACE_PX // 2)
    if 2 * half_px >= MIN_SURFACE_PX:
        rest_px = SURFACE_PX - 2 * half_px
        square = photo[y - half_px : y + half_px, x - half_px : x + half_px]
        yield cv2.copyMakeBorder(square, 0, rest_px, 0, rest_px, cv2.BORDER_REFLECT)


def _regions(mask: Mask, min_area_px: int) -> Iterator[Mask]:
    count, regions, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return (regions == index for index in range(1, count) if stats[index, cv2.CC_STAT_AREA] >= min_area_px)


def _touches_border(region: Mask) -> bool:
    return bool(region[[0, -1]].any() or region[:, [0, -1]].any())


def _rounded_at_border(region: Mask) -> Mask:
    """Food that runs off a close-up would otherwise keep the photo's straight edge."""
    if not _touches_border(region):
        return region
    height, width = region.shape
    oval = np.zeros(region.shape, np.uint8)
    cv2.ellipse(oval, (width // 2, height // 2), (width // 2, height // 2), 0, 0, 360, 1, cv2.FILLED)
    rounded = region & oval.view(bool)
    return rounded if rounded.any() else region


def _whole_dishes(dish_pixels: Mask) -> Iterator[Mask]:
    opened = cv2.morphologyEx(dish_pixels.view(np.uint8), cv2.MORPH_OPEN, np.ones((11, 11), np.uint8))
    for contour in cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        hull, area_px = cv2.convexHull(contour), cv2.contourArea(contour)
        if area_px > MIN_DISH_SIDE_PX**2 and area_px > 0.965 * cv2.contourArea(hull):
            dish = cv2.fillConvexPoly(np.zeros_like(opened), hull, 1).view(bool)
            if not _touches_border(dish):
                yield dish


def _cut(photo: Bgr, region: Mask, label: int | ClassMap, long_side_px: int) -> Sprite:
    left, top, width, height = cv2.boundingRect(region.view(np.uint8))
    window = np.s_[max(top - 2, 0) : top + height + 2, max(left - 2, 0) : left + width + 2]
    alpha = fit_within(region[window] * np.uint8(255), long_side_px)
    alpha = cv2.blur(cv2.erode(alpha, np.ones((2, 2), np.uint8), borderValue=0), (2, 2))
    if not isinstance(label, int):
        label = fit_within(label[window], long_side_px, cv2.INTER_NEAREST_EXACT).copy()
    return Sprite(fit_within(photo[window], long_side_px).copy(), alpha, label)
