"""Resizing frames for the network, on the capture thread, and only those that show something new."""

import math
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.cameras.frame import Frame

GLANCE_SIZE = (160, 90)  # a last bite is still a few pixels at this size
CHANGE_LEVELS = 16  # in any colour, after averaging four pixels, which is well above sensor noise
MIN_CHANGED_VALUES = 4
SETTLING_S = 2.0  # after a change the meal logic needs several independent looks
LOOK_WHILE_SETTLING_S, LOOK_AT_LEAST_EVERY_S = 0.25, 0.6


class Preparer:
    """Gives each frame its network input. A frame that shows nothing new gets the very same array as the last."""

    def __init__(self, resize: Callable[[Bgr], Bgr], skips_unchanged: bool) -> None:
        self._resize, self._skips_unchanged = resize, skips_unchanged
        self._last: tuple[Bgr, Bgr] | None = None  # the last frame that was resized: at a glance, and as input
        self._resized_s = self._changed_s = -math.inf

    def __call__(self, frame: Frame) -> Frame:
        if frame.image is None:
            return frame
        if not self._skips_unchanged:
            return replace(frame, resized=self._resize(frame.image))
        sampled = cv2.resize(frame.image, (2 * GLANCE_SIZE[0], 2 * GLANCE_SIZE[1]), interpolation=cv2.INTER_NEAREST)
        glance = cv2.resize(sampled, GLANCE_SIZE, interpolation=cv2.INTER_AREA)
        if self._shows_a_change(glance):
            self._changed_s = frame.time_s
        elif self._last and not self._is_due(frame.time_s):
            return replace(frame, resized=self._last[1])
        self._last = (glance, self._resize(frame.image))
        self._resized_s = frame.time_s
        return replace(frame, resized=self._last[1])

    def _shows_a_change(self, glance: Bgr) -> bool:
        """Against the last frame that was looked at, not the one before, so that slow change adds up."""
        if self._last is None:
            return True
        return bool(np.count_nonzero(cv2.absdiff(glance, self._last[0]) > CHANGE_LEVELS) >= MIN_CHANGED_VALUES)

    def _is_due(self, time_s: float) -> bool:
        is_settling = time_s - self._changed_s < SETTLING_S
        return time_s - self._resized_s >= (LOOK_WHILE_SETTLING_S if is_settling else LOOK_AT_LEAST_EVERY_S) - 1e-3


def read_ahead(frames: Iterator[Frame]) -> Generator[Frame, None, None]:
    """Decode and prepare the next frame while this one is in the network."""
    with ThreadPoolExecutor(1, "recording") as reader:
        pending = reader.submit(next, frames, None)
        while (frame := pending.result()) is not None:
            pending = reader.submit(next, frames, None)
            yield frame
