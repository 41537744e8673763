"""A camera that gives the same picture again and again would pass for a plate that nobody touches."""

import logging
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.cameras.frame import Frame

SAMPLE_PX = 8  # every so many, across and down
NOISE_LEVELS = 24  # no pixel of a still scene changes by more
NOISY_FRAMES = 20  # in a row, each a little unlike the last
FLAT_LEVELS = 2  # a black or white picture repeats by itself
NOISY_FROZEN_S = 5.0
# A video codec repeats a still scene exactly, until its next keyframe.
CODED_REPEAT_S, CODED_FROZEN_S = 0.4, 60.0

log = logging.getLogger(__name__)


class FreezeWatch:
    """A recording may be a slide show, so it is frozen only if it has had a sensor's noise and never a repeat."""

    def __init__(self, is_live: bool) -> None:
        self._is_live = is_live
        self._last: Bgr | None = None
        self._since_s, self._repeated_s, self._noisy_frames = 0.0, 0.0, 0
        self._has_noise = self._has_repeats = False

    def is_frozen(self, image: Bgr, time_s: float) -> bool:
        last, self._last = self._last, np.ascontiguousarray(image[::SAMPLE_PX, ::SAMPLE_PX])
        change = (
            cv2.norm(last, self._last, cv2.NORM_INF) if last is not None and last.shape == self._last.shape else 255
        )
        if change or np.ptp(self._last) <= FLAT_LEVELS:
            is_noise = 0 < change <= NOISE_LEVELS
            self._has_repeats |= self._repeated_s >= CODED_REPEAT_S and (is_noise or not self._has_noise)
            self._noisy_frames = self._noisy_frames + 1 if is_noise else 0
            self._has_noise |= self._noisy_frames >= NOISY_FRAMES
            self._since_s, self._repeated_s = time_s, 0.0
            return False
        self._repeated_s = time_s - self._since_s
        if self._has_noise and not self._has_repeats:
            return self._repeated_s > NOISY_FROZEN_S
        return self._is_live and self._repeated_s > CODED_FROZEN_S


def with_freezes_as_faults(frames: Iterator[Frame], reopen: Callable[[], None] | None = None) -> Iterator[Frame]:
    """`reopen` is a live camera's."""
    watch, was_frozen = FreezeWatch(is_live=reopen is not None), False
    for frame in frames:
        is_frozen = watch.is_frozen(frame.image, frame.time_s) if frame.image is not None else was_frozen
        if is_frozen and not was_frozen:
            log.warning("The camera's picture has frozen.")
            if reopen:
                reopen()
        was_frozen = is_frozen
        yield Frame(frame.index, frame.time_s, fault="frozen") if is_frozen and not frame.fault else frame
