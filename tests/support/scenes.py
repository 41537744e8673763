"""Rendered scenes with exact masks."""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from platewatch.deploy.arrays import size_of
from platewatch.deploy.perception.observation import Observation, Roles
from platewatch.training.datasets.class_list import STARTER_CLASSES
from platewatch.training.datasets.class_list import STARTER_LABELS as LABELS
from platewatch.training.drawing import arms, foods, tableware
from platewatch.training.drawing.sprite import Canvas, Sprite

SIZE = (512, 384)
CENTRE = (256, 192)
ROLES = Roles(STARTER_CLASSES)
WHITE = (226, 228, 230)


@dataclass(frozen=True)
class Plate:
    """`left` is the share of each heap's width that is still there."""

    left: float | tuple = 1.0
    centre: tuple = CENTRE
    width_px: float = 230
    foods: tuple = ("rice", "meat", "broccoli")
    turn_deg: float = 0
    colour: tuple = WHITE
    heap: float = 0.36


@cache
def _heap(name):
    food = foods.FOODS[name]
    return foods.heap(np.random.default_rng(1), food, LABELS[food.group])


@cache
def _plate(colour):
    return tableware.plate(np.random.default_rng(2), LABELS["plate"], 256, np.array(colour))


@cache
def _table():
    return Canvas.of(tableware.wood(np.random.default_rng(0), SIZE), LABELS["background"])


def scene(*plates):
    canvas = _table().copy()
    for plate in plates:
        canvas.paste(_plate(plate.colour), plate.centre, plate.width_px, shadow=0.3)
        for index, name in enumerate(plate.foods):
            left = plate.left[index] if isinstance(plate.left, tuple) else plate.left
            turn = np.radians(120 * index - plate.turn_deg)
            centre = plate.centre + (len(plate.foods) > 1) * 0.21 * plate.width_px * np.array(
                [np.cos(turn), np.sin(turn)]
            )
            part = _heap(name).trimmed(np.linspace(0, 1, foods.HEAP_PX, endpoint=False)[None] < left)
            canvas.paste(part, centre, plate.heap * plate.width_px, plate.turn_deg, shadow=0.2)
    return canvas


def served(left=1.0, **changes):
    return scene(Plate(left, **changes))


def food_px(canvas):
    return int(ROLES.mask(canvas.labels, STARTER_CLASSES[LABELS["rice"]].role).sum())


def true_remaining(left):
    return food_px(served(left)) / food_px(served())


def laid_on(canvas, sprite, centre, length_px, angle_deg=0):
    canvas = canvas.copy()
    canvas.paste(sprite, centre, length_px, angle_deg, shadow=0.15)
    return canvas


def with_arm(canvas, seen_as="hand", centre=(430, 200)):
    return laid_on(canvas, arms.arm(np.random.default_rng(3), LABELS[seen_as]), centre, 420)


def with_napkin(canvas, seen_as="background", colour=(190, 120, 60), centre=(275, 192), length_px=120):
    cloth = Sprite(np.full((100, 128, 3), colour, np.uint8), np.full((100, 128), 255, np.uint8), LABELS[seen_as])
    return laid_on(canvas, cloth, centre, length_px, 20)


def with_lid(canvas, seen_as="plate", colour=(120, 120, 125), width_px=232, centre=CENTRE):
    return laid_on(canvas, replace(_plate(colour), label=LABELS[seen_as]), centre, width_px)


def with_cutlery(canvas, kind="fork", centre=(330, 192)):
    return laid_on(canvas, tableware.cutlery(np.random.default_rng(4), LABELS["utensil"], kind), centre, 180)


def with_roll(canvas, centre=(70, 80), length_px=70):
    return laid_on(canvas, replace(_heap("meat"), label=LABELS["grains"]), centre, length_px)


def reframed(canvas, zoom=1.0, shift=(0, 0), turn_deg=0):
    matrix = cv2.getRotationMatrix2D(CENTRE, turn_deg, zoom)
    matrix[:, 2] += shift
    image = cv2.warpAffine(canvas.image, matrix, SIZE, borderMode=cv2.BORDER_REFLECT)
    return Canvas(image, cv2.warpAffine(canvas.labels, matrix, SIZE, flags=cv2.INTER_NEAREST))


def relabelled(canvas, **renames):
    table = np.arange(256, dtype=np.uint8)
    for old, new in renames.items():
        table[LABELS[old]] = LABELS[new]
    return Canvas(canvas.image, table[canvas.labels])


def exact_view(canvas, roles=ROLES):
    return Observation.of(roles, np.ascontiguousarray(canvas.labels[2::4, 2::4]), canvas.image, size_of(canvas.image))
