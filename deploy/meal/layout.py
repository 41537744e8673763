"""A fingerprint of how food lies on a dish, the same however the dish is turned or how far away it is."""

import math

import cv2
import numpy as np

from deploy.arrays import Mask
from deploy.meal.outlines import Outline

SECTORS, RINGS = 48, 14


def food_layout(food: Mask, outline: Outline) -> str:
    """Food or not, on a polar grid over the dish, as hexadecimal. It holds nothing of the picture."""
    radius_px = math.sqrt(outline.area_px / math.pi) * (1 if outline.is_plate else 1.5)
    flags = cv2.WARP_POLAR_LINEAR | cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
    polar = cv2.warpPolar(food * np.uint8(255), (RINGS, SECTORS), tuple(outline.centre), radius_px, flags)
    return np.packbits(polar > 127).tobytes().hex()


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
