"""Rendered colour and depth of solids whose volumes are known, on a dish on a table."""

from dataclasses import dataclass

import cv2
import numpy as np

from tests.support.colour_model import COLOURS_BGR

SIZE, INTRINSICS = (640, 480), (600.0, 600.0, 319.5, 239.5)
DISH_RADIUS_MM, FLOOR_MM = 110, 8


def plate(radius_mm):
    return FLOOR_MM + np.maximum(radius_mm - 85, 0) * 0.5


def bowl(radius_mm):
    return FLOOR_MM + 50 * (radius_mm / DISH_RADIUS_MM) ** 2


@dataclass(frozen=True)
class Solid:
    """A cylinder, or a dome in the shape of a paraboloid."""

    x_mm: float
    y_mm: float
    radius_mm: float
    height_mm: float
    is_dome: bool = False

    @property
    def volume_ml(self):
        return np.pi * self.radius_mm**2 * self.height_mm / (2000 if self.is_dome else 1000)

    def thickness_mm(self, x, y):
        outwards = np.hypot(x - self.x_mm, y - self.y_mm) / self.radius_mm
        return self.height_mm * (outwards < 1) * (1 - outwards**2 * self.is_dome)


def rendered(solids=(), dish=plate, level_mm=0, tilt_deg=0, distance_mm=400):
    """The frame and its depth in millimetres. `level_mm` is that of a liquid, above the table."""
    fx, fy, cx, cy = INTRINSICS
    rows, columns = np.indices(SIZE[::-1], np.float32)
    sine, cosine = np.sin(np.radians(tilt_deg)).item(), np.cos(np.radians(tilt_deg)).item()
    across, down = (columns - cx) / fx, (rows - cy) / fy

    def hit(z):
        x, y = z * across, (z - distance_mm) * -sine + z * down * cosine
        radius = np.hypot(x, y)
        floor = dish(radius) * (radius < DISH_RADIUS_MM)
        food = sum((each.thickness_mm(x, y) for each in solids), np.maximum(level_mm - dish(radius), 0))
        return (distance_mm - z) * cosine - z * down * sine <= floor + food, floor, food

    far = distance_mm * cosine / (cosine + down * sine) + 1
    near = far - 140
    for _ in range(9):
        middle = (near + far) / 2
        is_within = hit(middle)[0]
        near, far = np.where(is_within, near, middle), np.where(is_within, middle, far)
    _, floor, food = hit(far)
    colours = np.array(list(COLOURS_BGR.values()), np.uint8)
    return colours[np.where(food > 0, 2, floor > 0)], np.rint(far).astype(np.uint16)


def write_pairs(folder, pairs):
    folder.mkdir()
    (folder / "intrinsics.json").write_text('{{"fx": {}, "fy": {}, "cx": {}, "cy": {}}}'.format(*INTRINSICS))
    for index, (frame, depth) in enumerate(pairs):
        cv2.imwrite(str(folder / f"{index}_rgb.png"), frame)
        cv2.imwrite(str(folder / f"{index}_depth.png"), depth)
    return folder
