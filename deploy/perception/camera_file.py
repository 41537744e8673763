"""The camera calibration and its JSON file. See docs/portions.md."""

import json
from pathlib import Path
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, PositiveInt, ValidationError

from platewatch.deploy.arrays import Array, Size, aspects_match
from platewatch.deploy.errors import UserError, describe_invalid
from platewatch.deploy.files import replacing
from platewatch.deploy.media.spreadsheets import read_text
from platewatch.deploy.perception.landmarks import Landmark

FORMAT_VERSION = 1
SAME_ASPECT_WITHIN = 0.01
UNDISTORTED_UNTIL = (cv2.TERM_CRITERIA_COUNT, 30, 0.0)  # OpenCV's own 5 rounds are too few for a wide lens

Triple = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
Matrix = tuple[Triple, Triple, Triple]


class CameraCalibration(BaseModel):
    format_version: Literal[1] = 1
    image_size: tuple[PositiveInt, PositiveInt]
    camera_matrix: Matrix
    distortion: Annotated[list[FiniteFloat], Field(min_length=5, max_length=5)]  # OpenCV's k1, k2, p1, p2, k3
    table_from_image: Matrix  # from undistorted pixels to millimetres
    error_px: FiniteFloat
    landmarks: list[Landmark] = []

    def fits(self, frame_size: Size) -> bool:
        """A mode of another aspect crops the sensor, and there is no telling how."""
        return aspects_match(frame_size, self.image_size, SAME_ASPECT_WITHIN)

    def require_fit(self, frame_size: Size) -> None:
        if not self.fits(frame_size):
            sizes = ["x".join(map(str, size)) for size in (self.image_size, frame_size)]
            raise UserError(
                f"The calibration is for {sizes[0]}, and cannot be rescaled to {sizes[1]}, which has another aspect. "
                "Calibrate again at that size."
            )

    def to_mm(self, points_px: Array, frame_size: Size) -> Array:
        """For points of any shape x 2, where (0, 0) is the centre of the frame's first pixel."""
        points = (np.reshape(points_px, (-1, 1, 2)) + 0.5) * np.divide(self.image_size, frame_size) - 0.5
        straight = undistorted(points, np.array(self.camera_matrix), np.array(self.distortion))
        return cv2.perspectiveTransform(straight, np.array(self.table_from_image)).reshape(np.shape(points_px))

    def on_grid(self, grid_size: Size) -> tuple[Array, Array, Array]:
        """For each cell of a map of the whole frame: x and y in mm, and its area in cm²."""
        corners = self.to_mm(np.dstack(np.meshgrid(*(np.arange(side + 1) - 0.5 for side in grid_size))), grid_size)
        falling = corners[1:, 1:] - corners[:-1, :-1]
        rising = corners[:-1, 1:] - corners[1:, :-1]
        area_mm2 = np.abs(falling[..., 0] * rising[..., 1] - falling[..., 1] * rising[..., 0]) / 2
        centres = corners[:-1, :-1] + falling / 2
        return centres[..., 0], centres[..., 1], area_mm2 / 100

    def write(self, path: Path) -> None:
        with replacing(path) as partial:
            partial.write_text(self.model_dump_json() + "\n")


def undistorted(points_px: Array, camera_matrix: Array, distortion: Array) -> Array:
    points = np.reshape(points_px, (-1, 1, 2)).astype(float)
    return np.asarray(cv2.undistortImagePoints(points, camera_matrix, distortion, None, UNDISTORTED_UNTIL))


def read_calibration(path: Path) -> CameraCalibration:
    remedy = "Use a file written by `platewatch calibrate camera`."
    try:
        content = json.loads(read_text(path))
        if content["format_version"] > FORMAT_VERSION:
            raise UserError(f"The calibration {path} has format {content['format_version']}. Upgrade platewatch.")
        return CameraCalibration.model_validate(content)
    except ValidationError as error:
        raise UserError(f"The calibration {path} is damaged ({describe_invalid(error)}). {remedy}") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise UserError(f"{path} is not a camera calibration. {remedy}") from None
