"""Drawn hands, forearms and sleeves."""

import cv2
import numpy as np
from numpy.random import Generator

from platewatch.deploy.arrays import Array
from platewatch.training.drawing.shading import any_colour, lit, noise, puffed
from platewatch.training.drawing.sprite import Sprite

SKIN_BGR_DARK_TO_LIGHT = np.array([(34, 42, 62), (50, 72, 110), (86, 120, 168), (130, 162, 210), (178, 196, 236)])


def skin_colour(rng: Generator) -> Array:
    tone = rng.uniform(0, len(SKIN_BGR_DARK_TO_LIGHT) - 1)
    steps = np.arange(len(SKIN_BGR_DARK_TO_LIGHT))
    return np.array([np.interp(tone, steps, channel) for channel in SKIN_BGR_DARK_TO_LIGHT.T]) * rng.normal(1, 0.03, 3)


def arm(rng: Generator, label: int, skin: Array | None = None) -> Sprite:
    """A hand at the left end of a forearm, which may wear a sleeve. The hand is a third of the length."""
    size = (384, 144)
    alpha, height = np.zeros(size[::-1], np.uint8), np.zeros(size[::-1], np.float32)
    spread, reach = rng.uniform(0, 9), rng.uniform(0.35, 1)
    limbs = [((130, 72), (400, 72), 54), ((92, 72), (112, 72), 66), ((116, 52), (72, 26 - int(spread)), 19)]
    for finger, length in enumerate((58, 66, 62, 48)):
        y = 49 + 15 * finger
        limbs.append(((84, y), (int(76 - length * reach), int(y + (finger - 1.5) * spread)), 15))
    for start, end, thickness in limbs:
        limb = cv2.line(np.zeros_like(alpha), start, end, 255, thickness, cv2.LINE_AA)
        alpha, height = np.maximum(alpha, limb), np.maximum(height, puffed(limb))
    surface = (skin_colour(rng) if skin is None else skin) * (1 + 0.025 * noise(rng, size, 14, 6))[..., None]
    height = 0.6 * cv2.GaussianBlur(height, (0, 0), 2)
    if rng.random() < 0.6:
        sleeve = cv2.rectangle(np.zeros_like(alpha), (int(rng.uniform(135, 220)), 32), (size[0], 112), 255, -1)
        cloth = (
            any_colour(rng, 0.25)
            * (1 + rng.uniform(0, 0.12) * noise(rng, size, 90, int(rng.choice([2, 40]))))[..., None]
        )
        surface = np.where(sleeve[..., None] > 0, cloth, surface)
        height = np.where(sleeve > 0, 0.6 * puffed(sleeve) + 3 * noise(rng, size, 16, 3), height)
        alpha = np.maximum(alpha, sleeve)
    return Sprite(lit(surface, height, 0.04), alpha, label)
