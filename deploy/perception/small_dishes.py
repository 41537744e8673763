"""A second look at dishes that are too small in the frame for the network to see their food."""

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Bgr, Mask, size_of
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.perception.close_up import CloseUp
from platewatch.deploy.perception.masks import area, dilate, filled, hull, pieces, share_of, thick_parts
from platewatch.deploy.perception.observation import Observation

INPUT_PX = 256
SMALL_BELOW = 0.25  # of the frame's long side; a wider dish gains too little to pay for a second look
MARGIN = 1.3
MIN_RADIUS_CELLS = 3
MIN_FOOD, CONVEX_FROM = 0.02, 0.85  # a large patch with neither is a wall or a table that passes for a plate
AROUND_CELLS = 2  # the first look may have missed the rim
MAX_DISHES = 4


def small_dishes(view: Observation) -> list[Mask]:
    """None beside a large one: the camera is near enough then, and a cup is small by nature."""
    small = []
    for dish in pieces(thick_parts(filled(view.tableware), MIN_RADIUS_CELLS)):
        if max(cv2.boundingRect(dish.view(np.uint8))[2:]) < SMALL_BELOW * max(dish.shape):
            small.append(dish)
        elif share_of(view.food, dish) > MIN_FOOD or share_of(dish, hull(dish)) > CONVEX_FROM:
            return []
    return sorted(small, key=lambda dish: (-area(dish & view.food), -area(dish)))[:MAX_DISHES]


def seen_closer(segmenter: Segmenter, frame: Bgr, view: Observation, dish: Mask, maps: dict[str, Array]) -> None:
    """Write what a close-up of one dish shows into the maps of the whole frame."""
    close_up = CloseUp.around(dish, view, MARGIN)
    # A close-up shows too little of an arm to know it for one.
    place = (dilate(hull(dish), AROUND_CELLS) & ~view.occluder).view(np.uint8)
    for name, seen in segmenter.maps(close_up.of_frame(frame, INPUT_PX)).items():
        size = size_of(maps[name])
        where = cv2.resize(place, size, interpolation=cv2.INTER_NEAREST_EXACT)
        maps[name] = np.where(where, close_up.to_map(seen, view.frame_size, size), maps[name])
