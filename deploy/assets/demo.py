"""The demo's frames, for checks and timings."""

from collections.abc import Iterator
from itertools import count

import cv2

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.assets import DEMO_VIDEO


def demo_frames(every: int = 1) -> Iterator[Bgr]:
    # One thread, so that no decoding goes on in the background of what is being timed.
    video = cv2.VideoCapture(str(DEMO_VIDEO), cv2.CAP_ANY, [cv2.CAP_PROP_N_THREADS, 1])
    for index in count():
        if not video.grab():
            return
        if index % every == 0:
            yield video.retrieve()[1]
