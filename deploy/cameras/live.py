"""A live camera: drained by a thread so that only the newest frame is seen, and reopened when it fails."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

import cv2

from platewatch.deploy.cameras.devices import OPEN_TIMEOUT_MS, Device
from platewatch.deploy.cameras.frame import HEARTBEAT_S, Frame
from platewatch.deploy.clock import steady_s
from platewatch.deploy.errors import UserError

STALLED_AFTER_S = 1.5
REOPEN_EVERY_S = 1.0
HUNG_AFTER_S = OPEN_TIMEOUT_MS / 1000 + 4  # the driver's own timeouts have failed by then
MAX_HUNG_READERS = 3

log = logging.getLogger(__name__)


class NoPicture(UserError):
    pass


class LiveCamera:
    def __init__(self, device: Device, prepare: Callable[[Frame], Frame] = lambda frame: frame) -> None:
        self._device, self._prepare = device, prepare
        self._changed = threading.Condition()
        self._newest: Frame | None = None
        self._is_connected, self._is_unseen = True, False
        self._is_stale = False
        self._progress_s = steady_s()
        self._readers: list[tuple[threading.Thread, threading.Event]] = []

    def open(self) -> Frame:
        """A camera that never gave a frame is a mistake in the settings; one that fails later is waited for."""
        self._start_reader()
        with self._changed:
            self._changed.wait_for(lambda: self._newest or not self._is_connected, HUNG_AFTER_S)
        if self._newest is None:
            raise NoPicture(f"The source {self._device.name} gives no picture. {self._device.advice}")
        return self._newest

    def close(self) -> None:
        """Waits for the release: a CSI camera that was not released cannot be opened again."""
        for _, retired in self._readers:
            retired.set()
        self._readers[-1][0].join(timeout=3)

    def reopen(self) -> None:
        self._is_stale = True

    def frames(self) -> Iterator[Frame]:
        """They count from 0 when this starts. A gap in the count is frames that came while the loop was busy."""
        assert self._newest is not None
        first_index, was_faulty = self._newest.index, False
        while True:
            with self._changed:
                is_new = self._changed.wait_for(lambda: self._is_unseen, HEARTBEAT_S)
                newest, self._is_unseen = self._newest, False
            index, now_s = newest.index - first_index, steady_s()
            is_faulty = now_s - newest.time_s > STALLED_AFTER_S
            if is_faulty != was_faulty:
                log.warning(
                    "The source %s %s.", self._device.name, "has stopped; reopening it" if is_faulty else "is back"
                )
            if is_faulty:
                self._replace_hung_reader(now_s)
                yield Frame(index, now_s, fault="stalled" if self._is_connected else "disconnected")
            else:
                yield replace(newest, index=index) if is_new else Frame(index, now_s)
            was_faulty = is_faulty

    def _replace_hung_reader(self, now_s: float) -> None:
        if now_s - self._progress_s < HUNG_AFTER_S:
            return
        self._readers[-1][1].set()
        self._readers = [reader for reader in self._readers if reader[0].is_alive()]
        if len(self._readers) >= MAX_HUNG_READERS:
            raise NoPicture(f"The driver of {self._device.name} hangs. {self._device.advice} Then start again.")
        self._start_reader()

    def _start_reader(self) -> None:
        retired = threading.Event()
        thread = threading.Thread(target=self._read, args=(retired,), name="camera", daemon=True)
        self._progress_s = steady_s()
        self._readers.append((thread, retired))
        thread.start()

    def _read(self, retired: threading.Event) -> None:
        while not retired.is_set():
            try:
                self._read_until_failure(retired)
            except cv2.error:
                log.debug("OpenCV failed on %s", self._device.name)
            with self._changed:
                if not retired.is_set():
                    self._is_connected, self._progress_s = False, steady_s()
                self._changed.notify_all()
            retired.wait(REOPEN_EVERY_S)

    def _read_until_failure(self, retired: threading.Event) -> None:
        with closing(self._device.pictures()) as pictures:
            for image, depth in pictures:
                if retired.is_set() or self._is_stale:
                    self._is_stale = False
                    return
                index = self._newest.index + 1 if self._newest else 0
                frame = self._prepare(Frame(index, steady_s(), image, depth=depth))
                with self._changed:
                    self._newest, self._progress_s = frame, frame.time_s
                    self._is_connected = self._is_unseen = True
                    self._changed.notify_all()
