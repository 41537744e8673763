"""Drawn tables, trays, plates, cutlery and napkins."""

import cv2
import numpy as np
from numpy.random import Generator

from platewatch.deploy.arrays import Array, Bgr, Size
from platewatch.training.drawing.shading import any_colour, lit, noise, puffed, radius_map, soft_step, to_bytes
from platewatch.training.drawing.sprite import Sprite


def wood(rng: Generator, size: Size) -> Bgr:
    colour = np.array([0.42, 0.66, 1.0]) ** rng.uniform(0.5, 1.4) * rng.uniform(70, 220)
    grain = 1 + 0.07 * noise(rng, size, 2, 25) + 0.05 * noise(rng, size, 8, 160)
    return to_bytes(colour * grain[..., None])


def plain_surface(rng: Generator, size: Size, pale_share: float = 0.4) -> Bgr:
    """Laminate, steel or speckled plastic."""
    speckle = rng.uniform(0, 0.36) ** 2 * noise(rng, size, size[0] / rng.uniform(1.2, 4))
    light = 1 + rng.uniform(0, 0.08) * noise(rng, size, 1) + speckle
    return to_bytes(any_colour(rng, pale_share) * light[..., None])


def tray(rng: Generator, label: int, side_px: int = 320) -> Sprite:
    radius = radius_map(side_px, rng.uniform(8, 24))
    height = side_px * 0.03 * soft_step(radius - rng.uniform(0.88, 0.94), 0.06)
    surface = plain_surface(rng, (side_px, side_px), 0.3).astype(np.float32)
    if rng.random() < 0.4:
        surface *= np.array([0.74, 0.9, 1.0]) * rng.uniform(140, 225) / surface.mean(axis=(0, 1))  # canteen beige
    size = (side_px, int(side_px * rng.uniform(0.66, 0.8)))
    alpha = to_bytes(255 * soft_step(0.99 - radius, 0.012))
    return Sprite(cv2.resize(lit(surface, height, rng.uniform(0, 0.3)), size), cv2.resize(alpha, size), label)


def plate(rng: Generator, label: int, side_px: int = 224, colour: Array | None = None) -> Sprite:
    """A plate or bowl. Given a colour it is round and plain; otherwise its shape and decoration vary."""
    varied = colour is None
    radius = radius_map(side_px, rng.uniform(3, 7) if varied and rng.random() < 0.15 else 2)
    size = (side_px, side_px)
    surface = np.broadcast_to(any_colour(rng, 0.7) if colour is None else colour, (*size, 3)).astype(np.float32)
    if varied and rng.random() < 0.25:
        band = np.abs(radius - rng.uniform(0.72, 0.97)) < rng.uniform(0.01, 0.08)
        pattern = noise(rng, size, rng.uniform(10, 40)) > rng.choice([-9, 0.3])
        surface[band & pattern] = any_colour(rng)
    well, wall = rng.uniform(0.55, 0.72), rng.uniform(0.12, 0.4)
    rise = soft_step(radius - well, wall)
    height = rng.uniform(0.02, 0.09) * rise**2 * (3 - 2 * rise) - 0.012 * soft_step(radius - 0.98, 0.04)
    surface *= (1 - rng.uniform(0, 0.1) * (1 - rise) + 0.02 * noise(rng, size, 2))[..., None]
    image = lit(surface, side_px * height, rng.uniform(0, 0.35), rng.uniform(0.25, 0.6))
    return Sprite(image, to_bytes(255 * soft_step(0.99 - radius, 2.5 / side_px)), label)


def cutlery(rng: Generator, label: int, kind: str = "fork") -> Sprite:
    """A fork, spoon or knife that points left."""
    alpha: Array = np.zeros((112, 640), np.uint8)
    grip = int(rng.uniform(12, 24))
    cv2.fillPoly(alpha, [np.array([[130, 48], [620, 56 - grip], [636, 56], [620, 56 + grip], [130, 64]])], 255)
    if kind == "knife":
        cv2.fillPoly(alpha, [np.array([[4, 42], [330, 42], [320, 88], [110, 92], [35, 72]])], 255)
    elif kind == "spoon":
        cv2.ellipse(alpha, (86, 56), (82, 52), 0, 0, 360, 255, cv2.FILLED)
    else:
        cv2.ellipse(alpha, (105, 56), (55, 40), 0, -90, 90, 255, cv2.FILLED)
        for y in (22, 45, 67, 90):
            cv2.line(alpha, (8, y), (108, y), 255, 11)
    alpha = cv2.resize(alpha, (256, 45), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.15:
        return Sprite(lit(any_colour(rng, 0.5), puffed(alpha), 0.2), alpha, label)
    mirror = rng.uniform(60, 170) + rng.uniform(20, 55) * noise(rng, (256, 45), 6, 5)
    return Sprite(lit(mirror[..., None] * rng.normal(1, 0.03, 3), puffed(alpha), 0.5, 0.7), alpha, label)


def napkin(rng: Generator, label: int, side_px: int = 128) -> Sprite:
    size, crumple = (side_px, side_px), rng.choice([0.03, 0.3, 1.0])
    creases = np.abs(noise(rng, size, 3)) * 9 + np.abs(noise(rng, size, 8)) * 4
    outline = radius_map(side_px, 30 if crumple < 1 else 3) + 0.09 * crumple * np.abs(noise(rng, size, 5))
    alpha = to_bytes(255 * soft_step(0.97 - outline, 0.02))
    image = lit(any_colour(rng, 0.75), crumple * creases + 0.1 * puffed(alpha), relief=0.3)
    folded = (side_px, int(side_px * rng.uniform(0.45, 1)))
    return Sprite(cv2.resize(image, folded), cv2.resize(alpha, folded), label)


def mat(rng: Generator, label: int) -> Sprite:
    size = (160, int(rng.uniform(100, 130)))
    light = 1 + 0.02 * noise(rng, size, 2) + 0.008 * noise(rng, size, 60)
    return Sprite(to_bytes(any_colour(rng, 0.85) * light[..., None]), np.full(size[::-1], 255, np.uint8), label)


def packet(rng: Generator, label: int, side_px: int = 96) -> Sprite:
    """Something printed: a sachet, a sealed pot, a card."""
    image = np.full((side_px, side_px, 3), any_colour(rng, 0.5), np.float32)
    image[noise(rng, (side_px, side_px), 2) > 0.5] = any_colour(rng)
    printed = to_bytes(image)
    for _ in range(rng.integers(1, 6)):
        text = "".join(rng.choice(list("abcdeghkmnoprstuAEMRS0258"), 7))
        origin = (int(rng.integers(0, 30)), int(rng.integers(15, side_px)))
        ink = any_colour(rng, 0.2).tolist()
        cv2.putText(printed, text, origin, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.3, 0.7), ink, 1, cv2.LINE_AA)
    alpha = to_bytes(255 * soft_step(0.98 - radius_map(side_px, int(rng.choice([2, 6, 30]))), 0.03))
    size = (side_px, int(side_px * rng.uniform(0.5, 1)))
    return Sprite(cv2.resize(lit(printed, 0.3 * puffed(alpha), 0.3), size), cv2.resize(alpha, size), label)
