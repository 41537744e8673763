"""The ChArUco board: printing it, and finding the lens and the table from views of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from platewatch.deploy.arrays import Array, Bgr, Size
from platewatch.deploy.errors import UserError
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.perception.camera_file import CameraCalibration, undistorted

SQUARES, SQUARE_MM, MARKER_SHARE = (8, 6), 30.0, 0.75
PAGE_MM, PX_PER_MM = (279, 210), 12  # fits both A4 and Letter
MIN_CORNERS, MIN_VIEWS, MAX_VIEWS = 12, 3, 30
MAX_ERROR_SHARE = 0.0015  # of the image's diagonal


def charuco(square_mm: float = SQUARE_MM) -> cv2.aruco.CharucoBoard:
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    return cv2.aruco.CharucoBoard(SQUARES, square_mm, MARKER_SHARE * square_mm, markers)


def write_board(path: Path) -> None:
    if path.suffix.lower() not in (".pdf", ".png"):
        raise UserError(f"--board {path} must end in .pdf or .png.")
    size = [round(count * SQUARE_MM * PX_PER_MM) for count in SQUARES]
    page = Image.new("L", (PAGE_MM[0] * PX_PER_MM, PAGE_MM[1] * PX_PER_MM), 255)
    left, top = (page.width - size[0]) // 2, (page.height - size[1]) // 2
    page.paste(Image.fromarray(charuco().generateImage(size)), (left, top))
    words = f"Print at 100%: a square is {SQUARE_MM:g} mm. x runs right and y down, from the top left corner."
    ImageDraw.Draw(page).text((left, top + size[1] + 5 * PX_PER_MM), words, font_size=3.5 * PX_PER_MM)
    with OutputFolder(path.parent, "board").writing(path) as partial:
        page.convert("1", dither=Image.Dither.NONE).save(partial, dpi=(25.4 * PX_PER_MM,) * 2)


@dataclass(frozen=True)
class BoardView:
    on_board_mm: Array  # n x 3
    in_image_px: Array  # n x 2


def find_board(photo: Bgr, square_mm: float) -> BoardView | None:
    board = charuco(square_mm)
    corners, ids, *_ = cv2.aruco.CharucoDetector(board).detectBoard(photo)
    if ids is None or len(ids) < MIN_CORNERS or board.checkCharucoCornersCollinear(ids):
        return None
    # Refined here, since OpenCV's versions differ by half a pixel in where they put these corners.
    reach_px = max(2, round(np.sqrt(cv2.contourArea(cv2.convexHull(corners)) / len(ids)) / 10))
    grey = cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY)
    until = (cv2.TERM_CRITERIA_COUNT, 20, 0.0)
    corners = cv2.cornerSubPix(grey, corners.reshape(-1, 1, 2), (reach_px, reach_px), (-1, -1), until)
    return BoardView(np.asarray(board.getChessboardCorners())[ids.ravel().astype(int)], corners.reshape(-1, 2))


def calibrate_from_board(views: Sequence[BoardView], size: Size) -> CameraCalibration:
    """In the first view the board lies on the table."""
    if len(views) < MIN_VIEWS:
        raise UserError(
            f"The board was found in {len(views)} views, and {MIN_VIEWS} are needed. Take six or more, sharp and "
            "well lit. Or use one photo of a plate, with --plate-mm."
        )
    # A few views can pin down no more than this: square pixels, and radial distortion.
    flags = cv2.CALIB_USE_INTRINSIC_GUESS | cv2.CALIB_FIX_ASPECT_RATIO | cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K3
    flags |= cv2.CALIB_FIX_PRINCIPAL_POINT | cv2.CALIB_FIX_K2 if len(views) < 2 * MIN_VIEWS else 0
    points = [view.on_board_mm for view in views], [view.in_image_px for view in views]
    error_px, matrix, distortion, *_ = cv2.calibrateCamera(*points, size, guessed_lens(size), np.zeros(5), flags=flags)
    if not error_px < MAX_ERROR_SHARE * np.hypot(*size):
        raise UserError(
            f"The views fit no one lens ({error_px:.1f} px off). Keep the board flat and still, and the zoom fixed."
        )
    table = cv2.findHomography(undistorted(views[0].in_image_px, matrix, distortion), views[0].on_board_mm[:, :2])[0]
    return CameraCalibration(
        image_size=size,
        camera_matrix=matrix.tolist(),
        distortion=distortion.ravel().tolist(),
        table_from_image=table.tolist(),
        error_px=round(error_px, 2),
    )


def guessed_lens(size: Size, field_of_view_deg: float = 70.0) -> Array:
    """The angle is across the long side. Webcams and phones have 60 to 80 degrees."""
    focal_px = max(size) / 2 / np.tan(np.radians(field_of_view_deg) / 2)
    return np.array([[focal_px, 0, (size[0] - 1) / 2], [0, focal_px, (size[1] - 1) / 2], [0, 0, 1]])
