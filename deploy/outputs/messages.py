"""The MQTT messages. The JSON Schemas in docs/schemas are generated from these models."""

import json
import sys
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, StrictInt

from platewatch.deploy.cameras.sources import SourceKind
from platewatch.deploy.fields import Date, IfKnown, Label, Share
from platewatch.deploy.meal.record import Cover, EndReason, EventType, FoodLeft, Grams, ItemLeft, State
from platewatch.deploy.outputs.amendments import Amendment, Correction
from platewatch.deploy.perception.observation import Basis
from platewatch.deploy.perception.piece import Piece

CommandName = Literal["measure", "start_meal", "end_meal", "bite_failed", "name_meal", "name_next", "history", "amend"]
Dated = TypeVar("Dated", bound="Message")


class Message(BaseModel):
    model_config = ConfigDict(
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )

    schema_version: Literal[2] = Field(2, alias="schema")
    station: str
    source: SourceKind

    def shifted(self: Dated, seconds: float) -> Dated:
        """A copy with every date moved."""
        dates = {name: value + timedelta(seconds=seconds) for name, value in self if isinstance(value, datetime)}
        return self.model_copy(update=dates)


class Reading(Message):
    frame: int
    captured_at: Date
    state: State
    reason: str | None
    """Why the state is `obscured` or `camera_fault`."""
    covered_by: Cover | None
    """With the reason `covered`: what is in the way."""
    meal_id: str | None
    subject: str | None = None
    """Whose meal it is."""
    next_subject: IfKnown[str] = None
    """A name that waits for its tray."""
    lapsed_subject: IfKnown[str] = None
    """A name whose tray did not come."""
    has_leftovers: bool = False
    """The dishes of a meal that was ended are still on the table."""
    remaining: Share | None
    """Solid food left over solid food served: the best estimate, while `obscured` too."""
    remaining_low: Share | None
    remaining_high: Share | None
    """The bounds of `remaining`. They widen while food is hidden."""
    basis: Basis = "area"
    age_ms: int
    """The age of the last clear view of the meal."""
    foods: dict[str, FoodLeft]
    items: dict[str, ItemLeft] = {}
    """Like `foods`, by name. It is empty until the food has been named, a second or so into the meal."""
    drink_present: bool
    flags: list[str]
    volume_ml: IfKnown[float] = None
    """With depth and a clear view: the food in view, above its dishes."""
    area_cm2: IfKnown[float] = None
    """With a calibration that holds: the table that the food left covers."""
    grams: IfKnown[Grams] = None
    """With a calibration that holds, on the basis `amount`: the food left."""
    served_grams: IfKnown[Grams] = None


class MealSummary(Message):
    """What the journal keeps of a meal."""

    schema_version: Literal[1, 2] = Field(2, alias="schema")  # type: ignore[assignment]
    """1 for what an earlier release stored, which has no bounds."""
    source: Literal[SourceKind, "photos"]  # type: ignore[assignment]
    meal_id: str
    sitting_id: str
    """Shared by courses that follow one another within 30 minutes, and began with the same subject."""
    subject: str | None
    started_at: Date
    last_seen_at: Date
    """When the last clear view of the meal was captured."""
    ended_at: Date | None
    end_reason: EndReason | None
    served: int
    """The area of all food served, in pixels of the frame. Courses at one station can be added up."""
    remaining: Share
    remaining_low: IfKnown[Share] = None
    remaining_high: IfKnown[Share] = None
    """The bounds of `remaining`. Version 2 always has them."""
    remaining_before_drop: Share | None
    """With the flag `sudden_drop`: the value before it."""
    basis: Basis = "area"
    foods: dict[str, FoodLeft]
    items: IfKnown[dict[str, ItemLeft]] = None
    """Like `foods`, by name. With amounts in the menu, each says how much was eaten."""
    flags: list[str]
    served_amount: IfKnown[int] = None
    """`served`, weighted by grams per cm² on the basis `amount`, and by millilitres per cm² on `volume`."""
    area_cm2: IfKnown[float] = None
    """With a calibration that holds: the table that the food left covers."""
    grams: IfKnown[Grams] = None
    """With a calibration that holds, on the basis `amount`: the food left."""
    served_grams: IfKnown[Grams] = None


class Event(MealSummary):
    id: str
    """An event may arrive more than once, always with the same id."""
    type: EventType
    at: Date


class History(BaseModel):
    """One page of a station's records."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    meals: list[MealSummary]
    corrections: list[Correction]
    uptime: list[tuple[float, float, str]]
    """From and until, in seconds since 1970, and the condition."""
    next_since: Date
    """The `since` for the next page, or for whatever is new later."""
    has_more: bool


class Command(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    id: Label | StrictInt
    """Chosen by the sender, and new each time: a command with an id that has been seen is not carried out again."""
    command: CommandName = Field(validation_alias=AliasChoices("command", "type"))
    subject: Label | None = None
    """For `start_meal`, `name_meal` and `name_next`: an opaque tag, copied to the meal's events."""
    meal_id: Label | None = None
    """For `end_meal` and `name_meal`."""
    image: str | None = Field(None, repr=False)
    """For `measure`, with `--trigger request`: a JPEG in base64, to be used in place of the camera."""
    depth: str | None = Field(None, repr=False)
    """With `image`: a 16-bit PNG in base64, of millimetres and aligned with it. 0 is unknown."""
    intrinsics: tuple[float, float, float, float] | None = None
    """With `depth`: fx, fy, cx and cy, in pixels of `image`."""
    food: Label | None = None
    """For `measure`: give only the pieces whose name or group has these words."""
    piece_id: StrictInt | None = None
    """For `bite_failed`."""
    since: Date | None = None
    """For `history`."""
    amendment: Amendment | None = None
    """For `amend`."""


class Reply(Message):
    id: str | int | None
    ok: bool
    error: str | None = None
    reading: Reading | None = None
    image_size: tuple[int, int] | None = None
    pieces: list[Piece] | None = None
    """For `measure`. Null while the view is not clear."""
    nothing_to_pick: bool = False
    """Food remains, but no piece of it can be offered."""
    history: IfKnown[History] = None


class Pieces(Message):
    frame: int
    captured_at: Date
    meal_id: str | None
    image_size: tuple[int, int]
    pieces: list[Piece]
    nothing_to_pick: bool


BY_TOPIC: dict[str, type[BaseModel]] = {
    "state": Reading,
    "event": Event,
    "command": Command,
    "reply": Reply,
    "pieces": Pieces,
}


def json_schema(topic: str) -> dict[str, Any]:
    return BY_TOPIC[topic].model_json_schema(mode="validation" if topic == "command" else "serialization")


if __name__ == "__main__":
    for name in BY_TOPIC:
        (Path(sys.argv[1]) / f"{name}.json").write_text(json.dumps(json_schema(name), indent=2) + "\n")
