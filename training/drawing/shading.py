"""Noise, colours and light for drawn things."""

import cv2
import numpy as np
from numpy.random import Generator

from platewatch.deploy.arrays import Array, Bgr, Size


def noise(rng: Generator, size: Size, cells_x: float, cells_y: float | None = None) -> Array:
    """Smooth noise with a spread near 1 and about this many bumps across."""
    coarse = rng.standard_normal((int(cells_y or cells_x) + 2, int(cells_x) + 2), np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def radius_map(side_px: int, squareness: float = 2) -> Array:
    """0 at the centre and 1 on the outline of a circle or, with more `squareness`, a rounded square."""
    axis = np.abs(np.linspace(-1, 1, side_px, dtype=np.float32)) ** squareness
    return np.asarray((axis[:, None] + axis) ** (1 / squareness))


def soft_step(values: Array, width: float) -> Array:
    """0 below zero and 1 above, with a ramp that smooths the edge."""
    return np.asarray(np.clip(values / width + 0.5, 0, 1), np.float32)


def to_bytes(values: Array) -> Array:
    return np.asarray(np.clip(values, 0, 255), np.uint8)


def any_colour(rng: Generator, pale_share: float = 0.0) -> Array:
    if rng.random() < pale_share:
        return np.asarray(rng.uniform(175, 248) + rng.normal(0, 4, 3), np.float32)
    hsv = np.array([[[rng.uniform(0, 360), rng.uniform(0, 0.9), rng.uniform(25, 240)]]], np.float32)
    return np.asarray(cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0])


def lit(colour: Array, height_px: Array, gloss: float = 0.0, relief: float = 0.45) -> Bgr:
    """A surface of this colour and height, under a light from the upper left."""
    height_px = height_px.astype(np.float32)
    slope_x, slope_y = (cv2.Sobel(height_px, cv2.CV_32F, dx, 1 - dx, scale=1 / 8) for dx in (1, 0))
    facing = (0.4 * slope_x + 0.4 * slope_y + 0.825) / np.sqrt(1 + slope_x**2 + slope_y**2)
    light = 1 + relief * (facing / 0.825 - 1)
    glint = 255 * gloss * np.clip((facing - 0.95) / 0.05, 0, 1) ** 3
    return to_bytes(colour * light[..., None] + glint[..., None])


def puffed(alpha: Array) -> Array:
    """A height map that rounds a flat shape like a cushion."""
    inside = cv2.distanceTransform(np.pad((alpha > 127).astype(np.uint8), 1), cv2.DIST_L2, 5)[1:-1, 1:-1]
    return np.asarray(cv2.GaussianBlur(np.sqrt(inside * max(float(inside.max()), 1.0)), (0, 0), 1.2))
