"""Whether another device uses this station's name, told from what comes back on the station's own topics."""

import logging
import math
import random
import threading
import time
from collections import deque

# Drawn anew each time, so that of two devices that have both fallen silent, one speaks first.
SILENT_FOR_S = (3.0, 4.0)
TWIN_GONE_AFTER_S = 5.0
ECHO_WITHIN_S = 1.5
REMEMBERED_READINGS, MAX_ECHOES_DUE = 2000, 5

log = logging.getLogger(__name__)


class NameWatch:
    """A station that hears a reading that is not its own keeps silent, so that two tables never pass for one."""

    def __init__(self, station: str) -> None:
        self._clash = (
            f"Another device uses the station name {station!r} on this broker, and only one of them can send "
            "readings and take commands. Give each its own name with --station."
        )
        self.failed_subscriptions = 0  # to its own topics, on successive connections
        self._lock = threading.Lock()
        self._own_readings: deque[int] = deque(maxlen=REMEMBERED_READINGS)  # their hashes, newest first
        self._unheard_from_s = math.inf
        self._echoes_due = 0  # of `online`, which is the same from every device
        self._silent_until_s = self._twin_until_s = -math.inf

    @property
    def is_silent(self) -> bool:
        return time.monotonic() < self._silent_until_s

    @property
    def is_unheard(self) -> bool:
        """Its readings do not come back: the broker denies it either writing or reading them."""
        return time.monotonic() - self._unheard_from_s > ECHO_WITHIN_S

    @property
    def problem(self) -> str | None:
        if time.monotonic() >= self._twin_until_s:
            return None
        return self._clash + " This one is holding back." * self.is_silent

    def begin_connection(self) -> None:
        with self._lock:
            self._unheard_from_s, self._echoes_due = math.inf, 0

    def sending_reading(self, payload: bytes) -> None:
        with self._lock:
            self._own_readings.appendleft(hash(payload))
            self._unheard_from_s = min(self._unheard_from_s, time.monotonic())

    def sending_online(self) -> None:
        with self._lock:
            self._echoes_due = min(self._echoes_due + 1, MAX_ECHOES_DUE)

    def hear_reading(self, payload: bytes) -> None:
        with self._lock:
            self._unheard_from_s = math.inf
            if hash(payload) in self._own_readings:
                return
            self._silent_until_s = time.monotonic() + random.uniform(*SILENT_FOR_S)
        self._note_twin()

    def hear_online(self) -> None:
        with self._lock:
            if self._echoes_due:
                self._echoes_due -= 1
                return
        self._note_twin()

    def _note_twin(self) -> None:
        is_news = self.problem is None
        self._twin_until_s = time.monotonic() + TWIN_GONE_AFTER_S
        if is_news:
            log.warning("%s", self.problem)
