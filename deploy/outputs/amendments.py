"""What people add to the records afterwards: corrections, and orders to erase."""

import hashlib
import uuid
from datetime import datetime, timezone
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter

from platewatch.deploy.fields import Date, IfKnown, Label
from platewatch.deploy.media.names import name_key

MAX_MEAL_IDS = 60  # so that an order fits in a command

MealIds = Annotated[list[Label], Field(max_length=MAX_MEAL_IDS)]


class _Amendment(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    id: Label = Field(default_factory=lambda: str(uuid.uuid4()))
    at: Date = Field(default_factory=lambda: datetime.now(timezone.utc))


class Correction(_Amendment):
    """It stands beside what was measured. Of two that differ, the later holds."""

    kind: Literal["correction"] = "correction"
    station: Label
    meal_ids: MealIds
    started_at: Date
    """Of the first of those meals."""
    measured_until: IfKnown[Date] = None
    """Their last clear view. A figure no longer holds if a meal goes on after it."""
    by: Label
    reason: Annotated[str, StringConstraints(min_length=1, max_length=300)]
    subject: IfKnown[Annotated[str, StringConstraints(max_length=200)]] = None
    """Empty takes the name away."""
    eaten_percent: IfKnown[Annotated[int, Field(ge=0, le=100)]] = None
    void: IfKnown[bool] = None
    confirm: bool = False
    undo_end: bool = False
    entered: bool = False
    """No camera saw this meal."""


class Erasure(_Amendment):
    """Of the meals that are listed, and of those from before a date: one person's, or everyone's."""

    kind: Literal["erasure"] = "erasure"
    station: IfKnown[Label] = None
    """Without one, it is for every station."""
    meal_ids: MealIds = []
    before: IfKnown[Date] = None
    name_digest: IfKnown[Label] = None
    """The order is kept for devices that are away, so it does not hold the name itself."""

    @classmethod
    def of_person(cls, subject: str) -> "Erasure":
        order = cls()
        return order.model_copy(update={"before": order.at, "name_digest": order._digest(subject)})

    @property
    def is_by_age(self) -> bool:
        return self.before is not None and self.name_digest is None

    def names(self, subject: str | None) -> bool:
        return bool(subject and self.name_digest and self._digest(subject) == self.name_digest)

    def _digest(self, subject: str) -> str:
        return hashlib.sha256(f"{self.id} {name_key(subject)}".encode()).hexdigest()


Amendment = Annotated[Correction | Erasure, Field(discriminator="kind")]
AMENDMENT = TypeAdapter[Correction | Erasure](Amendment)
