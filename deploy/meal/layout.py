"""How food lies on a dish, on a polar grid: the same however the dish is turned or how far away it is."""

import math
from dataclasses import replace

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Mask
from platewatch.deploy.meal.memory import CHANGE_LEVELS, Memory
from platewatch.deploy.perception.masks import area, thick_parts
from platewatch.deploy.perception.outlines import Outline

SECTORS, RINGS = 48, 14  # of the stored layout
FINE_SECTORS, FINE_RINGS = 120, 24
SAME_DETAIL_FROM = 0.6
MAX_CHANGED_SHARE, MAX_CHANGED_TOP = 0.012, 0.14  # of the food


def _unrolled(image: Array, outline: Outline, sectors: int, rings: int) -> Array:
    radius_px = math.sqrt(outline.area_px / math.pi) * (1 if outline.is_plate else 1.5)
    flags = cv2.WARP_POLAR_LINEAR | cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
    return cv2.warpPolar(image, (rings, sectors), tuple(outline.centre), radius_px, flags)


def food_layout(food: Mask, outline: Outline) -> str:
    """Food or not in each cell, as hexadecimal. It holds nothing of the picture, so it may be stored."""
    return np.packbits(_unrolled(food * np.uint8(255), outline, SECTORS, RINGS) > 127).tobytes().hex()


def layout_likeness(first: str, second: str) -> float:
    """The IoU of two layouts at the turn that fits best."""
    one, other = (
        np.unpackbits(np.frombuffer(bytes.fromhex(text), np.uint8)).reshape(-1, RINGS) for text in (first, second)
    )
    if not (one.any() or other.any()):
        return 1.0
    cell_areas = np.arange(RINGS) + 0.5
    turned = other[(np.arange(SECTORS)[:, None] + np.arange(SECTORS)) % SECTORS]
    return float((((one & turned) @ cell_areas).sum(axis=1) / ((one | turned) @ cell_areas).sum(axis=1)).max())


def is_same_food(earlier: Memory, later: Memory, top_too: bool = False) -> bool:
    """Whether two pictures show the same food untouched, wherever the model has drawn its outline in each.

    With `top_too`, nothing may have been taken from the top of it either.
    """
    if not (earlier.food.any() and later.food.any()):
        return False
    # Lined up by the dish or, should the model have misdrawn that, by the food itself.
    first, second = (replace(memory, outline=Outline(memory.food, is_plate=False)) for memory in (earlier, later))
    return _line_up(earlier, later, top_too) or _line_up(first, second, top_too)


def _finely_unrolled(memory: Memory) -> tuple[Array, Mask]:
    picture = _unrolled(cv2.blur(memory.view.picture, (2, 2)), memory.outline, FINE_SECTORS, FINE_RINGS)
    food = _unrolled(memory.food * np.uint8(255), memory.outline, FINE_SECTORS, FINE_RINGS)
    return picture.astype(np.float32), food > 127


def _line_up(earlier: Memory, later: Memory, top_too: bool) -> bool:
    before, food_before = _finely_unrolled(earlier)
    after, food_after = _finely_unrolled(later)
    after *= before.mean(axis=(0, 1)) / (after.mean(axis=(0, 1)) + 1e-3)
    # Only what varies around the dish says how it has turned. The outermost rings show the table.
    details = [(picture - picture.mean(axis=0))[:, : FINE_RINGS * 4 // 5] for picture in (before, after)]
    spectra = [np.fft.rfft(detail, axis=0) for detail in details]
    fits = np.fft.irfft((spectra[0] * spectra[1].conj()).sum(axis=(1, 2)), FINE_SECTORS)
    if fits.max() < SAME_DETAIL_FROM * np.linalg.norm(details[0]) * np.linalg.norm(details[1]):
        return False
    after = np.roll(after, fits.argmax(), axis=0)
    food_after = np.roll(food_after, fits.argmax(), axis=0)
    changed = np.abs(after - before).max(axis=2) > 1.5 * CHANGE_LEVELS
    # The two never line up exactly, which leaves thin slivers along every edge.
    at_edge, on_top = (area(thick_parts(changed & where, 1)) for where in (food_before ^ food_after, food_before))
    is_top_changed = top_too and on_top > MAX_CHANGED_TOP * area(food_before)
    return at_edge < MAX_CHANGED_SHARE * area(food_before) and not is_top_changed
