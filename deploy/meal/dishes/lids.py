"""A lid or saucer on leftovers passes for the same dish, emptied. But eating leaves the dish itself as it was."""

import numpy as np

from platewatch.deploy.arrays import Mask
from platewatch.deploy.meal.dishes.change import Change
from platewatch.deploy.meal.dishes.colours import DARK_LEVELS, edges_kept
from platewatch.deploy.meal.dishes.occlusion import Occlusion
from platewatch.deploy.meal.dishes.patch import Patch
from platewatch.deploy.meal.dishes.recognition import Palette
from platewatch.deploy.perception.masks import area, dilate, erode, share_of

USUAL = (0.2, 0.8)  # quantiles, which leave out glints and the edge of a shadow


def looks_emptied(change: Change, clear: Patch, served: Palette) -> bool:
    """Whether a plate has lost its own food without moving since it was last in clear view."""
    dish, patch = change.dish, change.patch
    in_view = dish.region & ~patch.blocked
    least = min(change.settings.min_serving * dish.region_cells, area(dish.food & in_view) / 4)
    if not dish.is_plate or dish.has_moved(clear.pose, patch.pose):
        return False
    if area(food := patch.food & in_view) < max(dish.bite_cells, least):
        return True
    if not change.settings.is_bite_by_bite:
        return False  # a whole meal later, food of other colours may have come out from under the rest
    # A lid's pattern may pass for food.
    is_replaced = share_of(change.near_cells, food) > change.settings.mostly
    return (
        is_replaced and Palette.of(patch.view, patch.to_view(food)).share_within(served) < change.settings.same_colours
    )


def has_another_colour(change: Change, clear: Patch) -> bool:
    """A change of light would show on the table too."""
    dish, cells = change.dish, _bare_in_both(change, clear)
    bare, table = erode(dish.region, 1) & cells, ~dilate(dish.region, 1) & cells
    if not (bare.any() and table.any()):
        return False
    ratio = (change.patch.picture + DARK_LEVELS) / (clear.picture + DARK_LEVELS)
    (dish_low, dish_high), (table_low, table_high) = (np.log(np.quantile(ratio[m], USUAL, 0)) for m in (bare, table))
    return bool(max((dish_low - table_high).max(), (table_low - dish_high).max()) > change.settings.surface_tint)


def has_other_marks(change: Change, occlusion: Occlusion, clear: Patch) -> bool:
    """A saucer of the same china has the same colour, but other glints, specks and scratches."""
    dish, settings = change.dish, change.settings
    bare = _bare_in_both(change, clear) & erode(dish.region, 1)
    cells = np.flatnonzero(bare & ~dilate(occlusion.objects | change.sauce, 1))
    before = clear.edges[cells]
    # The edge of a shadow is not there twice.
    is_mark = edges_kept(dish.first.edges[cells], before, settings)
    is_mark &= np.linalg.norm(before, axis=1) > settings.mark_strength
    lost = is_mark & ~edges_kept(before, change.patch.edges[cells], settings)
    return area(lost) >= max(settings.min_marks * dish.region_cells, settings.marks_lost * area(is_mark))


def _bare_in_both(change: Change, clear: Patch) -> Mask:
    return ~dilate(clear.food | clear.blocked | change.patch.blocked | change.patch.food | change.dish.food, 2)
