"""What the page shows of one station: its picture, and everything else as JSON."""

import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from platewatch.deploy.arrays import Bgr, Mask, size_of
from platewatch.deploy.dashboard.aiming import aiming_advice
from platewatch.deploy.dashboard.board import Board
from platewatch.deploy.meal.record import DOUBTS, State
from platewatch.deploy.outputs.messages import Reading
from platewatch.deploy.records.reading import latest_courses
from platewatch.deploy.records.sittings import Row, latest_rows
from platewatch.deploy.records.wording import COVERS, FLAGS, STATES, UNSEEN

PICTURE_PX, JPEG_QUALITY = 640, 70
RECENT_SITTINGS = 5
READ_AGAIN_EVERY_S = 30
CACHED_LISTS = 256  # one for each station that a device may have
TO_CHECK = DOUBTS | {"clock_unset", "journal_fault", "camera_moved"}
# Okabe and Ito's, which stay apart in every common kind of colour blindness. Each is also named in words.
COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#56b4e9", "#e69f00")


def _colours(reading: Reading) -> dict[str, str]:
    return {name: COLOURS[index % len(COLOURS)] for index, name in enumerate(reading.items or reading.foods)}


@lru_cache(CACHED_LISTS)
def _read_recent(folder: Path, station: str, *_read_again_when_changed: object) -> list[Row]:
    courses = latest_courses(folder, station, 4 * RECENT_SITTINGS)
    return latest_rows(course for course in courses if course["ended_at"])[:RECENT_SITTINGS]


def _recent(board: Board, reading: Reading | None) -> list[Row]:
    if board.state_folder is None:
        return []
    meal_ids = (board.meal_id, reading and reading.meal_id)
    return _read_recent(board.state_folder, board.name, meal_ids, int(time.monotonic() / READ_AGAIN_EVERY_S))


def _notes(board: Board, reading: Reading) -> list[str]:
    view = board.view
    # A hand over the plate would set the advice flickering.
    can_be_aimed = reading.reason != "covered" and reading.state is not State.CAMERA_FAULT
    notes = aiming_advice(view) if view and can_be_aimed else []
    notes += [f"{'Check' if flag in TO_CHECK else 'Note'}: {FLAGS.get(flag, flag)}." for flag in reading.flags]
    notes += board.broker_faults.values()
    return notes


def describe(board: Board) -> dict[str, Any]:
    reading = board.reading
    shown = {"name": board.name, "recent": _recent(board, reading)}
    if reading is None:
        return {**shown, "words": "Not running", "notes": [board.problem] if board.problem else []}
    cause = COVERS[reading.covered_by.value] if reading.covered_by else UNSEEN.get(reading.reason or "")
    why = f": {cause.replace('was', 'is')}" if cause else ""
    now = [(reading.captured_at.timestamp(), reading.remaining)] if reading.meal_id else []
    return {
        **shown,
        "reading": reading.model_dump(mode="json"),
        "words": STATES[reading.state.value] + why,
        "notes": _notes(board, reading),
        "colours": _colours(reading),
        "curve": [*board.curve, *now],
        "has_picture": board.image is not None,
    }


def picture(board: Board) -> bytes | None:
    """Each food tinted and outlined, and the region of interest as a frame."""
    image, view, viewer, reading, places = board.image, board.view, board.viewer, board.reading, board.food_places
    if image is None or viewer is None or reading is None:
        return None
    scale = PICTURE_PX / max(image.shape[:2])
    shown = cv2.resize(image, None, fx=scale, fy=scale)
    size = np.array(size_of(shown))
    if view and not viewer.placement.is_on_wrist:  # whose last look may be minutes old
        colours, masks = _colours(reading), places.by_name() if places else {}
        foods = [(masks[name], colour) for name, colour in colours.items() if name in masks]
        shown = _with_foods(shown, foods if places else [(view.food, COLOURS[0])])
    if (region := viewer.placement.region) != (0, 0, 1, 1):
        corners = (np.reshape(region, (2, 2)) * size).astype(int).tolist()
        cv2.rectangle(shown, corners[0], corners[1], (255, 255, 255), 2)
    return cv2.imencode(".jpg", shown, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def _with_foods(image: Bgr, foods: Sequence[tuple[Mask, str]]) -> Bgr:
    tinted, outlines = image.copy(), []
    half_size = [side_px // 2 for side_px in size_of(image)]
    for mask, colour in foods:
        if mask.any():
            smooth = cv2.resize(mask * np.uint8(255), half_size) > 127
            contours, _ = cv2.findContours(smooth.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
            outlines.append(([2 * contour for contour in contours], tuple(bytes.fromhex(colour[1:])[::-1])))
            cv2.fillPoly(tinted, *outlines[-1])
    shown = cv2.addWeighted(image, 0.6, tinted, 0.4, 0)
    for polygons, bgr in outlines:
        cv2.polylines(shown, polygons, True, bgr, 2)
    return shown
