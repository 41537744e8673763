"""The loop: frame, segmentation, meal, outputs."""

import math
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field

from deploy.arrays import Size
from deploy.cameras.frame import Frame
from deploy.meal.record import EndReason
from deploy.meal.tracker import RefusedCommand
from deploy.outputs.journal import Journal
from deploy.outputs.json_lines import JsonLines
from deploy.outputs.messages import Command, Reading, Reply
from deploy.outputs.mqtt import MqttLink
from deploy.outputs.stamping import Stamper
from deploy.outputs.terminal import TerminalView
from deploy.reader import MealReader
from deploy.watchdog import Watchdog

SAVE_EVERY_S = 2.0


@dataclass
class Station:
    reader: MealReader
    stamper: Stamper
    journal: Journal
    mqtt: MqttLink | None
    json_lines: JsonLines | None
    terminal: TerminalView
    _watchdog: Watchdog = field(default_factory=Watchdog)
    _saved_s: float = -math.inf
    _image_size: Size | None = None

    def run(self, frames: Iterable[Frame], stop: threading.Event) -> None:
        """However this ends, a meal in progress is closed and stored."""
        reason = EndReason.INTERRUPTED
        try:
            for frame in frames:
                if stop.is_set() or not self._step(frame):
                    return
            reason = EndReason.RECORDING_ENDED
        finally:
            self.reader.tracker.stop(reason)
            self._store_events()

    def _step(self, frame: Frame) -> bool:
        """Whether to go on."""
        if self.stamper.clock.follow_wall_clock():
            self.journal.correct_dates()
        self.reader.assess(frame)
        self._store_events()  # first, so that nobody hears of a meal that a power cut could erase
        if frame.image is not None:
            self._image_size = (frame.image.shape[1], frame.image.shape[0])
        has_news = frame.image is not None or frame.fault is not None
        if self.mqtt and has_news:
            for command in self.mqtt.inbox.take(frame.time_s if self.stamper.source == "live" else math.inf):
                self.mqtt.inbox.answer(self._carry_out(command, frame))
        reading = self._reading(frame)
        if self.mqtt:
            self.mqtt.publish(reading, frame.time_s)
        self.terminal.show(reading)
        self._watchdog.beat()
        if frame.time_s - self._saved_s >= SAVE_EVERY_S:
            meal = self.reader.tracker.current
            self.journal.save_progress(meal.saved() if meal else None)
            self._saved_s = frame.time_s
        return self.json_lines.write(reading) if self.json_lines and has_news else True

    def _reading(self, frame: Frame) -> Reading:
        flags = frozenset({"journal_fault"} if self.journal.has_fault else ())
        return self.stamper.reading(self.reader.latest(), frame, flags)

    def _store_events(self) -> None:
        events = self.reader.tracker.events
        while events:
            self.journal.add_event(events.pop(0))
            if self.mqtt:
                self.mqtt.deliver_outbox()

    def _carry_out(self, command: Command, frame: Frame) -> Reply:
        error = None
        try:
            if command.command == "start_meal":
                self.reader.tracker.start_meal(command.subject)
            elif command.command == "end_meal":
                self.reader.tracker.end_meal(command.meal_id)
        except RefusedCommand as refusal:
            error = str(refusal)
        self._store_events()
        return Reply(
            station=self.stamper.station,
            source=self.stamper.source,
            id=command.id,
            ok=error is None,
            error=error,
            reading=self._reading(frame),
            image_size=self._image_size,
        )
