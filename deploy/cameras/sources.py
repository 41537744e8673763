"""From the `--source` setting to frames."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.assets import DEMO_VIDEO
from platewatch.deploy.cameras.devices import device_named
from platewatch.deploy.cameras.frame import HEARTBEAT_S, Frame
from platewatch.deploy.cameras.freezing import with_freezes_as_faults
from platewatch.deploy.cameras.live import LiveCamera
from platewatch.deploy.cameras.preparing import read_ahead
from platewatch.deploy.cameras.recordings import at_real_speed, open_recording
from platewatch.deploy.clock import steady_s

SourceKind = Literal["live", "replay", "demo"]
NO_CAMERA = "none"


@dataclass(frozen=True)
class Source:
    kind: SourceKind
    name: str
    first_image: Bgr
    frames: Iterator[Frame]


@contextmanager
def open_source(
    source: str | None, fps: float, realtime: bool | None, prepare: Callable[[Frame], Frame] = lambda frame: frame
) -> Iterator[Source]:
    """No source is the demo, which unlike other recordings plays at real speed unless told not to."""
    if source == NO_CAMERA:
        yield Source("live", "images sent with requests", np.zeros((720, 1280, 3), np.uint8), _heartbeats())
        return
    device = None if source is None else device_named(source)
    if device:
        with closing(LiveCamera(device, prepare)) as camera:
            yield Source(
                "live", device.name, _image_of(camera.open()), with_freezes_as_faults(camera.frames(), camera.reopen)
            )
        return
    path = DEMO_VIDEO if source is None else Path(source).expanduser()
    with closing(open_recording(path, fps)) as decoded, closing(read_ahead(map(prepare, decoded))) as recording:
        first = next(recording)
        every = with_freezes_as_faults(itertools.chain([first], recording))
        if source is None if realtime is None else realtime:
            every = at_real_speed(every)
        yield Source("demo" if source is None else "replay", source or "a rendered meal", _image_of(first), every)


def _heartbeats() -> Iterator[Frame]:
    while True:
        yield Frame(0, steady_s())
        time.sleep(HEARTBEAT_S)


def _image_of(frame: Frame) -> Bgr:
    assert frame.image is not None
    return frame.image
