"""The interface that every runtime offers."""

from typing import Protocol

from platewatch.deploy.arrays import Array, Bgr


class Runner(Protocol):
    """Computes one graph at one input size. Several threads may share it."""

    def run(self, image: Bgr) -> dict[str, Array]:
        """Each output's map, for an image that already has the input size. They are the caller's to keep."""

    def close(self) -> None: ...
