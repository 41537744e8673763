"""What the model sees lying over a dish."""

import math

from platewatch.deploy.arrays import Mask
from platewatch.deploy.perception.masks import grown, share_of, shrunk, thick_parts
from platewatch.deploy.perception.outlines import Outline
from platewatch.deploy.perception.view import View

HAND_SHARE = 0.03  # of a dish; a hand over more of it obscures it, wherever the food is
COVER_SHARE = 0.3  # the same for anything else
UNKNOWN_COVER_SHARE = 0.07  # of a dish that has moved, when there is no telling where its food should be


def covers_on(outline: Outline, view: View) -> Mask:
    """What the model sees on a dish that is neither dish, food nor ordinary cutlery."""
    if not outline.is_plate:
        return view.occluder & grown(outline.mask, 3)
    unknown = thick_parts(shrunk(outline.mask, 1) & ~view.tableware & ~view.utensil, 1)
    cutlery = view.utensil & outline.mask
    if cutlery.any():
        # Nothing to eat with is a quarter as wide as the plate.
        unknown |= thick_parts(cutlery, round(0.24 * math.sqrt(outline.area_px / math.pi)))
    return unknown | (view.occluder & outline.mask)


def has_hand_on(outline: Outline, view: View, where: Mask | bool = True) -> bool:
    return share_of(view.occluder & where, outline.mask if outline.is_plate else grown(outline.mask, 3)) > HAND_SHARE


def is_covered(outline: Outline, view: View) -> bool:
    """For a dish that has not been seen before."""
    return has_hand_on(outline, view) or share_of(covers_on(outline, view), outline.mask) > 3 * UNKNOWN_COVER_SHARE
