"""Recordings built from real photos, seen through the starter model."""

import cv2
import numpy as np

from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.choices import BasisChoice
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.perception.viewer import Viewer
from platewatch.training.composites.cutouts import read_cutout
from platewatch.training.datasets.check import read_labelled_set
from platewatch.training.datasets.class_list import STARTER_CLASSES, food_table
from platewatch.training.drawing.sprite import Canvas, Sprite
from platewatch.training.starter.sources import HANDS, SOURCES

IS_FOOD = food_table(STARTER_CLASSES)


def starter_viewer(basis=BasisChoice.AUTO):
    return Viewer(Segmenter(STARTER_MODEL), basis=basis)


def photos(data, name):
    return {example.photo.stem: Canvas(*example.read()) for example in read_labelled_set(data / "eval" / name).examples}


def food_px(canvas):
    return int(IS_FOOD[canvas.labels].sum())


def tray_shots(padova, tray):
    """The shots of one tray, from the most food to the least."""
    return sorted(
        (canvas for name, canvas in padova.items() if name.startswith(f"tray{tray}-")), key=food_px, reverse=True
    )


def largest_food(canvas):
    """The centre and width of the largest piece."""
    _, _, stats, centres = cv2.connectedComponentsWithStats(IS_FOOD[canvas.labels].view(np.uint8))
    largest = 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
    return tuple(centres[largest]), float(stats[largest, 2:4].max())


def moved(canvas, zoom=1.0, shift=(0, 0), turn_deg=0):
    height, width = canvas.labels.shape
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), turn_deg, zoom)
    matrix[:, 2] += np.multiply(shift, (width, height))
    image = cv2.warpAffine(canvas.image, matrix, (width, height), borderValue=(70, 80, 95))
    return Canvas(image, cv2.warpAffine(canvas.labels, matrix, (width, height), flags=cv2.INTER_NEAREST))


def relit(canvas, change):
    return Canvas(np.clip(change(canvas.image.astype(np.float32)), 0, 255).astype(np.uint8), canvas.labels)


def noisy(canvas, rng):
    return relit(canvas, lambda image: image * rng.normal(1, 0.01) + 3 * rng.standard_normal(image.shape, np.float32))


class Covers:
    """Things to lay over food. The hands, lids and printed cloth are from photos that no training saw."""

    def __init__(self, data):
        self._hands = HANDS.held_back(data)
        self._plates = SOURCES["empty-plates"].held_back(data)
        self._rooms = sorted((data / "eval" / "unimib" / "images").iterdir())

    def over(self, canvas, kind, rng):
        centre, width_px = largest_food(canvas)
        sprite, length = getattr(self, f"_{kind}")(rng)
        canvas = canvas.copy()
        canvas.paste(sprite, centre, length * width_px, rng.uniform(0, 360), shadow=0.25)
        return canvas

    KINDS = ("hand", "sleeve", "napkin", "card", "lid", "robot_arm")

    def _hand(self, rng):
        return read_cutout(rng.choice(self._hands), 3), rng.uniform(1.2, 1.8)

    def _sleeve(self, rng):
        stripes = np.sin(np.arange(512)[None, :, None] / rng.uniform(1, 6)) * rng.uniform(0, 30) + rng.uniform(
            30, 220, 3
        )
        return _solid(np.clip(stripes + rng.normal(0, 5, (72, 512, 1)), 0, 255)), 6

    def _napkin(self, rng):
        folds = cv2.resize(rng.normal(0, 7, (5, 5)), (128, 128), interpolation=cv2.INTER_CUBIC)[..., None]
        return _solid(rng.uniform(205, 235) + folds + np.zeros(3)), rng.uniform(0.8, 1.3)

    def _card(self, rng):
        return _solid(cv2.imread(str(rng.choice(self._rooms)))[:70, 200:320]), rng.uniform(1, 1.5)

    def _lid(self, rng):
        photo = cv2.imread(str(rng.choice(self._plates)))
        middle = cv2.getRectSubPix(photo, (128, 128), (photo.shape[1] / 2, photo.shape[0] / 2))
        return Sprite(
            middle, cv2.circle(np.zeros((128, 128), np.uint8), (64, 64), 63, 255, cv2.FILLED), 0
        ), rng.uniform(1.2, 1.7)

    def _robot_arm(self, rng):
        tube = np.sin(np.linspace(0.4, 2.7, 56))[:, None, None] * np.full((1, 512, 3), rng.choice([45, 130, 235]))
        tube[:, 220:250] = rng.uniform(0, 200, 3)
        return _solid(tube), 5.5


def _solid(image):
    return Sprite(image.astype(np.uint8), np.full(image.shape[:2], 255, np.uint8), 0)
