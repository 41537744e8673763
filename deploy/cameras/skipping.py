"""The one place that decides which frames need a look."""

import math
from dataclasses import dataclass
from enum import Enum

import cv2
import numpy as np

from platewatch.deploy.arrays import Bgr, Size, size_of
from platewatch.deploy.cameras.frame import Frame

THUMBNAIL_SIZE = (160, 90)  # a last bite is still a few pixels at this size
CHANGE_LEVELS = 16  # in any colour, after averaging four pixels, which is well above sensor noise
MIN_CHANGED_VALUES = 4
LOOK_WHILE_MOVING_S = 0.1  # a hand changes every frame, yet only what lasts is believed
SETTLING_S = 3.0  # the meal logic believes a change only after several looks, and then searches a bare plate in parts
LOOK_WHILE_SETTLING_S = 0.25
LOOK_WHILE_STILL_S = 0.6  # its slower timers run on these looks
JITTER_S = 1e-3


class Pace(Enum):
    ON_CHANGE = "on change"
    EVERY_FRAME = "every frame"
    ON_REQUEST = "on request"


class Decision(Enum):
    LOOK = "look"
    UNCHANGED = "unchanged"  # it shows what the last look did, and so bears that out
    SKIP = "skip"  # it says nothing: it has no picture, nobody asked, or it comes too soon after the last look


@dataclass(frozen=True)
class Keyframe:
    """The last frame that was looked at."""

    time_s: float
    size: Size
    thumbnail: Bgr


class FrameSkipper:
    """Ask it about the frames that reach the loop, and no others: then a dropped frame cannot take a look with it."""

    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        self._keyframe: Keyframe | None = None
        self._changed_s = -math.inf
        self._was_moving = False

    def decide(self, frame: Frame, is_asked_for: bool = False) -> Decision:
        if frame.fault:
            self._keyframe = None
        if frame.image is None or (self._pace is Pace.ON_REQUEST and not is_asked_for):
            return Decision.SKIP
        if self._pace is not Pace.ON_CHANGE:
            return Decision.LOOK

        last, now = self._keyframe, Keyframe(frame.time_s, size_of(frame.image), _thumbnail(frame.image))
        # Against the last look and not the frame before, so that slow change adds up.
        is_changed = last is None or _differ(last, now)
        if is_changed:
            self._changed_s = frame.time_s
            wait_s = LOOK_WHILE_MOVING_S if self._was_moving else 0.0
        else:
            wait_s = LOOK_WHILE_SETTLING_S if frame.time_s - self._changed_s < SETTLING_S else LOOK_WHILE_STILL_S
        self._was_moving = is_changed
        if is_asked_for or last is None or frame.time_s - last.time_s >= wait_s - JITTER_S:
            self._keyframe = now
            return Decision.LOOK
        return Decision.SKIP if is_changed else Decision.UNCHANGED


def _thumbnail(image: Bgr) -> Bgr:
    sampled = cv2.resize(image, (2 * THUMBNAIL_SIZE[0], 2 * THUMBNAIL_SIZE[1]), interpolation=cv2.INTER_NEAREST)
    return cv2.resize(sampled, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)


def _differ(first: Keyframe, second: Keyframe) -> bool:
    changed = np.count_nonzero(cv2.absdiff(first.thumbnail, second.thumbnail) > CHANGE_LEVELS)
    return first.size != second.size or bool(changed >= MIN_CHANGED_VALUES)
