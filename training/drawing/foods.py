"""Drawn food and sauce."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from platewatch.deploy.arrays import Array
from platewatch.training.drawing.shading import lit, noise, puffed, radius_map, soft_step, to_bytes
from platewatch.training.drawing.sprite import Canvas, Sprite

HEAP_PX = 192


@dataclass(frozen=True)
class Food:
    group: str
    colour_bgr: tuple[int, int, int]
    piece_length: float  # as a share of the heap's width
    piece_aspect: float
    roughness: float
    gloss: float


FOODS = {
    "rice": Food("rice", (214, 230, 238), 0.075, 0.38, 0.0, 0.1),
    "peas": Food("vegetables", (45, 150, 90), 0.1, 0.95, 0.0, 0.35),
    "broccoli": Food("vegetables", (32, 112, 58), 0.32, 0.85, 1.0, 0.05),
    "carrots": Food("vegetables", (25, 115, 235), 0.22, 0.9, 0.1, 0.15),
    "meat": Food("protein", (48, 80, 138), 0.38, 0.7, 0.6, 0.25),
    "brown beans": Food("legumes", (72, 104, 152), 0.13, 0.6, 0.03, 0.45),
    "baked beans": Food("legumes", (55, 115, 205), 0.11, 0.62, 0.03, 0.5),
    "kidney beans": Food("legumes", (38, 36, 100), 0.14, 0.55, 0.03, 0.5),
    "white beans": Food("legumes", (150, 190, 215), 0.13, 0.58, 0.03, 0.35),
    "lentils": Food("legumes", (48, 84, 118), 0.055, 0.9, 0.0, 0.3),
}
SAUCES_BGR = np.array([(30, 60, 185), (35, 105, 205), (40, 75, 120), (35, 105, 85), (95, 180, 210), (25, 40, 65)])


def piece(rng: Generator, food: Food, colour: Array, label: int) -> Sprite:
    side_px = max(12, int(food.piece_length * HEAP_PX * 1.3))
    size = (side_px, side_px)
    outline = radius_map(side_px, 2.3) + (0.02 + 0.1 * food.roughness) * noise(rng, size, 3)
    alpha = to_bytes(255 * soft_step(0.88 - outline, 3 / side_px))
    fine = food.roughness * noise(rng, size, side_px / 3)
    mottle = 1 + 0.1 * fine + (0.03 + 0.14 * food.roughness) * noise(rng, size, 4)
    surface = colour * rng.normal(1, 0.06) * rng.normal(1, 0.02, 3) * mottle[..., None]
    image = lit(surface, 0.7 * puffed(alpha) + 0.8 * fine, food.gloss)
    narrow = (side_px, max(3, int(side_px * food.piece_aspect)))
    return Sprite(cv2.resize(image, narrow, interpolation=cv2.INTER_AREA), cv2.resize(alpha, narrow), label)


def heap(rng: Generator, food: Food, label: int) -> Sprite:
    colour = np.array(food.colour_bgr) * rng.normal(1, 0.04, 3)
    pieces = [piece(rng, food, colour, 1) for _ in range(10)]
    canvas = Canvas.of(np.full((HEAP_PX, HEAP_PX, 3), to_bytes(0.62 * colour)), 0)
    count = int(1.5 / (food.piece_length**2 * food.piece_aspect))
    for _ in range(count):
        reach = (0.47 - food.piece_length / 2) * HEAP_PX * np.sqrt(rng.random())
        turn = rng.uniform(0, 2 * np.pi)
        centre = (HEAP_PX / 2 + reach * np.cos(turn), HEAP_PX / 2 + reach * np.sin(turn))
        length_px = food.piece_length * HEAP_PX * rng.uniform(0.9, 1.2)
        canvas.paste(pieces[rng.integers(len(pieces))], centre, length_px, rng.uniform(0, 360), 0.22)
    alpha = cv2.morphologyEx(canvas.labels * np.uint8(255), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    return Sprite(canvas.image, cv2.blur(alpha, (2, 2)), label)


def smear(rng: Generator, label: int, side_px: int = 128) -> Sprite:
    """A film of sauce with scrape marks and specks: what is left where food has been."""
    size = (side_px, side_px)
    colour = SAUCES_BGR[rng.integers(len(SAUCES_BGR))] * rng.normal(1, 0.12, 3)
    area = soft_step(rng.uniform(0.5, 0.8) - radius_map(side_px) + 0.15 * noise(rng, size, 4), 0.35)
    scrapes = noise(rng, size, rng.uniform(3, 12), rng.uniform(12, 45))
    rows, columns = np.indices(size, np.float32)
    scrapes = cv2.remap(scrapes, columns, rows + 14 * noise(rng, size, 2), cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
    film = rng.uniform(0.05, 0.8) * soft_step(scrapes + noise(rng, size, 6) - rng.uniform(-1, 1), 2)
    specks = soft_step(noise(rng, size, rng.uniform(35, 90)) + 0.5 * noise(rng, size, 6) - rng.uniform(0.5, 2.3), 0.4)
    image = to_bytes(colour * (1 + 0.15 * noise(rng, size, 30) - 0.25 * specks)[..., None])
    return Sprite(image, to_bytes(255 * area * np.maximum(film, 0.9 * specks)), label)
