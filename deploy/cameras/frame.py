"""What every source yields."""

from dataclasses import dataclass

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.media.depth import Depth

HEARTBEAT_S = 0.5  # a source yields at least this often, so that silence from a station always means trouble


@dataclass(frozen=True)
class Frame:
    """Without an image and without a fault, it only says that time has passed."""

    index: int
    time_s: float
    image: Bgr | None = None
    fault: str | None = None
    resized: Bgr | None = None  # the network's input, if the source has already made it
    depth: Depth | None = None

    @property
    def has_news(self) -> bool:
        return self.image is not None or self.fault is not None
