"""From a classifier to one activation map for each tag: plain, split and united, or with iterative erasing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Bgr

Box = tuple[int, int, int, int]  # left, top, right, bottom, in cells of the map
Activate = Callable[[Sequence[Bgr]], list[Array]]  # images to their activations, rows x columns x tags

CELL_PX = 8
ERASE_FROM, MIN_NEW_SHARE, MAX_PASSES = 0.7, 0.01, 5
MAX_SPLITS = 6  # a dish of twenty ingredients would take eighty crops
BORDER_SHARE = 0.2  # a centre nearer to the border would leave a sliver of a crop


@dataclass(frozen=True)
class Method:
    splits: bool
    iterates: bool


def resized(maps: Array, size: Sequence[int]) -> Array:
    return np.dstack([cv2.resize(maps[..., channel], tuple(size)) for channel in range(maps.shape[2])])


def normalised(maps: Array) -> Array:
    return np.asarray(maps / (maps.max(axis=(0, 1)) + 1e-6))


def split_boxes(maps: Array) -> list[Box]:
    """Four crops that meet at a class's centre of mass. With two classes, four that each hold both centres."""
    height, width, count = maps.shape
    weights = maps.astype(float) + 1e-9
    means = np.c_[np.arange(width) @ weights.sum(axis=0), np.arange(height) @ weights.sum(axis=1)]
    shares = (means / weights.sum(axis=(0, 1))[:, None] + 0.5) / (width, height)
    centres = np.round(shares.clip(BORDER_SHARE, 1 - BORDER_SHARE) * (width, height)).astype(int)
    boxes = []
    largest = np.sort(np.argsort(-weights.sum(axis=(0, 1)))[:MAX_SPLITS])
    for held in [centres] if count == 2 else centres[largest, None]:
        left, top = held.min(axis=0).tolist()
        right, bottom = held.max(axis=0).tolist()
        boxes += [(0, 0, right, bottom), (left, 0, width, bottom), (0, top, right, height), (left, top, width, height)]
    return [box for box in dict.fromkeys(boxes) if box[2] > box[0] and box[3] > box[1]]


def infer(photo: Bgr, plain: Array, activate: Activate, method: Method) -> Array:
    """`photo` has CELL_PX pixels to a cell, and `plain` is its activations. Each of the result's maps peaks at 1."""
    height, width = (side_px // CELL_PX for side_px in photo.shape[:2])
    plain = resized(plain, (width, height))
    # One scale for all crops: by its own peak, a crop would show a class that it does not hold.
    peaks = plain.max(axis=(0, 1)) + 1e-6
    boxes = split_boxes(plain) if method.splits else [(0, 0, width, height)]
    crops = {
        box: photo[CELL_PX * box[1] : CELL_PX * box[3], CELL_PX * box[0] : CELL_PX * box[2]].copy() for box in boxes
    }
    erased = {box: np.zeros((box[3] - box[1], box[2] - box[0]), bool) for box in boxes}
    united, mean_colour = np.zeros_like(plain), cv2.mean(photo)[:3]
    for done in range(MAX_PASSES if method.iterates else 1):
        found = activate(list(crops.values())) if done or method.splits else [plain]
        for box, maps in zip(list(crops), found, strict=True):
            maps = resized(maps, erased[box].shape[::-1]) / peaks * ~erased[box][..., None]
            window = united[box[1] : box[3], box[0] : box[2]]
            np.maximum(window, maps, out=window)
            new = maps.max(axis=2) >= ERASE_FROM
            erased[box] |= new
            crops[box][new.repeat(CELL_PX, axis=0).repeat(CELL_PX, axis=1)] = mean_colour
            if new.mean() < MIN_NEW_SHARE:
                del crops[box]
        if not crops:
            break
    # Crops lose context, and their maximum gathers every crop's noise: the whole photo keeps an equal say.
    return normalised(normalised(united) + plain / peaks)
