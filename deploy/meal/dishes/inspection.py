"""What close-ups have shown of one dish: whether a last bite is left, and which of its "food" is only a smear."""

import numpy as np

from platewatch.deploy.arrays import Mask
from platewatch.deploy.meal.dishes.change import Change
from platewatch.deploy.meal.dishes.dish_map import DishMap
from platewatch.deploy.meal.dishes.patch import Patch, zoom_of
from platewatch.deploy.perception.close_look import Bite, CloseLook, Finding
from platewatch.deploy.perception.masks import dilate, without_specks


class Inspection:
    def __init__(self, dish: DishMap) -> None:
        self.bite: Bite | None = None
        self._dish = dish
        self._searched = np.zeros_like(dish.region)  # seen bare
        self._vetted = np.zeros_like(dish.region)  # told to be food or a smear
        self._covered = dish.never_seen

    @property
    def has_found_nothing(self) -> bool:
        """What lies under cutlery cannot be searched, but was seen bare."""
        return self.bite is None and not self._unsearched.any()

    def forget_what_changed(self, change: Change, moving: Mask, covered: Mask, hidden: Mask) -> None:
        """`hidden` is `covered` with the cutlery."""
        dish = self._dish
        self._vetted &= hidden | ~change.near_cells
        dish.smeared &= self._vetted
        self._searched &= (covered | ~(moving | self._covered)) & ~dish.food
        self._covered = covered
        if dish.food.any() or not change.settings.is_continuous:
            self.bite = None
            self._searched &= change.settings.is_continuous

    def look_for_a_bite(self, patch: Patch) -> CloseLook | None:
        visible = self._dish.region & ~self._covered
        wanted = self._unsearched & visible
        if not (self.bite or wanted.any()):
            return None
        return CloseLook(patch.to_view(visible), patch.to_view(wanted), self._bite_cells(patch), self.bite)

    def look_for_smears(self, patch: Patch) -> CloseLook | None:
        if not (wanted := without_specks(self._possible_smears, self._dish.bite_cells)).any():
            return None
        region = patch.to_view(self._dish.region)
        return CloseLook(region, patch.to_view(wanted), self._bite_cells(patch), is_for_smears=True)

    def note(self, finding: Finding, patch: Patch) -> None:
        dish, bare = self._dish, patch.from_view(finding.bare)
        if finding.searched is None:
            self.bite = finding.bite
            self._searched |= dilate(bare, 1) & ~self._covered
            return
        asked = dilate(self._possible_smears, 2) & patch.from_view(finding.searched) & ~dish.hidden
        self._vetted |= asked
        dish.smeared |= asked & bare & dish.reworked & dish.faded_cells
        dish.food = without_specks(dish.food & ~dish.smeared, dish.bite_cells)
        dish.foreign &= dish.food

    @property
    def _unsearched(self) -> Mask:
        dish = self._dish
        return (dish.well | dish.region & ~dish.hidden) & ~self._searched

    @property
    def _possible_smears(self) -> Mask:
        """Food that looks as it was served is never in question."""
        dish = self._dish
        cells = dish.food & dish.reworked & ~self._vetted & ~dish.hidden
        return cells & dish.faded_cells if cells.any() else cells

    def _bite_cells(self, patch: Patch) -> float:
        return self._dish.bite_cells * zoom_of(patch.pose)
