"""What names, a calibration and depth add to pieces."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Mask, size_of
from platewatch.deploy.media.depth import Depth
from platewatch.deploy.perception.camera_file import CameraCalibration
from platewatch.deploy.perception.items import Kind
from platewatch.deploy.perception.masks import area, dilate
from platewatch.deploy.perception.observation import Observation
from platewatch.deploy.perception.piece import Piece, Pixel, action_for

NAMED_WITHIN_CELLS = 2  # a close-up finds food that the whole view has missed
DEPTH_WINDOWS_PX = (1, 3, 6)  # the radius is widened across a hole


def add_names(pieces: Sequence[Piece], foods: Mapping[Kind, Mask], view: Observation) -> None:
    """Each piece is the named food that most of it lies in."""
    named = {kind: mask for kind, mask in foods.items() if kind.item}
    for piece in pieces if named else ():
        outline = np.rint(_in_cells(piece.outline_px, view)).astype(np.int32)
        cells = cv2.fillPoly(np.zeros_like(view.labels), [outline], (1,)).view(bool)
        near = dilate(cells, NAMED_WITHIN_CELLS)
        overlaps = {kind: (area(mask & cells), area(mask & near)) for kind, mask in named.items()}
        kind = max(overlaps, key=overlaps.__getitem__)
        if kind.item and any(overlaps[kind]):
            piece.name, piece.group = kind.item.name, kind.group
            piece.action = action_for(piece.kind == "heap", kind.item.action)


def add_depth(pieces: Sequence[Piece], depth: Depth, view: Observation) -> None:
    for piece in pieces:
        piece.target_xyz_mm = _point_at(piece.target_px, piece, depth)
        column, row = np.rint(_in_cells([piece.target_px], view)[0]).astype(int)
        if view.relief and np.isfinite(height_mm := view.relief.heights_mm[row, column]):
            piece.height_mm = round(max(0.0, float(height_mm)), 1)


def add_millimetres(piece: Piece, calibration: CameraCalibration, view: Observation) -> None:
    x, y = piece.target_px
    pixels = np.array([(x, y), (x + 1, y), (x, y + 1), *piece.scoops_px, *piece.outline_px], float)
    on_table = calibration.to_mm(pixels, view.frame_size)
    places = [(x_mm, y_mm) for x_mm, y_mm in on_table.round(1).tolist()]
    piece.target_mm, piece.scoops_mm = places[0], places[3 : 3 + len(piece.scoops_px)]
    piece.outline_mm = places[3 + len(piece.scoops_px) :]
    piece.area_cm2 = round(float(abs(np.linalg.det(on_table[1:3] - on_table[0]))) * piece.area_px / 100, 1)


def _point_at(pixel: Pixel, piece: Piece, depth: Depth) -> tuple[float, float, float] | None:
    """Depth is taken from the piece alone: the dish beside it would drive a fork too deep."""
    outline = np.array(piece.outline_px, np.int32)
    for radius_px in DEPTH_WINDOWS_PX:
        left, top = (max(0, each - radius_px) for each in pixel)
        window = depth.mm[top : pixel[1] + radius_px + 1, left : pixel[0] + radius_px + 1]
        on_piece = cv2.fillPoly(np.zeros(window.shape, np.uint8), [outline], (1,), offset=(-left, -top)).view(bool)
        if (known := window[on_piece & (window > 0)]).size:
            x, y, z = (depth.rays(np.array(pixel, float)) * np.median(known)).round(1).tolist()
            return x, y, z
    return None


def _in_cells(pixels: Sequence[Pixel], view: Observation) -> Array:
    return np.asarray((np.array(pixels) + 0.5) * np.divide(size_of(view.labels), view.frame_size) - 0.5)
