"""A depth image that is aligned with a colour frame."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from platewatch.deploy.arrays import Array, Size, aspects_match, size_of
from platewatch.deploy.errors import UserError

METRES_BELOW = 20  # no camera measures so few millimetres, and no table is so many metres away
REACH_MM = (70, 1500)  # with nothing between these, the unit is another
SATURATED_MM = 65535
FIELD_OF_VIEW_DEG = (10, 150)
CENTRE_WITHIN = 0.2  # of the frame; farther from its middle, the intrinsics are those of another resolution
MAX_SIDE_PX = 4096


class Intrinsics(NamedTuple):
    """Of the colour frame, in its pixels."""

    fx: float
    fy: float
    cx: float
    cy: float


@dataclass(frozen=True, eq=False)
class Depth:
    mm: Array  # along the camera's axis, at the frame's size; 0 is unknown
    intrinsics: Intrinsics

    @classmethod
    def of(cls, depth: Array, intrinsics: Sequence[float] | None, frame_size: Size) -> "Depth":
        """`depth` is in millimetres, or in metres if it is of floats. It may be a scaled copy."""
        mm = _in_mm(np.asarray(depth))
        if not aspects_match(size_of(mm), frame_size, within=0.01):
            sizes = ["x".join(map(str, size)) for size in (size_of(mm), frame_size)]
            raise UserError(f"The depth is {sizes[0]} and the frame {sizes[1]}. Align the depth to the colour frame.")
        return cls(cv2.resize(mm, frame_size, interpolation=cv2.INTER_NEAREST_EXACT), _checked(intrinsics, frame_size))

    def rays(self, pixels: Array) -> Array:
        """For each [x, y], the point that it shows at a depth of 1."""
        fx, fy, cx, cy = self.intrinsics
        return np.concatenate([(pixels - (cx, cy)) / (fx, fy), np.ones_like(pixels[..., :1])], axis=-1)

    def scaled(self, size: Size) -> Array:
        """The mean of what is known in each cell; NaN where that is under half of it."""
        known = cv2.resize((self.mm > 0).astype(np.float32), size, interpolation=cv2.INTER_AREA)
        return np.asarray(
            cv2.resize(self.mm, size, interpolation=cv2.INTER_AREA) / np.where(known < 0.5, np.nan, known)
        )


def read_depth_png(source: Path | bytes, name: str) -> Array:
    try:
        with Image.open(source if isinstance(source, Path) else io.BytesIO(source), formats=["PNG"]) as image:
            if image.mode.startswith("I") and max(image.size) <= MAX_SIDE_PX:
                return np.asarray(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise UserError(f"{name} is not a whole PNG. Save the depth as a 16-bit PNG of millimetres.") from None
    raise UserError(f"{name} must be a grey 16-bit PNG of millimetres, with sides of {MAX_SIDE_PX} pixels at most.")


def _in_mm(depth: Array) -> Array:
    depth = depth[..., 0] if depth.shape[2:] == (1,) else depth
    if depth.ndim != 2 or not depth.size or depth.dtype.kind not in "uif" or depth.itemsize == 1:
        raise UserError(
            f"The depth is {depth.dtype} of shape {depth.shape}. Give height x width millimetres, in 16 bits."
        )
    mm = depth.astype(np.float32)
    mm[~((mm > 0) & (mm < SATURATED_MM))] = 0
    sample = mm[::8, ::8][mm[::8, ::8] > 0]
    if not sample.size:
        return mm
    unit_mm = 1000 if depth.dtype.kind == "f" and np.median(sample) < METRES_BELOW else 1
    near_mm, far_mm = unit_mm * np.quantile(sample, (0.1, 0.9))
    if far_mm < REACH_MM[0] or near_mm > REACH_MM[1]:
        raise UserError(
            f"By this depth, most of the view is {near_mm:.0f} to {far_mm:.0f} mm away. "
            "Give it in millimetres, or as floats in metres."
        )
    return np.asarray(mm * unit_mm)


def _checked(intrinsics: Sequence[float] | None, frame_size: Size) -> Intrinsics:
    try:
        given = Intrinsics(*map(float, intrinsics))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise UserError("Depth needs the colour camera's intrinsics, as four numbers: fx, fy, cx, cy.") from None
    angles_deg = np.degrees(2 * np.arctan2(np.divide(frame_size, 2), given[:2]))
    is_centred = np.abs(np.divide(given[2:], frame_size) - 0.5) < CENTRE_WITHIN
    if not (is_centred & (FIELD_OF_VIEW_DEG[0] < angles_deg) & (angles_deg < FIELD_OF_VIEW_DEG[1])).all():
        raise UserError(
            f"The intrinsics {tuple(given)} do not fit a frame of {frame_size[0]}x{frame_size[1]}. "
            "Give fx, fy, cx, cy in pixels of the colour frame."
        )
    return given
