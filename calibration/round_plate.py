"""The table's plane from one round plate of known size."""

import cv2
import numpy as np

from platewatch.calibration.board import guessed_lens
from platewatch.deploy.arrays import Array, Bgr, size_of
from platewatch.deploy.errors import UserError
from platewatch.deploy.perception.camera_file import CameraCalibration
from platewatch.deploy.perception.observation import Observation
from platewatch.deploy.perception.outlines import find_outlines

RAYS, SAMPLES, SEARCHED = 180, 81, (0.88, 1.12)  # of the model's outline
MAX_ERROR_SHARE = 0.012  # of the plate's radius


def find_rim(photo: Bgr, view: Observation) -> Array:
    """Points on the largest plate's edge. The model's outline is a few pixels coarse, so the photo decides."""
    plates = [outline for outline in find_outlines(view) if outline.is_plate]
    if not plates or plates[0].outside_share > 0.02:
        raise UserError(
            "No whole plate is in view. Put one round plate on a table of another colour, well inside the frame."
        )
    traced = max(cv2.findContours(plates[0].mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
    rim = (traced[:, 0] + 0.5) * np.divide(view.frame_size, view.labels.shape[::-1]) - 0.5
    centre, reaches = _ellipse(rim)
    steps = np.linspace(*SEARCHED, SAMPLES)
    along = (centre + reaches[:, None] * steps[:, None]).astype(np.float32)
    smooth = cv2.GaussianBlur(photo, (0, 0), max(0.7, float(np.abs(reaches).max()) / 300)).astype(np.float32)
    rays = cv2.remap(smooth, along[..., 0], along[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    # The outermost strong edge: a plate's rim and pattern make others within it.
    slopes = np.linalg.norm(np.gradient(rays, axis=1), axis=2)
    is_edge = (slopes >= 0.6 * slopes.max(axis=1, keepdims=True)) & (slopes >= cv2.dilate(slopes, np.ones((1, 7))))
    rim = along[np.arange(RAYS), SAMPLES - 1 - is_edge[:, ::-1].argmax(axis=1)]
    for _ in range(4):  # what is left out is cutlery, shadow or food over the edge
        misses = _misses(rim)
        rim = rim[misses <= np.quantile(misses, 0.9)]
    if np.sqrt(np.mean(_misses(rim) ** 2)) > MAX_ERROR_SHARE:
        raise UserError("The plate's edge is not clearly round. Use a round plate on a table of another colour.")
    return np.asarray(rim)


def _axes(points: Array) -> tuple[Array, Array]:
    """The centre of their ellipse, and the matrix that takes the unit circle to it."""
    centre, widths, turn_deg = cv2.fitEllipse(points.astype(np.float32))
    return np.array(centre), cv2.getRotationMatrix2D((0, 0), -turn_deg, 1)[:, :2] * np.divide(widths, 2)


def _ellipse(points: Array) -> tuple[Array, Array]:
    turns = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
    centre, axes = _axes(points)
    return centre, np.c_[np.cos(turns), np.sin(turns)] @ axes.T


def _misses(points: Array) -> Array:
    centre, axes = _axes(points)
    return np.asarray(np.abs(np.linalg.norm(np.linalg.solve(axes, (points - centre).T), axis=0) - 1))


def calibrate_from_plate(photo: Bgr, rim: Array, plate_mm: float, field_of_view_deg: float) -> CameraCalibration:
    """The origin is the plate's centre, with x to the image's right. The lens is taken to have no distortion."""
    size = size_of(photo)
    lens = guessed_lens(size, field_of_view_deg)
    centre, axes = _axes(rim)
    to_circle = np.linalg.inv(np.vstack([np.c_[axes, centre], [0, 0, 1]])) @ lens
    # The rays through the rim make a cone, and two planes cut that in a circle.
    (low, middle, high), directions = np.linalg.eigh(to_circle.T @ np.diag([1, 1, -1]) @ to_circle)
    along = np.sqrt((middle - low) / (high - low))
    across = np.sqrt((high - middle) / (high - low))
    normals = [along * directions[:, 0] + side * across * directions[:, 2] for side in (1, -1)]
    # An upright camera has the far side of the table at the top, and is not tilted sideways.
    normal = max((n * np.sign(n[2]) for n in normals), key=lambda n: n[1] - abs(n[0]))
    x_axis = np.array([1, 0, 0]) - normal[0] * normal
    to_plane = np.array([x_axis, np.cross(normal, x_axis), normal * np.linalg.norm(x_axis)]) @ np.linalg.inv(lens)
    on_plane, plane_axes = _axes(1000 * cv2.perspectiveTransform((centre + _ellipse(rim)[1])[None], to_plane)[0])
    mm_per_unit = plate_mm / 2 / np.sqrt(abs(np.linalg.det(plane_axes)))
    table = np.vstack([mm_per_unit * np.c_[1000 * np.eye(2), -on_plane], [0, 0, 1]]) @ to_plane
    error_px = np.sqrt(np.mean(_misses(rim) ** 2) * abs(np.linalg.det(axes)))
    return CameraCalibration(
        image_size=size,
        camera_matrix=lens.tolist(),
        distortion=[0] * 5,
        table_from_image=table.tolist(),
        error_px=round(error_px, 2),
    )
