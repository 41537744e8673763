"""What the page shows of one station: its picture, and everything else as JSON."""

import time
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

import cv2
import numpy as np

from platewatch.deploy.arrays import Bgr, Mask, size_of
from platewatch.deploy.dashboard.aiming import aiming_advice
from platewatch.deploy.dashboard.board import Board
from platewatch.deploy.dashboard.site import Site
from platewatch.deploy.errors import UserError
from platewatch.deploy.meal.record import DOUBTS, State
from platewatch.deploy.media.names import counting_key
from platewatch.deploy.outputs.messages import Reading
from platewatch.deploy.records.pages import in_detail, link_to_correct
from platewatch.deploy.records.rows import Row
from platewatch.deploy.records.wording import COVERS, FLAGS, STATES, UNSEEN

PICTURE_PX, JPEG_QUALITY = 640, 70
RECENT_SITTINGS, RECENT_DAYS = 5, 7
READ_AGAIN_EVERY_S = 5
UNSEEN_FOR_MS = 120_000  # longer than a hand or a napkin usually stays
DOUBT, FAULT = 1, 2
FAULTS = {"camera_fault": "No camera", "journal_fault": "Not stored", "name_clash": "Name clash"}
TO_CHECK = DOUBTS | {"clock_unset", "journal_fault", "camera_moved"}
# Okabe and Ito's, which stay apart in every common kind of colour blindness. Each is also named in words.
COLOURS = ("#d55e00", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#56b4e9", "#e69f00")


def _colours(reading: Reading) -> dict[str, str]:
    return {name: COLOURS[index % len(COLOURS)] for index, name in enumerate(reading.items or reading.foods)}


def _recent(board: Board, site: Site) -> list[Row]:
    """The latest first."""
    known = board.recent
    if not known or time.monotonic() - known[0] > READ_AGAIN_EVERY_S:
        try:
            rows = site.report(date.today(), RECENT_DAYS, [board.name]).rows
        except UserError:  # the station itself reports a journal that fails
            rows = []
        board.recent = known = time.monotonic(), [row for row in reversed(rows) if row["meal_ids"]]
    running = board.reading.meal_id if board.reading else None
    return [row for row in known[1] if running not in row["meal_ids"]][:RECENT_SITTINGS]


def _sitting(row: Row) -> dict[str, str | None]:
    words = f"{row['eaten_percent']}% eaten" + ", low" * bool(row["low_intake"])
    if row["status"] != "ok":
        words = "void" if row["status"] == "void" else f"check: {in_detail(row)}"
    words += " \u270e" * bool(row["corrections"]) + f" ({row['source']})" * (row["source"] != "live")
    when = datetime.fromisoformat(row["start"]).strftime("%a %H:%M")
    return {"when": when, "subject": row["subject"], "words": words, "link": link_to_correct(row)}


def _stopped_in_words(board: Board) -> str:
    since = datetime.fromtimestamp(board.heard_s).strftime(" since %a %d %b, %H:%M") if board.heard_s else ""
    return (STATES["camera_fault"] if board.has_no_camera else "Not running") + since


def tiles(site: Site) -> list[dict[str, Any]]:
    """Those that need attention first."""
    return sorted(
        (_tile(board, site) for board in site.boards), key=lambda tile: (-tile["attention"], counting_key(tile["name"]))
    )


def _diner(board: Board, reading: Reading, site: Site) -> str | None:
    """A hub has the seat plan that its devices may lack."""
    is_by_plan = site.remove is not None and board.curve and not reading.subject
    return site.seated_at(board.name, board.curve[0][0]) if is_by_plan else reading.subject


def _tile(board: Board, site: Site) -> dict[str, Any]:
    reading, faults = board.reading, board.faults
    if reading is None:
        words = "No camera" if board.has_no_camera else "Not running"
        return {"name": board.name, "state": "off", "attention": FAULT, "resident": "", "words": words}
    doubts = {
        "Name lapsed": reading.lapsed_subject,
        "Cannot see": reading.meal_id and reading.age_ms > UNSEEN_FOR_MS,
        f"Check, {reading.remaining or 0:.0%}" if reading.meal_id else "Check": TO_CHECK.intersection(reading.flags),
    }
    doubt = next((words for words, holds in doubts.items() if holds), None)
    calm = "Waiting" if reading.remaining is None else f"{reading.remaining:.0%} left"
    resident = (
        (_diner(board, reading, site) or "No name")
        if reading.meal_id
        else f"Next: {reading.next_subject}" * bool(reading.next_subject)
    )
    return {
        "name": board.name,
        "state": reading.state.value,
        "attention": FAULT if faults else DOUBT if doubt else 0,
        "resident": resident,
        "words": FAULTS.get(faults[0], "No broker") if faults else doubt or calm,
    }


def _notes(board: Board, reading: Reading) -> list[str]:
    view = board.view
    # A hand over the plate would set the advice flickering.
    can_be_aimed = reading.reason != "covered" and reading.state is not State.CAMERA_FAULT
    notes = aiming_advice(view) if view and can_be_aimed else []
    notes += [f"{'Check' if flag in TO_CHECK else 'Note'}: {FLAGS.get(flag, flag)}." for flag in reading.flags]
    notes += board.broker_faults.values()
    return notes


def describe(board: Board, site: Site) -> dict[str, Any]:
    reading, recent = board.reading, _recent(board, site)
    shown = {"name": board.name, "recent": list(map(_sitting, recent))}
    if reading is None:
        notes = [*filter(None, [board.problem]), *board.broker_faults.values()]
        return {**shown, "words": _stopped_in_words(board), "notes": notes, "can_be_removed": site.remove is not None}
    plan = site.seat_plan
    plan_fault = plan.fault_at(board.name, site.meal_times_at(board.name)) if plan else None
    cause = COVERS[reading.covered_by.value] if reading.covered_by else UNSEEN.get(reading.reason or "")
    why = f": {cause.replace('was', 'is')}" if cause else ""
    now = [(reading.captured_at.timestamp(), reading.remaining)] if reading.meal_id else []
    return {
        **shown,
        "reading": reading.model_dump(mode="json"),
        "words": STATES[reading.state.value] + why,
        "notes": [*_notes(board, reading), *filter(None, [plan_fault])],
        "diner": _diner(board, reading, site),
        "seated": site.seated_at(board.name, time.time()),
        "can_start": reading.has_leftovers and not reading.next_subject,
        "ended_meal_id": board.meal_id if reading.has_leftovers else None,
        "colours": _colours(reading),
        "curve": [] if reading.state is State.CAMERA_FAULT else [*board.curve, *now],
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
