"""The latest of one station, for the web server to read. The loop only leaves references here."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.meal.naming import FoodPlaces
from platewatch.deploy.outputs.commands import Send
from platewatch.deploy.outputs.messages import Reading
from platewatch.deploy.outputs.outcome import Outcome
from platewatch.deploy.perception.observation import Observation
from platewatch.deploy.perception.viewer import Viewer
from platewatch.deploy.records.rows import Row

SILENT_AFTER_S = 2.0
MAX_CURVE_POINTS = 600


class Broker(Protocol):
    @property
    def faults(self) -> dict[str, str]: ...


@dataclass(eq=False)
class Board:
    name: str
    problem: str | None = None  # why the station is not running
    has_no_camera: bool = False
    viewer: Viewer | None = None
    send: Callable[[bytes, Send], None] | None = None  # a command, and where its reply goes
    broker: Broker | None = None
    state_folder: Path | None = None
    image: Bgr | None = None
    view: Observation | None = None
    food_places: FoodPlaces | None = None
    frames: Counter[str] = field(default_factory=Counter)  # by state
    curve: list[tuple[float, float]] = field(default_factory=list)  # of the last meal: seconds since 1970, remaining
    _reading: Reading | None = None
    _shown_s: float = 0.0
    meal_id: str | None = None
    heard_s: float | None = None  # since 1970
    recent: tuple[float, list[Row]] | None = None  # its last sittings, and when they were read

    def connect(self, name: str, viewer: Viewer, send: Callable[[bytes, Send], None], state_folder: Path) -> None:
        self.name = name
        self.viewer = viewer
        self.send = send
        self.state_folder = state_folder
        self.problem, self.has_no_camera = None, False

    def show(self, outcome: Outcome) -> None:
        frame, reading, self.view = outcome.frame, outcome.reading, outcome.view
        self.food_places = outcome.food_places
        if frame.has_news:
            self.image = frame.image
            self.frames[reading.state.value] += 1
        self.note(reading)

    def note(self, reading: Reading) -> None:
        if self._reading and self._reading.meal_id != reading.meal_id:
            self.recent = None
        self._reading, self._shown_s, self.heard_s = reading, time.monotonic(), time.time()
        if reading.remaining is None:
            return
        if reading.meal_id != self.meal_id:
            self.meal_id, self.curve = reading.meal_id, []
        if not self.curve or self.curve[-1][1] != reading.remaining:
            self.curve = self.curve[:: 1 + (len(self.curve) >= MAX_CURVE_POINTS)]
            self.curve.append((reading.captured_at.timestamp(), reading.remaining))

    @property
    def reading(self) -> Reading | None:
        """None once the station has fallen silent: an old reading must not look like a new one."""
        return self._reading if time.monotonic() - self._shown_s < SILENT_AFTER_S else None

    @property
    def faults(self) -> list[str]:
        if (reading := self.reading) is None:
            return ["not_running"]
        faults = {
            "camera_fault": reading.state.value == "camera_fault",
            "journal_fault": "journal_fault" in reading.flags,
        }
        return [*(name for name, holds in faults.items() if holds), *self.broker_faults]

    @property
    def broker_faults(self) -> dict[str, str]:
        """By name, each with words for the page."""
        return self.broker.faults if self.broker else {}
