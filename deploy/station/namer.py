"""Naming a station's food, beside the frame loop."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.meal.tracker import MealTracker
from platewatch.deploy.menu.menu import Menu
from platewatch.deploy.perception.items import NamedFood, NameRequest
from platewatch.deploy.perception.observation import Observation
from platewatch.deploy.perception.recogniser import Recogniser

REPLAY_TAKES_S = 1.0  # on a recording's clock, so that every replay has its names from the same frame on


@dataclass(frozen=True)
class Namer:
    recogniser: Recogniser
    menu: Menu | None = None
    served_at: datetime | None = None  # now

    def __call__(self, image: Bgr, view: Observation, request: NameRequest) -> NamedFood:
        choices = self.menu.choices(self.served_at or datetime.now().astimezone()) if self.menu else None
        return self.recogniser.name(image, view, request, choices)


class NamingQueue:
    """One request at a time. Without an executor, each is answered at once."""

    def __init__(
        self, name: Callable[[Bgr, Observation, NameRequest], NamedFood], executor: Executor | None, is_live: bool
    ) -> None:
        self._name, self._executor, self._is_live = name, executor, is_live
        self._waiting: tuple[NameRequest, Future[NamedFood], float] | None = None

    def ask(self, tracker: MealTracker, frame: Frame, view: Observation) -> None:
        if self._waiting or frame.image is None or not (request := tracker.name_request(view)):
            return
        work = partial(self._name, frame.image, view, request)
        if self._executor:
            self._waiting = (request, self._executor.submit(work), frame.time_s + REPLAY_TAKES_S)
        else:
            tracker.note_names(request, work())

    def deliver(self, tracker: MealTracker, time_s: float) -> None:
        if self._waiting:
            request, answer, due_s = self._waiting
            if answer.done() if self._is_live else time_s >= due_s:
                self._waiting = None
                tracker.note_names(request, answer.result())
