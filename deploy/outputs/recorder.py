"""Saving what the camera sees, as a video or a folder of frames that `--source` can replay."""

import logging
import queue
import threading
from pathlib import Path

import cv2

from platewatch.deploy.arrays import Bgr, size_of
from platewatch.deploy.errors import UserError
from platewatch.deploy.outputs.outcome import Outcome

FPS = 10  # the rate at which a folder of frames is replayed
CODECS = {".mp4": "mp4v", ".avi": "MJPG", ".mkv": "mp4v"}
MAX_WAITING = 20
MAX_REPEATS = 5 * FPS  # of one frame, across a camera fault

log = logging.getLogger(__name__)


class Recorder:
    """Frames are repeated or left out to keep time. On a slow disk a live station drops them rather than wait."""

    def __init__(self, path: Path, first_image: Bgr, limit_s: float) -> None:
        if path.suffix and path.suffix.lower() not in CODECS:
            raise UserError(f"--record {path} must end in {', '.join(CODECS)}, or in nothing for a folder of frames.")
        if path.is_file() or (path.is_dir() and any(path.iterdir())):
            raise UserError(f"--record {path} exists, and would be overwritten. Name a new one.")
        self._path = path
        self._limit_s = limit_s
        self._size = size_of(first_image)
        (path.parent if path.suffix else path).mkdir(mode=0o700, parents=True, exist_ok=True)
        self._video = None
        if path.suffix:
            path.touch(mode=0o600)
            codec = cv2.VideoWriter.fourcc(*CODECS[path.suffix.lower()])
            self._video = cv2.VideoWriter(str(path.resolve()), cv2.CAP_FFMPEG, codec, FPS, self._size)
            if not self._video.isOpened():
                path.unlink()
                raise UserError(f"OpenCV cannot write {path}. Record to a folder instead.")
        self._start_s: float | None = None
        self._due = 0
        self._waiting: queue.Queue[tuple[Bgr, int] | None] = queue.Queue(MAX_WAITING)
        self._thread = threading.Thread(target=self._write, name="recorder", daemon=True)
        self._thread.start()
        log.warning("Recording: pictures from the camera are stored in %s, for up to %g s.", path.resolve(), limit_s)

    def add(self, outcome: Outcome) -> None:
        frame, reading = outcome.frame, outcome.reading
        if frame.image is None or self._due > self._limit_s * FPS:
            return
        self._start_s = frame.time_s if self._start_s is None else self._start_s
        due = int((frame.time_s - self._start_s) * FPS + 1.01)
        if due > self._due and not (reading.source == "live" and self._waiting.full()):
            self._waiting.put((frame.image, min(due - self._due, MAX_REPEATS)))
            self._due = due
            if due > self._limit_s * FPS:
                log.warning("The recording has reached %g s (record_s), and ends here.", self._limit_s)
                self._waiting.put(None)

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join()

    def _write(self) -> None:
        count, has_failed = 0, False
        while waiting := self._waiting.get():
            image = waiting[0] if size_of(waiting[0]) == self._size else cv2.resize(waiting[0], self._size)
            try:
                for _ in range(0 if has_failed else waiting[1]):
                    if self._video:
                        self._video.write(image)
                    else:
                        (self._path / f"frame-{count:06d}.jpg").write_bytes(cv2.imencode(".jpg", image)[1].tobytes())
                    count += 1
            except OSError as error:
                log.error("The recording cannot be written (%s). Readings go on.", error.strerror)
                has_failed = True
        if self._video:
            self._video.release()
