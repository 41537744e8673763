"""Foods by name: what the meal logic asks the recogniser, and its answer."""

from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict

from platewatch.deploy.arrays import Array, ClassMap, Mask

UNKNOWN = "unknown"


class Item(BaseModel):
    """The amounts are of one portion, as the menu gives them."""

    model_config = ConfigDict(frozen=True)

    name: str
    group: str
    grams: float | None = None
    kcal: float | None = None
    protein_g: float | None = None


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
