"""Corners of the room as the calibration saw them. While enough are in their places, the camera has not moved."""

from collections.abc import Sequence
from typing import Annotated

import cv2
import numpy as np
from pydantic import BaseModel, Field

from platewatch.deploy.arrays import Array, Bgr, Mask

GREY_SIZE = (288, 192)  # whatever the frame's aspect
REACH_PX = 4
MAX_LANDMARKS, MIN_IN_PLACE, MIN_SHARE_IN_PLACE = 80, 4, 0.12  # a tray and a diner hide most of them
MIN_SHARE_ON_WRIST = 0.7  # the corners of its own gripper stay in place wherever it goes
MIN_CORNER_STRENGTH = 4e-5  # a straight edge would match anywhere along itself
SAME_FROM = 0.9
_OFFSETS = np.arange(-REACH_PX, REACH_PX + 1)


class Landmark(BaseModel):
    x: Annotated[int, Field(ge=REACH_PX, lt=GREY_SIZE[0] - REACH_PX)]
    y: Annotated[int, Field(ge=REACH_PX, lt=GREY_SIZE[1] - REACH_PX)]
    patch: Annotated[str, Field(pattern=f"^[0-9a-f]{{{2 * len(_OFFSETS) ** 2}}}$")]  # 9x9 grey levels

    @property
    def shares(self) -> tuple[float, float]:
        return self.x / GREY_SIZE[0], self.y / GREY_SIZE[1]


def _grey(image: Bgr) -> Array:
    doubled = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (2 * GREY_SIZE[0], 2 * GREY_SIZE[1]))
    return cv2.GaussianBlur(cv2.resize(doubled, GREY_SIZE, interpolation=cv2.INTER_AREA), (3, 3), 0)


def _patches(grey: Array, places: Array) -> Array:
    columns = places[:, 0, None, None] + _OFFSETS
    rows = places[:, 1, None, None] + _OFFSETS[:, None]
    return np.asarray(grey[rows, columns].reshape(len(places), -1))


def _unit(patches: Array) -> Array:
    centred = patches - patches.mean(axis=1, keepdims=True)
    return np.asarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6))


def find_landmarks(photo: Bgr, movable: Mask) -> list[Landmark]:
    """None at all if there are too few to go by."""
    grey = _grey(cv2.resize(photo, (2 * GREY_SIZE[0], 2 * GREY_SIZE[1]), interpolation=cv2.INTER_AREA))
    fixed = cv2.erode(cv2.resize((~movable).view(np.uint8), GREY_SIZE), np.ones((2 * REACH_PX + 3,) * 2), borderValue=0)
    fixed[cv2.cornerMinEigenVal(grey, 7) < MIN_CORNER_STRENGTH] = 0
    corners = cv2.goodFeaturesToTrack(grey, MAX_LANDMARKS, 0.001, 3 * REACH_PX, mask=fixed, blockSize=7)
    if corners is None or len(corners) < 2 * MIN_IN_PLACE:
        return []
    places = corners.reshape(-1, 2).astype(int)
    patches = zip(places.tolist(), _patches(grey, places), strict=True)
    return [Landmark(x=x, y=y, patch=patch.tobytes().hex()) for (x, y), patch in patches]


class MoveDetector:
    def __init__(self, landmarks: Sequence[Landmark], is_on_wrist: bool = False) -> None:
        self._least = max(MIN_IN_PLACE, (MIN_SHARE_ON_WRIST if is_on_wrist else MIN_SHARE_IN_PLACE) * len(landmarks))
        self._places = np.array([(landmark.x, landmark.y) for landmark in landmarks])
        self._expected = _unit(np.array([list(bytes.fromhex(landmark.patch)) for landmark in landmarks]))

    def is_in_place(self, image: Bgr) -> bool:
        likeness = (_unit(_patches(_grey(image), self._places)) * self._expected).sum(axis=1)
        return bool((likeness > SAME_FROM).sum() >= self._least)
