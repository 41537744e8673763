"""Foods by name: what the meal logic asks the recogniser, and its answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict

from platewatch.deploy.arrays import Array, ClassMap, Mask
from platewatch.deploy.inference.vocabulary import Action

UNKNOWN = "unknown"


class Item(BaseModel):
    """The amounts are of one portion, as the menu gives them."""

    model_config = ConfigDict(frozen=True)

    name: str
    group: str
    grams: float | None = None
    kcal: float | None = None
    protein_g: float | None = None
    action: Action | None = None


class Kind(BaseModel):
    """What food is counted by."""

    model_config = ConfigDict(frozen=True)

    group: str
    item: Item | None = None  # until it has been named


@dataclass(frozen=True, eq=False)
class NameRequest:
    food: Mask  # of an observation
    served: tuple[Item, ...] = ()  # earlier in this meal
    may_be_new: bool = True  # or else it is food that has been moved, and one of those


@dataclass(frozen=True, eq=False)
class NamedFood:
    items: list[Item]
    numbers: Array  # for each cell of the observation: its item's place in the list, from 1, or 0
    labels: ClassMap  # the observation's, with the groups that follow from the names
    patches: Sequence[Array] = ()  # the embeddings of the food, crop by crop

    def by_kind(self, classes: Sequence[str]) -> dict[Kind, Mask]:
        has_name = self.numbers > 0
        pairs = np.unique(np.c_[self.numbers[has_name], self.labels[has_name]], axis=0).tolist()
        return {
            Kind(group=classes[label], item=self.items[number - 1]): (self.numbers == number) & (self.labels == label)
            for number, label in pairs
        }
