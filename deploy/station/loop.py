"""A running station: each frame through the pipeline, its outcome to the journal and the outputs, and commands."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from platewatch.deploy.arrays import Size, size_of
from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.meal.record import EndReason, MealEvent, RefusedCommand
from platewatch.deploy.outputs.commands import Inbox, Request
from platewatch.deploy.outputs.json_lines import JsonLines
from platewatch.deploy.outputs.messages import Pieces, Reply
from platewatch.deploy.outputs.mqtt import MqttLink
from platewatch.deploy.outputs.outcome import Outcome
from platewatch.deploy.records.journal import Journal
from platewatch.deploy.station.bookkeeper import Bookkeeper
from platewatch.deploy.station.picking import Picker, has_nothing_to_pick
from platewatch.deploy.station.pipeline import Pipeline

SAVE_EVERY_S, PIECES_EVERY_S = 2.0, 0.2

Listener = Callable[[Outcome], None]  # must not hold a live camera up


@dataclass
class Station:
    pipeline: Pipeline
    picker: Picker
    journal: Journal | None
    inbox: Inbox
    bookkeeper: Bookkeeper
    mqtt: MqttLink | None = None
    json_lines: JsonLines | None = None
    listeners: list[Listener] = field(default_factory=list)
    on_event: Callable[[MealEvent], None] | None = None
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
                    if stop.is_set() or not self.write_line(self.step(frame)):
                        return
            reason = EndReason.RECORDING_ENDED
        finally:
            self.stop(reason)

    def step(self, frame: Frame, own_requests: Sequence[Request] = ()) -> Outcome:
        with self._turn:
            return self._step(frame, own_requests)

    def write_line(self, outcome: Outcome) -> bool:
        """Whether to go on."""
        return self.json_lines.write(outcome.reading) if self.json_lines and outcome.frame.has_news else True

    def stop(self, reason: EndReason) -> None:
        self.pipeline.tracker.stop(reason)
        self._stored(self.pipeline.outcome(self._frame))

    @property
    def _is_live(self) -> bool:
        return self.pipeline.stamper.source == "live"

    def _step(self, frame: Frame, own_requests: Sequence[Request]) -> Outcome:
        self.inbox.raise_if_failed()
        if self.pipeline.stamper.clock.follow_wall_clock() and self.journal:
            self.journal.correct_dates()
        self._frame = frame
        self.bookkeeper.catch_up(frame.time_s)
        if frame.image is not None:
            self._image_size = size_of(frame.image)
        requests = self.inbox.take(frame.time_s if self._is_live else math.inf) if frame.has_news else []
        requests += own_requests
        wants_pieces = self.publishes_pieces and frame.time_s - self._pieces_s >= PIECES_EVERY_S - 1e-3
        # On request each `measure` has a look of its own, since a command before it may have started the meal.
        is_measured = not self.pipeline.is_on_request and any(each.command.command == "measure" for each in requests)

        outcome = self._stored(self.pipeline.step(frame, is_asked_for=wants_pieces or is_measured))
        for request in requests:
            outcome = self._answer(request, outcome)
        if self.mqtt:
            self.mqtt.publish(outcome.reading, frame.time_s)
            if wants_pieces and outcome.was_looked_at:
                self._publish_pieces(self.mqtt, outcome)
        for listener in self.listeners:
            listener(outcome)
        if self.journal and frame.time_s - self._saved_s >= SAVE_EVERY_S:
            meal = self.pipeline.tracker.current
            self.journal.save_progress(meal.saved() if meal else None, outcome.reading)
            self._saved_s = frame.time_s
        return outcome

    def _stored(self, outcome: Outcome) -> Outcome:
        """Every outcome comes here first, so that nobody hears of a meal that a power cut could erase."""
        for event in outcome.events:
            if self.journal:
                self.journal.add_event(event)
            if self.on_event:
                self.on_event(event)
            if self.mqtt:
                self.mqtt.deliver_outbox()
        if self.journal:
            self.journal.save_waiting_name(self.pipeline.tracker.next_meal.named)
        if not (self.journal and self.journal.has_fault):
            return outcome
        flags = sorted([*outcome.reading.flags, "journal_fault"])
        return replace(outcome, reading=outcome.reading.model_copy(update={"flags": flags}))

    def _publish_pieces(self, mqtt: MqttLink, outcome: Outcome) -> None:
        self._pieces_s = outcome.frame.time_s
        if (pieces := self.picker.pieces(outcome)) is not None:
            shared = {name: value for name, value in outcome.reading if name in Pieces.model_fields}
            is_stuck = has_nothing_to_pick(outcome, pieces)
            mqtt.publish_pieces(Pieces(**shared, image_size=self._image_size, pieces=pieces, nothing_to_pick=is_stuck))

    def _answer_between_frames(self) -> None:
        with self._turn:
            for request in self.inbox.take(-math.inf):
                self._answer(request, self._stored(self.pipeline.outcome(self._frame)))

    def _answer(self, request: Request, before: Outcome) -> Outcome:
        """`before` is of the camera's latest frame. Gives the same, as the command leaves it."""
        command, frame, size = request.command, before.frame, self._image_size
        if command.command in ("history", "amend"):
            self.bookkeeper.answer(request)
            return before
        if request.image is not None:
            time_s = request.received_s if self._is_live else frame.time_s
            frame = Frame(frame.index, time_s, request.image, depth=request.depth)
            size = size_of(request.image)
        error = pieces = None
        try:
            if command.command == "start_meal":
                self.pipeline.tracker.start_meal(command.subject)
            elif command.command == "end_meal":
                self.pipeline.tracker.end_meal(command.meal_id)
            elif command.command == "name_meal":
                self.pipeline.tracker.name_meal(command.meal_id, command.subject)
                self._saved_s = -math.inf
            elif command.command == "name_next":
                self.pipeline.tracker.name_next(command.subject)
            elif command.command == "bite_failed":
                self.picker.note_failure(command.piece_id)
            else:
                is_seen = not self.pipeline.is_on_request
                seen = before if is_seen else self._stored(self.pipeline.step(frame, is_asked_for=True))
                pieces = self.picker.pieces(seen, command.food)
        except RefusedCommand as refusal:
            error = str(refusal)
        after = self._stored(self.pipeline.outcome(frame))
        reply = Reply(
            station=after.reading.station,
            source=after.reading.source,
            id=command.id,
            ok=error is None,
            error=error,
            reading=after.reading,
            image_size=size,
            pieces=pieces,
            nothing_to_pick=has_nothing_to_pick(after, pieces),
        )
        self.inbox.answer(request, reply)
        return replace(self._stored(self.pipeline.outcome(before.frame)), was_looked_at=before.was_looked_at)
