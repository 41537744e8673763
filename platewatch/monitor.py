"""A station inside a program, which hands it the frames."""

import math
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack
from numbers import Real
from typing import Any, ParamSpec, TypeVar

from pydantic import ValidationError

from platewatch.arguments import Image, pixels_of, settings_of
from platewatch.deploy.arrays import Array, size_of
from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.clock import steady_s
from platewatch.deploy.errors import UserError, describe_invalid
from platewatch.deploy.meal.record import EndReason
from platewatch.deploy.media.depth import Depth
from platewatch.deploy.outputs.commands import Request
from platewatch.deploy.outputs.messages import Command, Event, Reading, Reply
from platewatch.deploy.records.seat_plan import SeatPlanFile
from platewatch.deploy.station.broker_settings import broker_address
from platewatch.deploy.station.models import open_models
from platewatch.deploy.station.settings import Settings
from platewatch.deploy.station.wiring import connect, new_station

OF_THE_COMMAND_LINE = ("source", "fps", "realtime", "stations", "record", "dashboard", "metrics", "explain")
KEYS = [key for key in Settings.model_fields if not key.startswith(OF_THE_COMMAND_LINE)]

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class AtOnce(Executor):
    """It starts no thread."""

    def submit(
        self, fn: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        done = Future[Result]()
        done.set_result(fn(*args, **kwargs))
        return done


class CallersClock:
    """From the times that a program gives, on any clock or not at all, to the station's."""

    def __init__(self, is_live: bool) -> None:
        self._is_live = is_live
        self._start_s = 0.0 if is_live else steady_s()
        self._offset_s: float | None = None
        self.time_s = steady_s() if is_live else 0.0
        self._given_s = -math.inf

    def advance(self, given_s: float | None) -> float:
        """Once a time has been given, a call without one is at the same moment as the last."""
        now_s = steady_s() - self._start_s
        if given_s is None:
            self.time_s = now_s if self._offset_s is None or self._is_live else self.time_s
            return self.time_s
        if not (isinstance(given_s, Real) and math.isfinite(given_s) and given_s >= self._given_s):
            raise UserError(f"time_s is {given_s!r}, after {self._given_s}. Give seconds that never go back.")
        self._given_s = float(given_s)
        if self._offset_s is None:
            self._offset_s = (now_s if self._is_live else self.time_s) - self._given_s
        self.time_s = max(self.time_s, min(self._given_s + self._offset_s, now_s if self._is_live else math.inf))
        return self.time_s


class Monitor:
    """Follows meals through the frames that it is given, just as `platewatch run` does.

    The keywords are the keys of a station's settings. It uses no broker unless `mqtt` names one, and no journal unless
    `state_dir` does. Set `live` if the frames come from a camera as they happen; otherwise its meals are marked as
    replays. Bad input and refused commands raise `UserError`, and change nothing. Use it from one thread at a time.
    """

    def __init__(self, *, live: bool = False, **settings: Any) -> None:
        chosen = settings_of(settings, KEYS, "Monitor")
        address = broker_address(chosen) if chosen.mqtt else None
        self.events: list[Event] = []
        """Meals that have started, been emptied or ended. Clear it as you take them."""
        with ExitStack() as parts:
            self._station = station = new_station(
                parts,
                chosen,
                parts.enter_context(open_models(chosen)),
                "live" if live else "replay",
                AtOnce(),
                keeps_journal=bool(address or chosen.state_dir),
                keeps_outbox=bool(address),
                seat_plan=SeatPlanFile(chosen.seat_plan) if chosen.seat_plan else None,
            )
            station.on_event = lambda event: self.events.append(station.pipeline.stamper.event(event))
            if address:
                connect(parts, station, chosen, address)
            parts.callback(station.stop, EndReason.INTERRUPTED if live else EndReason.RECORDING_ENDED)
            self._parts: ExitStack | None = parts.pop_all()
        self._clock, self._frames = CallersClock(live), 0

    def update(
        self,
        frame: Image,
        time_s: float | None = None,
        *,
        depth: Array | None = None,
        intrinsics: Sequence[float] | None = None,
    ) -> Reading:
        """The reading after one more frame of a fixed camera.

        `frame` is uint8 BGR. `time_s` is when it was taken, on any clock; by default, now. `depth` is aligned with it,
        in millimetres, and needs the colour camera's `intrinsics`: fx, fy, cx and cy.
        """
        return self._step(self._frame(frame, time_s, depth, intrinsics))

    def measure(
        self,
        frame: Image,
        time_s: float | None = None,
        *,
        depth: Array | None = None,
        intrinsics: Sequence[float] | None = None,
        food: str | None = None,
    ) -> Reply:
        """Like `update`, with the pieces that a robot could pick. `food` keeps only those of that name or group."""
        command = _command("measure", food=food)
        return self._ask(command, self._frame(frame, time_s, depth, intrinsics))

    def start_meal(self, subject: str | None = None) -> Reply:
        """The next plate that is seen is a new meal. With a fixed camera, a `subject` waits for a fresh tray."""
        return self._ask(_command("start_meal", subject=subject))

    def end_meal(self) -> Reply:
        """End the meal that is in progress. Its record is then the last of `events`."""
        if not (meal := self._station.pipeline.tracker.current):
            raise UserError("No meal is in progress.")
        return self._ask(_command("end_meal", meal_id=meal.identity.meal_id))

    def bite_failed(self, piece_id: int) -> Reply:
        """This piece is not offered again until the others have gone or failed too."""
        return self._ask(_command("bite_failed", piece_id=piece_id))

    def close(self) -> None:
        """A meal in progress ends, and is stored and published if that was asked for."""
        parts, self._parts = self._parts, None
        if parts:
            parts.close()

    def __enter__(self) -> "Monitor":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _frame(self, frame: Image, time_s: float | None, depth: Array | None, lens: Sequence[float] | None) -> Frame:
        image = pixels_of(frame)
        self._station.pipeline.viewer.placement.require_fit(image)
        aligned = None if depth is None else Depth.of(depth, lens, size_of(image))
        new = Frame(self._frames, self._clock.advance(time_s), image, depth=aligned)
        self._frames += 1
        return new

    def _step(self, frame: Frame, requests: Sequence[Request] = ()) -> Reading:
        if self._parts is None:
            raise UserError("This monitor has been closed. Make a new one.")
        outcome = self._station.step(frame, requests)
        self._station.write_line(outcome)
        return outcome.reading

    def _ask(self, command: Command, frame: Frame | None = None) -> Reply:
        replies = list[Reply]()
        frame = frame or Frame(max(0, self._frames - 1), self._clock.time_s)
        self._step(frame, [Request(command, frame.time_s, replies.append)])
        if error := replies[0].error:
            raise UserError(f"{command.command} was refused: {error}.")
        return replies[0]


def _command(name: str, **fields: object) -> Command:
    try:
        return Command.model_validate({"id": str(uuid.uuid4()), "command": name, **fields})
    except ValidationError as error:
        raise UserError(f"Bad argument of {name}. {describe_invalid(error)}.") from None
