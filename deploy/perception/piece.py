"""One thing that a robot could pick up."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from platewatch.deploy.fields import IfKnown
from platewatch.deploy.inference.vocabulary import Action

Pixel = tuple[int, int]
Place = tuple[float, float]


class Piece(BaseModel):
    """Pixels are [x, y] in the original image, from its top left corner."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    id: int
    """The same from frame to frame, while the piece stays where it lies on its dish."""
    dish_id: int
    """Of the dish that it lies on. It holds in the same way."""
    group: str
    name: str
    """From the menu, or of a known dish. It is the group while the food has no name."""
    action: Action
    """How to take a bite of it."""
    kind: Literal["piece", "heap"]
    """A heap is too large for a few bites: rice or mash, but also an uncut steak."""
    confidence: float
    """That there is food at the target, from 0 to 1."""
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
    target_xyz_mm: IfKnown[tuple[float, float, float]] = None
    """With depth at the target: its surface, in the camera's frame, with x right, y down and z forward."""
    height_mm: IfKnown[float] = None
    """With depth: of that surface above the dish."""

    def aim_at_scoop(self, number: int) -> None:
        if self.scoops_px:
            self.target_px = self.scoops_px[number % len(self.scoops_px)]
        if self.scoops_mm:
            self.target_mm = self.scoops_mm[number % len(self.scoops_mm)]


def action_for(is_heap: bool, of_food: Action | None = None) -> Action:
    """`of_food` is how a whole portion is eaten."""
    if of_food is None:
        return "scoop" if is_heap else "skewer"
    return "skewer" if of_food == "cut_first" and not is_heap else of_food
