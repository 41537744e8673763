"""Work on the next frame that is done on the source's thread, while this one is in the network."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.cameras.skipping import Pace


def preparer(resize: Callable[[Bgr], Bgr], pace: Pace) -> Callable[[Frame], Frame]:
    """Resizing ahead pays only if every frame is going to be looked at."""

    def prepare(frame: Frame) -> Frame:
        if frame.image is None or pace is not Pace.EVERY_FRAME:
            return frame
        return replace(frame, resized=resize(frame.image))

    return prepare


def read_ahead(frames: Iterator[Frame]) -> Generator[Frame, None, None]:
    with ThreadPoolExecutor(1, "recording") as reader:
        pending = reader.submit(next, frames, None)
        while (frame := pending.result()) is not None:
            pending = reader.submit(next, frames, None)
            yield frame
