"""A model's classes. The device code knows them only by role, so users can train their own lists."""

import colorsys
from collections.abc import Sequence
from enum import Enum

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from platewatch.deploy.arrays import Array

MAX_CLASSES = 253  # masks are 8-bit, and the three highest indices are partial labels


class Role(str, Enum):
    BACKGROUND = "background"
    PLATE = "plate"
    UTENSIL = "utensil"  # may lie on a dish without obscuring it
    OCCLUDER = "occluder"
    FOOD = "food"
    DRINK = "drink"


class SegmentClass(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str = Field(min_length=1)
    role: Role
    colour_rgb: tuple[int, int, int]


def indices_with_role(classes: Sequence[SegmentClass], *roles: Role) -> list[int]:
    return [index for index, segment_class in enumerate(classes) if segment_class.role in roles]


def role_table(classes: Sequence[SegmentClass], *roles: Role) -> Array:
    """256 booleans: indexed by a class map, it gives the mask of those roles."""
    table = np.zeros(256, bool)
    table[indices_with_role(classes, *roles)] = True
    return table


def distinct_colour(number: int) -> tuple[int, int, int]:
    red, green, blue = colorsys.hsv_to_rgb(number * 0.618 % 1, 0.8, 240)  # golden steps keep hues apart
    return int(red), int(green), int(blue)
