"""The loop: frame, segmentation, meal, outputs."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from platewatch.deploy.arrays import Size, size_of
from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.meal.record import EndReason, State
from platewatch.deploy.meal.tracker import RefusedCommand
from platewatch.deploy.outputs.commands import Inbox, Request
from platewatch.deploy.outputs.json_lines import JsonLines
from platewatch.deploy.outputs.messages import Pieces, Reading, Reply
from platewatch.deploy.outputs.mqtt import MqttLink
from platewatch.deploy.outputs.stamping import Stamper
from platewatch.deploy.perception.piece import Piece
from platewatch.deploy.records.journal import Journal
from platewatch.deploy.station.reader import MealReader

SAVE_EVERY_S, PIECES_EVERY_S = 2.0, 0.2

Listener = Callable[[Reading, Frame], None]  # must not wait for anything


@dataclass
class Station:
    reader: MealReader
    stamper: Stamper
    journal: Journal
    inbox: Inbox
    mqtt: MqttLink | None
    json_lines: JsonLines | None
    listeners: Sequence[Listener]
    publishes_pieces: bool = False
    _frame: Frame = field(default_factory=lambda: Frame(0, 0.0))
    _image_size: Size | None = None
    _saved_s: float = -math.inf
    _pieces_s: float = -math.inf
    _turn: threading.Lock = field(default_factory=threading.Lock)  # a request need not wait for the next frame

    def run(self, frames: Iterable[Frame], stop: threading.Event) -> None:
        """However this ends, a meal in progress is closed and stored."""
        reason = EndReason.INTERRUPTED
        try:
            with self.inbox.answering_at_once(self._answer_between_frames):
                for frame in frames:
                    with self._turn:
                        if stop.is_set() or not self._step(frame):
                            return
            reason = EndReason.RECORDING_ENDED
        finally:
            self.reader.tracker.stop(reason)
            self._store_events()

    def _step(self, frame: Frame) -> bool:
        """Whether to go on."""
        self.inbox.raise_if_failed()
        if self.stamper.clock.follow_wall_clock():
            self.journal.correct_dates()
        self._frame = frame
        has_news = frame.image is not None or frame.fault is not None
        self.reader.assess(frame)
        self._store_events()  # first, so that nobody hears of a meal that a power cut could erase
        if frame.image is not None:
            self._image_size = size_of(frame.image)
        if has_news:
            self._answer(frame.time_s if self.stamper.source == "live" else math.inf)
        reading = self._reading(frame)
        if self.mqtt:
            self.mqtt.publish(reading, frame.time_s)
            self._publish_pieces(self.mqtt, reading, frame)
        for listener in self.listeners:
            listener(reading, frame)
        if frame.time_s - self._saved_s >= SAVE_EVERY_S:
            meal = self.reader.tracker.current
            self.journal.save_progress(meal.saved() if meal else None, reading)
            self._saved_s = frame.time_s
        return self.json_lines.write(reading) if self.json_lines and has_news else True

    def _reading(self, frame: Frame) -> Reading:
        flags = self.reader.viewer.flags | ({"journal_fault"} if self.journal.has_fault else set())
        return self.stamper.reading(self.reader.latest(), frame, flags)

    def _store_events(self) -> None:
        events = self.reader.tracker.events
        while events:
            self.journal.add_event(events.pop(0))
            if self.mqtt:
                self.mqtt.deliver_outbox()

    def _publish_pieces(self, mqtt: MqttLink, reading: Reading, frame: Frame) -> None:
        is_due = self.publishes_pieces and frame.time_s - self._pieces_s >= PIECES_EVERY_S - 1e-3
        if is_due and (pieces := self.reader.measure(frame)) is not None:
            self._pieces_s = frame.time_s
            shared = {name: value for name, value in reading if name in Pieces.model_fields}
            mqtt.publish_pieces(
                Pieces(**shared, image_size=self._image_size, pieces=pieces, nothing_to_pick=_is_stuck(reading, pieces))
            )

    def _answer_between_frames(self) -> None:
        with self._turn:
            self._answer(-math.inf)

    def _answer(self, captured_s: float) -> None:
        for request in self.inbox.take(captured_s):
            self.inbox.answer(request, self._carry_out(request))

    def _carry_out(self, request: Request) -> Reply:
        command = request.command
        frame = self._frame
        size = self._image_size
        error = None
        pieces = None
        if request.image is not None:
            frame = Frame(
                frame.index, request.received_s if self.stamper.source == "live" else frame.time_s, request.image
            )
            size = size_of(request.image)
        try:
            if command.command == "start_meal":
                self.reader.tracker.start_meal(command.subject)
            elif command.command == "end_meal":
                self.reader.tracker.end_meal(command.meal_id)
            else:
                pieces = self.reader.measure(frame)
        except RefusedCommand as refusal:
            error = str(refusal)
        self._store_events()
        reading = self._reading(frame)
        return Reply(
            station=self.stamper.station,
            source=self.stamper.source,
            id=command.id,
            ok=error is None,
            error=error,
            reading=reading,
            image_size=size,
            pieces=pieces,
            nothing_to_pick=_is_stuck(reading, pieces),
        )


def _is_stuck(reading: Reading, pieces: list[Piece] | None) -> bool:
    return pieces == [] and reading.state is State.EATING
