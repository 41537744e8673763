"""When a station was watching, so that a report can say why a meal was not seen."""

import time
from pathlib import Path
from typing import NamedTuple

from platewatch.deploy.clock import EARLIEST_PLAUSIBLE_S
from platewatch.deploy.meal.record import State
from platewatch.deploy.outputs.messages import Reading
from platewatch.deploy.records.journal_file import writing_to

SLOT_S = 30.0
WATCHING = "watching"
NO_CAMERA = "no_camera"  # a station could not start for want of a picture; it holds until the next span


class Span(NamedTuple):
    from_s: float  # since 1970
    until_s: float
    condition: str  # `watching`, `camera_fault`, `no_camera`, or why the view was obscured


class Uptime:
    """A slot in which anything could be seen counts as watched, so passing hands add no rows."""

    def __init__(self) -> None:
        self._slot: Span | None = None
        self._last: Span | None = None

    def note(self, reading: Reading) -> Span | None:
        """Once a slot: the span to store, in place of any with the same start."""
        now_s = reading.captured_at.timestamp()
        conditions = {State.CAMERA_FAULT: reading.state.value, State.OBSCURED: reading.reason}
        condition = conditions.get(reading.state) or WATCHING
        if self._slot is None or not 0 <= now_s - self._slot.until_s < SLOT_S:
            self._slot = self._last = Span(now_s, now_s, condition)
            return self._last
        slot = self._slot = Span(self._slot.from_s, now_s, WATCHING if self._slot.condition == WATCHING else condition)
        if now_s - slot.from_s < SLOT_S:
            return None
        goes_on = self._last is not None and self._last.condition == slot.condition
        self._last = slot._replace(from_s=self._last.from_s) if self._last and goes_on else slot
        self._slot = Span(now_s, now_s, condition)
        return self._last


def note_no_camera(folder: Path, station: str) -> None:
    """Once, however often the station is started again."""
    with writing_to(folder) as database:
        last = database.execute("SELECT condition FROM uptime WHERE station = ? ORDER BY from_s DESC", (station,))
        if last.fetchone() != (NO_CAMERA,) and (now_s := time.time()) > EARLIEST_PLAUSIBLE_S:
            database.execute("INSERT OR REPLACE INTO uptime VALUES (?, ?, ?, ?)", (station, now_s, now_s, NO_CAMERA))
