"""The interface that every runtime offers."""

from typing import Protocol

from deploy.arrays import Bgr, ClassMap


class Runner(Protocol):
    """Computes one graph at one input size. Use it from the thread that made it."""

    def classes(self, image: Bgr) -> ClassMap:
        """The class map of an image that already has the input size. The result is the caller's to keep."""

    def close(self) -> None: ...
