"""Why nothing in a frame can be trusted: darkness, glare, blur, or a camera in night mode."""

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Bgr

DARK_LEVEL = 26  # of the brightest twentieth of the frame
WASHED_OUT_LEVEL = 150  # of the darkest hundredth, when half the frame is white
MEAN_TINT_LEVELS, MOST_TINT_LEVELS = 3.0, 16  # between a pixel's colours; compression adds so much to a grey video
EDGE_SPAN_PX = 6
MIN_EDGE_CONTRAST = 0.16  # of the bright level; with no edge this strong, focus cannot be judged
MIN_EDGE_STEEPNESS = 0.27  # the steepest step over the largest rise in EDGE_SPAN_PX; a pure ramp gives 1/6


def picture_problem(picture: Bgr, grey: Array) -> str | None:
    cumulative = np.cumsum(np.bincount(grey[::6, ::6].ravel(), minlength=256))
    darkest, middle, bright = np.searchsorted(cumulative, cumulative[-1] * np.array([0.01, 0.5, 0.95]))
    if bright < DARK_LEVEL:
        return "dark"
    if darkest > WASHED_OUT_LEVEL and middle >= 245:
        return "glare"
    for rise, step in (_steepest(grey, axis) for axis in (0, 1)):  # a shaken camera blurs one way only
        if rise > MIN_EDGE_CONTRAST * bright and step < MIN_EDGE_STEEPNESS * rise:
            return "blurred"
    blue, green, red = cv2.split(picture)
    tint = cv2.max(cv2.absdiff(blue, green), cv2.absdiff(red, green))
    # The model tells much food from its plate by colour alone.
    if tint.max() <= MOST_TINT_LEVELS and cv2.mean(tint)[0] <= MEAN_TINT_LEVELS:
        return "no_colour"
    return None


def _steepest(grey: Array, axis: int) -> tuple[float, float]:
    rise, step = (
        cv2.norm(*((grey[span:], grey[:-span]) if axis == 0 else (grey[:, span:], grey[:, :-span])), cv2.NORM_INF)
        for span in (EDGE_SPAN_PX, 1)
    )
    return rise, step
