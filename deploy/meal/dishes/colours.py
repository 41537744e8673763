"""Comparing small pictures in ways that light and shade do not upset. Pictures are float32 BGR, from 0 to 255."""

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Mask
from platewatch.deploy.meal.settings import MealSettings

DARK_LEVELS = 4  # added before a logarithm, which would otherwise make edges of the noise in black
NEIGHBOURS = np.ones((3, 3), np.uint8)


def largest_colour(picture: Array) -> Array:
    """Far quicker than numpy's maximum along the last axis."""
    blue, green, red = cv2.split(picture)
    return cv2.max(cv2.max(blue, green), red)


def spread_of(picture: Array) -> Array:
    """The range of each cell and its neighbours."""
    return cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, NEIGHBOURS)


def roughness_of(picture: Array) -> Array:
    """Detail as fine as one cell. A straight edge has none."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    return cv2.blur(cv2.absdiff(grey, cv2.medianBlur(grey, 3)), (3, 3))


def differs(first: Array, second: Array, levels: float) -> Mask:
    """Cells that lie outside the range of their neighbours in the other picture, which misalignment cannot cause."""
    beyond = [
        cv2.max(one - cv2.dilate(other, NEIGHBOURS), cv2.erode(other, NEIGHBOURS) - one)
        for one, other in ((first, second), (second, first))
    ]
    return np.asarray(largest_colour(cv2.max(*beyond)) > levels)


def shade_and_tint(log_ratio: Array) -> tuple[Array, Array]:
    """What the three colours have in common, and the rest."""
    return cv2.transform(log_ratio, np.full((1, 3), 1 / 3)), cv2.transform(log_ratio, np.eye(3) - 1 / 3)


def log_of(picture: Array) -> Array:
    return cv2.log(picture + DARK_LEVELS)


def tint_of(picture: Array, white: Array) -> Array:
    return shade_and_tint(log_of(cv2.blur(picture, (3, 3))) - np.log(white + DARK_LEVELS))[1]


def is_colourless(colours: Array, dish_colour: Array, settings: MealSettings) -> bool:
    """As white or grey as paper is: by itself, or like the dish under a tinted light."""
    logarithm = np.log(np.median(colours, axis=0) + DARK_LEVELS)
    return bool(min(np.ptp(logarithm), np.ptp(logarithm - np.log(dish_colour + DARK_LEVELS))) < settings.surface_tint)


def edges_of(picture: Array) -> Array:
    """The slope of the logarithm of each colour, across and down: cells x 6."""
    logarithm = log_of(picture)
    slopes = [cv2.Sobel(logarithm, cv2.CV_32F, across, 1 - across, scale=1 / 8) for across in (1, 0)]
    return np.concatenate(slopes, axis=2).reshape(-1, 6)


def edges_kept(before: Array, after: Array, settings: MealSettings) -> Mask:
    was, now, apart = (np.einsum("ij,ij->i", edges, edges) for edges in (before, after, after - before))
    return np.asarray(apart < settings.edge_mismatch**2 * np.maximum(was, now))
