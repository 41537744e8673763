"""Video files and folders of frames, on their own clock."""

import logging
import math
import time
from collections.abc import Generator, Iterator
from pathlib import Path

import cv2

from platewatch.deploy.cameras.depth_pairs import is_depth_image, paired_frames
from platewatch.deploy.cameras.frame import HEARTBEAT_S, Frame
from platewatch.deploy.errors import UserError
from platewatch.deploy.media.photos import PHOTO_SUFFIXES, list_photos, read_photo
from platewatch.deploy.passwords import HIDDEN, may_hold_password

MAX_DAMAGED_SHARE = 0.05  # of a folder's frames

log = logging.getLogger(__name__)


def open_recording(path: Path, fps: float) -> Generator[Frame, None, None]:
    if not path.exists():
        shown = HIDDEN if may_hold_password(str(path)) else path
        raise UserError(
            f"The source {shown} does not exist. Name a video, a folder of frames, a camera number, csi://0 or rtsp://..."
        )
    if path.suffix.lower() in PHOTO_SUFFIXES - {".gif"} and path.is_file():  # a GIF may be a film
        raise UserError(f"The source {path} is a single photo. Use `platewatch segment`, or name a folder of frames.")
    if not path.is_dir():
        return _video_frames(path, fps)
    photos = list_photos(path)
    has_depth = 0 < sum(map(is_depth_image, photos)) < len(photos)
    return paired_frames(photos, fps) if has_depth else _photo_frames(photos, fps)


def _photo_frames(photos: list[Path], fps: float) -> Generator[Frame, None, None]:
    """A recorder that was switched off leaves its last frame half written."""
    damaged = 0
    for index, photo in enumerate(photos):
        try:
            yield Frame(index, index / fps, read_photo(photo))
        except UserError as problem:
            damaged += 1
            if damaged > min(max(1, MAX_DAMAGED_SHARE * len(photos)), len(photos) - 1):
                raise
            log.warning("%s It is left out.", problem)


def _video_frames(path: Path, default_fps: float) -> Generator[Frame, None, None]:
    video = cv2.VideoCapture(str(path.resolve()))  # absolute, so that a colon in the name is not read as a protocol
    try:
        video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # a phone only notes its turn, which OpenCV 4.11 ignores by default
        fps = video.get(cv2.CAP_PROP_FPS)
        fps = fps if 0 < fps <= 1000 else default_fps
        stated_s = video.get(cv2.CAP_PROP_FRAME_COUNT) / fps
        index, time_s = 0, -1 / fps
        while (read := video.read())[0]:
            stamp_s = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
            time_s = stamp_s if stamp_s > time_s else time_s + 1 / fps
            yield Frame(index, time_s, read[1])
            index += 1
    finally:
        video.release()
    if not index:
        raise UserError(f"The source {path} is damaged or is not a video. Record it again, or convert it to MP4.")
    # Some containers only estimate their length, hence the margin.
    if math.isfinite(stated_s) and time_s + 1 / fps < 0.9 * stated_s - 1:
        raise UserError(
            f"The video {path} is damaged: it stops after {time_s:.1f} of its {stated_s:.1f} s. Copy it again."
        )


def at_real_speed(frames: Iterator[Frame]) -> Generator[Frame, None, None]:
    start_s = None
    for frame in frames:
        start_s = time.monotonic() - frame.time_s if start_s is None else start_s
        while (wait_s := start_s + frame.time_s - time.monotonic()) > HEARTBEAT_S:
            time.sleep(HEARTBEAT_S)
            yield Frame(frame.index - 1, min(time.monotonic() - start_s, frame.time_s))
        time.sleep(max(wait_s, 0))
        yield frame
