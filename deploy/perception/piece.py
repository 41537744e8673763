"""One thing that a robot could pick up."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from platewatch.deploy.fields import IfKnown

Pixel = tuple[int, int]
Place = tuple[float, float]


class Piece(BaseModel):
    """Pixels are [x, y] in the original image, from its top left corner."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    id: int
    """The same from frame to frame, while the piece stays where it lies on its dish."""
    group: str
    kind: Literal["piece", "heap"]
    """A heap is too large for a few bites: rice or mash, but also an uncut steak."""
    confidence: float
    target_px: Pixel
    """Well inside the piece."""
    angle_deg: float
    """Of its long axis, from the image's x axis towards its y axis (clockwise), from -90 to 90."""
    box_px: tuple[int, int, int, int]
    """Left, top, width and height."""
    outline_px: list[Pixel]
    area_px: int
    scoops_px: list[Pixel]
    """For a heap: places a bite apart, the thickest first."""
    bites_left: int
    target_mm: IfKnown[Place] = None
    """With a calibration that holds: on the table, in the calibration's frame."""
    scoops_mm: IfKnown[list[Place]] = None
    outline_mm: IfKnown[list[Place]] = None
    area_cm2: IfKnown[float] = None
