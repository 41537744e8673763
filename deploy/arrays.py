"""Names for the arrays that pass between modules."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Bgr = Array  # uint8, height x width x 3
ClassMap = Array  # uint8 class indices, height x width
Mask = Array  # bool, height x width
Size = tuple[int, int]  # width, height in pixels
