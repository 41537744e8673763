"""Names for the arrays that pass between modules."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Bgr = Array  # uint8, height x width x 3
ClassMap = Array  # uint8 class indices, height x width
Mask = Array  # bool, height x width
Size = tuple[int, int]  # width, height in pixels


def size_of(image: Array) -> Size:
    return image.shape[1], image.shape[0]


def aspects_match(first: Size, second: Size, within: float) -> bool:
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) < within
