"""`platewatch calibrate camera`: by either route to a calibration file, with a picture to check it by."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from platewatch.calibration.board import MAX_VIEWS, SQUARES, calibrate_from_board, find_board
from platewatch.calibration.frames import sample_frames
from platewatch.calibration.round_plate import calibrate_from_plate, find_rim
from platewatch.deploy.arrays import Array, Bgr, Mask, size_of
from platewatch.deploy.errors import UserError
from platewatch.deploy.media.photos import PHOTO_SUFFIXES, list_photos, read_photo, write_photo
from platewatch.deploy.media.pictures import fit_within
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.perception.camera_file import CameraCalibration
from platewatch.deploy.perception.landmarks import find_landmarks
from platewatch.deploy.perception.masks import dilate
from platewatch.deploy.perception.viewer import Viewer
from platewatch.deploy.progress import console, with_progress

GRID_MM, PICTURE_PX = 50, 1280
GRID_BGR, FOUND_BGR, LANDMARK_BGR = (233, 180, 86), (0, 94, 213), (66, 228, 240)


def photos_from(sources: Sequence[str], count: int) -> Iterator[tuple[str, Bgr]]:
    for source in sources:
        path = Path(source)
        if path.is_dir() or (path.suffix.lower() in PHOTO_SUFFIXES and "://" not in source):
            yield from ((str(photo), read_photo(photo)) for photo in (list_photos(path) if path.is_dir() else [path]))
        else:
            frames = sample_frames(source, count, "Move the board about" if count > 1 else "Looking")
            yield from ((f"frame {number}", frame) for number, frame in enumerate(frames))


def by_board(sources: Sequence[str], square_mm: float, out: Path) -> CameraCalibration:
    _folder_with_room(out)
    views, first = [], None
    for name, photo in with_progress(photos_from(sources, MAX_VIEWS), "Finding the board"):
        first = photo if first is None else first
        if photo.shape != first.shape:
            raise UserError(f"{name} has another size than the first view. Take all of them in one camera mode.")
        if view := find_board(photo, square_mm):
            views.append(view)
        elif views:
            console.print(f"Left out, since the board is not clear in it: {name}", style="yellow")
        else:
            raise UserError(
                f"The board is not clear in {name}. In the first view it must lie flat where the plate goes."
            )
    assert first is not None
    calibration = calibrate_from_board(views[:: -(-len(views) // (2 * MAX_VIEWS))], size_of(first))
    x_mm, y_mm, _ = calibration.on_grid((160, 120))
    across, down = (
        np.abs(mm / square_mm - count / 2) - count / 2 for mm, count in zip((x_mm, y_mm), SQUARES, strict=True)
    )
    on_sheet = (across < 1.3) & (down < 1)  # in squares beyond the board, for the page's margins
    return _finished(calibration, first, on_sheet, views[0].in_image_px, out)


def by_plate(
    sources: Sequence[str], viewer: Viewer, plate_mm: float, field_of_view_deg: float, out: Path
) -> CameraCalibration:
    if len(sources) > 1:
        raise UserError("--plate-mm takes one photo, or a camera.")
    _folder_with_room(out)
    photo = next(photos_from(sources, 1))[1]
    view = viewer.view(photo)
    rim = find_rim(photo, view)
    movable = dilate(view.tableware | view.utensil | view.occluder, 3)
    return _finished(calibrate_from_plate(photo, rim, plate_mm, field_of_view_deg), photo, movable, rim, out)


def _picture_path(out: Path) -> Path:
    return out.with_name(f"{out.stem}.check.jpg")


def _folder_with_room(out: Path) -> OutputFolder:
    folder = OutputFolder(out.parent, "calibrate camera")
    folder.require_room([out, _picture_path(out)])
    return folder


def _finished(
    calibration: CameraCalibration, photo: Bgr, movable: Mask, found_px: Array, out: Path
) -> CameraCalibration:
    folder, picture = _folder_with_room(out), _picture_path(out)
    calibration.landmarks = find_landmarks(photo, movable)
    with folder.writing(out) as partial:
        calibration.write(partial)
    with folder.writing(picture) as partial:
        write_photo(partial, _picture(calibration, photo, found_px))
    console.print(
        f"Wrote {out}: {calibration.error_px} px off. "
        f"In {picture} the grid should lie flat on the table, with squares of {GRID_MM} mm."
    )
    if not calibration.landmarks:
        console.print(
            "Nothing fixed is in view, so a move of the camera would go unnoticed. "
            "Stick some tape on the table, and calibrate again.",
            style="yellow",
        )
    return calibration


def _picture(calibration: CameraCalibration, photo: Bgr, found_px: Array) -> Bgr:
    picture = fit_within(photo, PICTURE_PX).copy()
    size = size_of(picture)
    x_mm, y_mm, area_cm2 = calibration.on_grid(size)
    squares = (np.floor(x_mm / GRID_MM) + 1000 * np.floor(y_mm / GRID_MM)).astype(np.float32)
    is_near = area_cm2 < 8 * area_cm2[size[1] // 2, size[0] // 2]  # towards the horizon the lines would merge
    picture[(cv2.dilate(squares, np.ones((3, 3))) != squares) & is_near] = GRID_BGR
    for x, y in np.rint(found_px * size[0] / photo.shape[1]).astype(int).tolist():
        cv2.circle(picture, (x, y), 3, FOUND_BGR, cv2.FILLED, cv2.LINE_AA)
    for landmark in calibration.landmarks:
        x, y = np.rint(np.multiply(landmark.shares, size)).astype(int).tolist()
        cv2.drawMarker(picture, (x, y), LANDMARK_BGR, cv2.MARKER_SQUARE, 12, 2)
    return picture
