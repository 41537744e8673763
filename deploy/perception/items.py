"""Foods by name."""

from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict

from platewatch.deploy.arrays import Array, Mask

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
    among: tuple[Item, ...] = ()  # if it can only be one of these, which have been served


@dataclass(frozen=True, eq=False)
class NamedFood:
    items: list[Item]
    numbers: Array  # for each cell of the observation: its item's place in the list, from 1, or 0
