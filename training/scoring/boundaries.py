"""Boundary F1 (Csurka et al., 2013): how much of each outline lies near the other."""

import math

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Mask

TOLERANCE = 0.0075  # of the image's diagonal


def outline_of(region: Mask) -> Mask:
    """The region's pixels that have a side on another region. The image's border is no outline."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return np.asarray(region & ~cv2.erode(region.view(np.uint8), cross).view(bool))


def distance_to(pixels: Mask) -> Array:
    return cv2.distanceTransform((~pixels).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def boundary_f1(truth: Mask, predicted: Mask, known: Mask) -> float | None:
    """Outlines count only where the pixel and its neighbours are `known`. None where neither has one."""
    scored = known & ~outline_of(known)
    true_outline = outline_of(truth) & scored
    predicted_outline = outline_of(predicted) & scored
    if not (true_outline.any() and predicted_outline.any()):
        return 0.0 if true_outline.any() or predicted_outline.any() else None
    tolerance_px = TOLERANCE * math.hypot(*truth.shape)
    left, top, width, height = cv2.boundingRect((true_outline | predicted_outline).view(np.uint8))
    true_outline, predicted_outline = (
        o[top : top + height, left : left + width] for o in (true_outline, predicted_outline)
    )
    precision = float(np.mean(distance_to(true_outline)[predicted_outline] <= tolerance_px))
    recall = float(np.mean(distance_to(predicted_outline)[true_outline] <= tolerance_px))
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0
