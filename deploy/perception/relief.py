"""How high food stands above its dish, from a depth image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from platewatch.deploy.arrays import Array, Mask, size_of
from platewatch.deploy.media.depth import Depth
from platewatch.deploy.perception.masks import area, dilate, erode, share_of, without_specks
from platewatch.deploy.perception.observation import Observation, Relief
from platewatch.deploy.perception.outlines import Outline
from platewatch.deploy.perception.surfaces import plane_through, spline_through

MIN_POINTS, SPECK_CELLS = 24, 4
EDGE_CELLS = 2  # a stereo camera blurs a step over so many
TABLE_CELLS = 12  # around a dish
FOOT_MM = 4.0  # no dish's floor is nearer to the table
COVER_FROM_MM = 130.0  # above the table; no helping stands so high
MIN_KNOWN = 0.5  # of the food; the rest is taken to be as thick
LEAST_THICKNESS_CM = 0.05  # food that the camera cannot tell from the dish still counts


@dataclass(frozen=True, eq=False)
class Table:
    """Under one dish."""

    plane: Array
    places_mm: Array  # of every cell's point: where on it, and how high above it
    heights_mm: Array
    is_seen: bool  # or else the plane is the dish's own


class Survey:
    """The points of a view's cells, in the camera's frame."""

    def __init__(self, view: Observation, depth: Depth) -> None:
        self._view, size = view, size_of(view.labels)
        cell_px = np.divide(view.frame_size, size)
        self._step = cell_px / depth.intrinsics[:2]
        self._rays = depth.rays((np.moveaxis(np.indices(size[::-1])[::-1], 0, -1) + 0.5) * cell_px - 0.5)
        self._z_mm = depth.scaled(size)
        self._points_mm, self._known = self._rays * self._z_mm[..., None], np.isfinite(self._z_mm)
        self._food = without_specks(view.food, SPECK_CELLS)
        self._clear = self._known & ~dilate(view.utensil | view.occluder, 1) & ~dilate(self._food, EDGE_CELLS)

    def relief(self, outlines: Sequence[Outline]) -> Relief:
        view = self._view
        heights_mm, thickness_cm, cell_cm2 = np.full((3, *view.labels.shape), np.nan, np.float32)
        covers, all_food = np.zeros((2, *view.labels.shape), bool)
        for outline in outlines:
            food, table = self._food & dilate(outline.mask, 1) & ~all_food, self._table_under(outline)
            if table:
                covers |= (table.heights_mm > COVER_FROM_MM) & dilate(outline.mask, EDGE_CELLS)
            if table and (food & self._known & ~covers).any():
                bare = erode(outline.mask, EDGE_CELLS) & view.plate & self._clear & ~dilate(covers, EDGE_CELLS)
                fringed = dilate(food & ~covers, 1) & self._known & ~covers
                heights_mm[fringed] = _heights_mm(fringed, bare, table, outline.is_plate)
                footprints_mm2, measured = self._footprints_mm2(table.plane), food & fringed
                cell_cm2[measured] = cm2 = np.median(footprints_mm2[fringed]) / 100
                volumes_ml = heights_mm * footprints_mm2 / 1000
                thickness = np.maximum(volumes_ml[measured] / max(cm2, 1e-6), LEAST_THICKNESS_CM)
                # What a blurred edge has spread beyond the food's outline is the food's too.
                spread_cm = max(0.0, volumes_ml[fringed & ~food].sum()) / max(cm2, 1e-6)
                thickness_cm[measured] = thickness * (1 + spread_cm / thickness.sum())
            elif not outline.is_plate and view.roles.knows_plates:
                continue  # whatever it is, it is out of the camera's reach
            all_food |= food
        in_view, measured = all_food & ~covers, np.isfinite(thickness_cm)
        if not self._known.any() or (in_view.any() and share_of(measured, in_view) < MIN_KNOWN):
            return Relief(heights_mm, covers)
        for plane in (thickness_cm, cell_cm2):
            plane[~measured] = plane[measured].mean() if measured.any() else LEAST_THICKNESS_CM
        return Relief(heights_mm, covers, thickness_cm, float((thickness_cm * cell_cm2)[in_view].sum()))

    def _table_under(self, outline: Outline) -> Table | None:
        around = dilate(outline.mask, TABLE_CELLS) & ~dilate(outline.mask, EDGE_CELLS) & self._clear
        table = around & ~self._view.tableware if outline.is_plate else around
        dish = outline.mask & self._known
        if area(table) >= max(MIN_POINTS, area(around) / 2) and dish.any():
            found = self._table_through(table, is_seen=True)
            # Around a dish at the table's edge, or in a hand, there is only the floor.
            if np.quantile(found.heights_mm[dish], 0.1) < COVER_FROM_MM / 2:
                return found
        return (
            self._table_through(dish & self._clear, is_seen=False) if area(dish & self._clear) >= MIN_POINTS else None
        )

    def _table_through(self, cells: Mask, is_seen: bool) -> Table:
        plane = plane_through(self._points_mm[cells])
        along = np.linalg.svd(plane[None])[2][1:]
        return Table(plane, self._points_mm @ along.T, (1 - self._points_mm @ plane) / np.linalg.norm(plane), is_seen)

    def _footprints_mm2(self, plane: Array) -> Array:
        """The table that lies under each cell's piece of surface. A side that is seen stands over none."""
        z, (x, y, _), normal = self._z_mm, np.moveaxis(self._rays, -1, 0), plane / np.linalg.norm(plane)
        across, down = _slopes(z, 1) / self._step[0], _slopes(z, 0) / self._step[1]
        facing = across * (normal[2] * x - normal[0]) + down * (normal[2] * y - normal[1]) + z * normal[2]
        return np.asarray(np.maximum(facing, 0) * z * self._step.prod())


def _heights_mm(cells: Mask, bare: Mask, table: Table, is_plate: bool) -> Array:
    """Above the dish, which is continued under the food. One that is filled to its rim reaches down to the table."""
    floor_mm = np.zeros(area(cells))
    if is_plate and area(bare) >= MIN_POINTS:
        floor_mm = spline_through(table.places_mm[bare], table.heights_mm[bare], table.places_mm[cells])
    return np.asarray(table.heights_mm[cells] - (floor_mm.clip(FOOT_MM) if is_plate and table.is_seen else floor_mm))


def _slopes(values: Array, axis: int) -> Array:
    """The lesser of the steps to either neighbour, so that the edge of a piece is no slope."""
    before = np.nan_to_num(np.diff(values, axis=axis, prepend=np.nan))
    after = np.roll(before, -1, axis)
    return np.where(before * after > 0, np.where(np.abs(before) < np.abs(after), before, after), 0)
