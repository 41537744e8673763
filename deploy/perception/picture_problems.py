"""Why nothing in a frame can be trusted: darkness, glare or blur."""

import cv2
import numpy as np

from platewatch.deploy.arrays import Array

DARK_LEVEL = 26  # of the brightest twentieth of the frame
WASHED_OUT_LEVEL = 150  # of the darkest hundredth, when half the frame is white
EDGE_SPAN_PX = 6
MIN_EDGE_CONTRAST = 0.16  # of the bright level; with no edge this strong, focus cannot be judged
MIN_EDGE_STEEPNESS = 0.27  # the steepest step over the largest rise in EDGE_SPAN_PX; a pure ramp gives 1/6


def picture_problem(grey: Array) -> str | None:
    cumulative = np.cumsum(np.bincount(grey[::6, ::6].ravel(), minlength=256))
    darkest, middle, bright = np.searchsorted(cumulative, cumulative[-1] * np.array([0.01, 0.5, 0.95]))
    if bright < DARK_LEVEL:
        return "dark"
    if darkest > WASHED_OUT_LEVEL and middle >= 245:
        return "glare"
    for rise, step in (_steepest(grey, axis) for axis in (0, 1)):  # a shaken camera blurs one way only
        if rise > MIN_EDGE_CONTRAST * bright and step < MIN_EDGE_STEEPNESS * rise:
            return "blurred"
    return None


def _steepest(grey: Array, axis: int) -> tuple[float, float]:
    rise, step = (
        cv2.norm(*((grey[span:], grey[:-span]) if axis == 0 else (grey[:, span:], grey[:, :-span])), cv2.NORM_INF)
        for span in (EDGE_SPAN_PX, 1)
    )
    return rise, step
