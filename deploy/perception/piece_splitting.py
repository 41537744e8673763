"""From a mask of food to one number for each piece."""

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Mask

CONTOUR_FROM = 100  # of the contour output's 255


def _numbered(mask: Mask) -> Array:
    return cv2.connectedComponents(mask.view(np.uint8), connectivity=4)[1]


def split_pieces(food: Mask, contours: Array | None, min_area_px: float) -> Array:
    """Each piece grows from a core that no contour crosses. Without contours, pieces that touch stay one."""
    touching = _numbered(food)
    if contours is None:
        return touching
    cores = _numbered(food & (contours < CONTOUR_FROM))
    count = cores.max() + 1
    cores[(np.bincount(cores.ravel(), minlength=count) < max(2, min_area_px / 5))[cores]] = 0
    # A piece so small that it is all contour has no core, and stays as it is.
    has_core = np.bincount(touching[cores > 0], minlength=touching.max() + 1) > 0
    numbered = np.where(has_core[touching] | ~food, cores, touching + count).astype(np.float32)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    while (waiting := food & (numbered == 0)).any():
        np.copyto(numbered, cv2.dilate(numbered, cross), where=waiting)
    return numbered.astype(np.int32)
