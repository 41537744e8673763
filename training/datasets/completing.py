"""Labs outline food and little else. The model that is fine-tuned fills in the plates and hands, and so keeps them."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from platewatch.deploy.arrays import Bgr, ClassMap, size_of
from platewatch.deploy.inference.classes import Role, SegmentClass, indices_with_role, role_table
from platewatch.deploy.inference.model_file import read_model
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.media.pictures import enlarge
from platewatch.training.datasets.class_list import NOT_FOOD

TABLEWARE = (Role.PLATE, Role.UTENSIL, Role.OCCLUDER)


def missing_tableware(classes: Sequence[SegmentClass], model: Path) -> list[SegmentClass]:
    """The model's classes for those roles that no class has."""
    roles, names = {c.role for c in classes}, {c.name.casefold() for c in classes}
    known = read_model(model).info.classes
    return [c for c in known if c.role in TABLEWARE and c.role not in roles and c.name.casefold() not in names]


class Completer:
    """It never changes what is food. Background is open only to the classes that were `added`."""

    def __init__(self, model: Path, classes: Sequence[SegmentClass], added: Sequence[SegmentClass]) -> None:
        self._model = model
        self._is_background = role_table(classes, Role.BACKGROUND)
        self._adds = bool(added)
        self._on_not_food = np.full(256, NOT_FOOD, np.uint8)
        self._on_background = np.full(256, indices_with_role(classes, Role.BACKGROUND)[0], np.uint8)
        for index, theirs in enumerate(read_model(model).info.classes):
            if theirs.role in (Role.BACKGROUND, *TABLEWARE) and (ours := indices_with_role(classes, theirs.role)):
                self._on_not_food[index] = ours[0]
            if theirs in added:
                self._on_background[index] = classes.index(theirs)
            elif theirs.role is not Role.BACKGROUND:
                self._on_background[index] = NOT_FOOD

    @cached_property
    def _segmenter(self) -> Segmenter:
        return Segmenter(self._model)

    def __getstate__(self) -> dict[str, object]:
        """A loaded model cannot be sent to a data loader's worker, which loads its own if it needs one."""
        return {name: value for name, value in vars(self).items() if name != "_segmenter"}

    def __call__(self, photo: Bgr, mask: ClassMap) -> ClassMap:
        background = self._is_background.take(mask) & self._adds
        not_food = mask == NOT_FOOD
        if not (background.any() or not_food.any()):
            return mask
        class_map = self._segmenter.class_map(self._segmenter.resize(photo))
        seen = enlarge(class_map, size_of(mask))
        return np.select([not_food, background], [self._on_not_food[seen], self._on_background[seen]], mask)
