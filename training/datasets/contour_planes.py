"""Where the contours of food lie in a mask."""

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, ClassMap, Mask
from platewatch.training.datasets.class_list import UNLABELLED

# A contour plane says how sure it is of each pixel that is no contour.
PLAIN, CONTOUR, PROBABLY_PLAIN, UNKNOWN = 0, 1, 2, 3


def contours_between(numbers: Array) -> Mask:
    """One pixel wide: where the number to the right or below differs."""
    contours = np.zeros(numbers.shape, bool)
    contours[:, :-1] = numbers[:, :-1] != numbers[:, 1:]
    contours[:-1] |= numbers[:-1] != numbers[1:]
    return contours


def contour_plane(mask: ClassMap, is_food: Array) -> Array:
    """A mask does not part the pieces of one food, so within it the plane is less sure."""
    food = is_food.take(mask)
    plane = np.where(contours_between(mask * food), CONTOUR, food * PROBABLY_PLAIN).astype(np.uint8)
    plane[cv2.dilate((mask == UNLABELLED).view(np.uint8), np.ones((3, 3), np.uint8)) > 0] = UNKNOWN
    return plane
