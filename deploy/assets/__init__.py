"""The starter model and the demo recording, which is a rendered scene."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

import cv2

from deploy.arrays import Bgr

STARTER_MODEL = Path(__file__).with_name("starter.onnx")
DEMO_VIDEO = Path(__file__).with_name("demo.mp4")


def demo_frames(every: int = 1) -> Iterator[Bgr]:
    # One thread, so that no decoding goes on in the background of what is being timed.
    video = cv2.VideoCapture(str(DEMO_VIDEO), cv2.CAP_ANY, [cv2.CAP_PROP_N_THREADS, 1])
    for index in count():
        if not video.grab():
            return
        if index % every == 0:
            yield video.retrieve()[1]
