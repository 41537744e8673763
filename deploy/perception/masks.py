"""Geometry on boolean masks."""

from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Mask


@cache
def _disc(radius_px: int) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius_px + 1,) * 2)


def dilate(mask: Mask, radius_px: int) -> Mask:
    return cv2.dilate(mask.view(np.uint8), _disc(radius_px)).view(bool)


def erode(mask: Mask, radius_px: int) -> Mask:
    return cv2.erode(mask.view(np.uint8), _disc(radius_px)).view(bool)


def thick_parts(mask: Mask, radius_px: int) -> Mask:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, _disc(radius_px)).view(bool) if mask.any() else mask


def area(mask: Mask) -> int:
    return int(np.count_nonzero(mask))


def share_of(part: Mask, whole: Mask) -> float:
    return area(part & whole) / max(area(whole), 1)


def iou(first: Mask, second: Mask) -> float:
    return area(first & second) / max(area(first | second), 1)


def hull(mask: Mask) -> Mask:
    filled = np.zeros(mask.shape, np.uint8)
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if contours:
        cv2.fillConvexPoly(filled, cv2.convexHull(np.concatenate(contours)), 1)
    return filled.view(bool)


def filled(mask: Mask) -> Mask:
    """Without its holes."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), contours, -1, (1,), cv2.FILLED).view(bool)


def _numbered(mask: Mask) -> tuple[Array, Array]:
    """Each piece's number by pixel, and its area by number. A third of the time of OpenCV's own statistics."""
    numbered = np.asarray(cv2.connectedComponents(mask.view(np.uint8))[1], np.int32)
    return numbered, np.bincount(numbered[mask], minlength=1)


def pieces(mask: Mask, min_area_px: float = 1) -> Iterator[Mask]:
    numbered, areas = _numbered(mask)
    return (numbered == number for number in np.flatnonzero(areas >= max(min_area_px, 1)))


def without_specks(mask: Mask, min_area_px: float) -> Mask:
    numbered, areas = _numbered(mask)
    kept = areas >= max(min_area_px, 1)
    return mask if kept[1:].all() else np.asarray(kept.take(numbered))


def mostly_within(mask: Mask, other: Mask, least_share: float) -> Mask:
    """The pieces of a mask that have so much of themselves in another."""
    numbered, areas = _numbered(mask)
    shared = np.bincount(numbered[mask & other], minlength=len(areas))
    return np.asarray((shared >= np.maximum(least_share * areas, 1)).take(numbered))


def border_contacts_px(mask: Mask) -> list[int]:
    """How much of each side of the frame the mask touches."""
    return [area(side) for side in (mask[0], mask[-1], mask[:, 0], mask[:, -1])]


def mean_colour(image: Array, mask: Mask) -> Array:
    return np.array(cv2.mean(image, mask.view(np.uint8))[:3])


def hue_of(image: Array, mask: Mask) -> Array:
    """The mean colour, whatever its brightness."""
    colour = mean_colour(image, mask) + 1
    return np.asarray(colour / colour.mean())
