"""Laying out a scene: table, tray, dishes, what is left on them, and what gets in the way."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from platewatch.deploy.arrays import Array, Size, size_of
from platewatch.deploy.inference.classes import Role, SegmentClass, indices_with_role, role_table
from platewatch.training.composites.cutouts import CutOuts
from platewatch.training.drawing import arms, foods, tableware
from platewatch.training.drawing.shading import any_colour, noise, radius_map, soft_step, to_bytes
from platewatch.training.drawing.sprite import Canvas, Point, Sprite

Item = TypeVar("Item")
BARE_SHARE = 0.04
USUAL_INPUT_PX = 512 * 384
PLATE_WIDTH_PX = (90, 380)  # at the usual input: from a fifth of the frame to filling it


def pick(rng: Generator, items: Sequence[Item]) -> Item:
    return items[int(rng.integers(len(items)))]


def near(rng: Generator, centre: Point, reach_px: float) -> Point:
    distance = reach_px * np.sqrt(rng.random())
    turn = rng.uniform(0, 2 * np.pi)
    return centre[0] + distance * np.cos(turn), centre[1] + distance * np.sin(turn)


def recoloured(sprite: Sprite, mean_bgr: Array) -> Sprite:
    gain = mean_bgr / (np.array(cv2.mean(sprite.image, sprite.alpha)[:3]) + 1)
    return replace(sprite, image=cv2.transform(sprite.image, np.diag(gain)))


def with_channels_shuffled(rng: Generator, image: Array) -> Array:
    return cv2.transform(image, np.eye(3)[rng.permutation(3)])


class Compositor:
    def __init__(
        self,
        cutouts: CutOuts,
        classes: Sequence[SegmentClass],
        drawn_per_kind: int = 200,
        input_px: int = USUAL_INPUT_PX,
    ) -> None:
        self._zoom = (input_px / USUAL_INPUT_PX) ** 0.5
        rng = np.random.default_rng(0)
        self._cutouts = cutouts
        self._background = indices_with_role(classes, Role.BACKGROUND)[0]
        plate, utensil, hand = (
            [*indices_with_role(classes, role), self._background][0]
            for role in (Role.PLATE, Role.UTENSIL, Role.OCCLUDER)
        )
        self.is_plate = role_table(classes, Role.PLATE)

        def several(draw: Callable[[], Item]) -> list[Item]:
            return [draw() for _ in range(drawn_per_kind)]

        self._surfaces = several(lambda: pick(rng, [tableware.wood, *[tableware.plain_surface] * 2])(rng, (256, 256)))
        self._trays = several(lambda: tableware.tray(rng, self._background))
        self._plates = several(lambda: tableware.plate(rng, plate)) + several(lambda: tableware.plate(rng, plate))
        self._cutlery = several(lambda: tableware.cutlery(rng, utensil, pick(rng, ["fork", "spoon", "knife"])))
        self._napkins = several(lambda: tableware.napkin(rng, self._background))
        self._mats = several(lambda: tableware.mat(rng, self._background))
        self._packets = several(lambda: tableware.packet(rng, self._background))
        self._arms = several(lambda: arms.arm(rng, hand))
        self._smears = several(lambda: foods.smear(rng, plate)) + several(lambda: foods.smear(rng, plate))
        self._blobs = several(lambda: radius_map(64) + 0.16 * noise(rng, (64, 64), 3) + 0.06 * noise(rng, (64, 64), 10))
        labels = {segment_class.name: index for index, segment_class in enumerate(classes)}
        drawable = [food for food in foods.FOODS.values() if food.group in labels] * (drawn_per_kind // 20)
        self._heaps = [foods.heap(rng, food, labels[food.group]) for food in drawable]
        self._groups = [label for label, sprites in cutouts.foods.items() if sprites]
        # Rare groups are pasted more often than they were photographed.
        chance = np.array([len(cutouts.foods[label]) ** 0.8 for label in self._groups])
        self._group_chance = chance / max(chance.sum(), 1)

    def scene(self, rng: Generator, size: Size) -> Canvas:
        canvas = Canvas.of(cv2.resize(self._surface(rng), size), self._background)
        canvas.hints = np.zeros(canvas.labels.shape, np.int32)
        plate_px = self._zoom * float(np.exp(rng.triangular(*np.log([PLATE_WIDTH_PX[0], 175, PLATE_WIDTH_PX[1]]))))
        middle = (size[0] / 2, size[1] / 2)
        if rng.random() < 0.6:
            self._lay(
                rng, canvas, self._tray(rng), near(rng, middle, 90 * self._zoom), plate_px * rng.uniform(1.9, 2.8)
            )
        if rng.random() < 0.4:
            self._speckle(rng, canvas)
        if rng.random() < 0.25:  # a paper mat, as white as the plates on it
            self._lay(
                rng, canvas, pick(rng, self._mats), near(rng, middle, 60 * self._zoom), plate_px * rng.uniform(1.4, 2.2)
            )
        for _ in range(rng.integers(3)):
            self._lay(rng, canvas, self._clutter(rng), self._anywhere(rng, canvas), plate_px * rng.uniform(0.3, 0.9))
        for centre, width_px in self._places(rng, size, plate_px) if rng.random() > BARE_SHARE else []:
            if rng.random() < 0.16:
                self._add_food(rng, canvas, centre, min(width_px * 0.55, 120 * self._zoom), whole=True)
            else:
                self._add_dish(rng, canvas, centre, width_px)
        self.add_obstacles(rng, canvas, plate_px)
        return canvas

    def serve_on_bare_plate(self, rng: Generator, canvas: Canvas) -> None:
        """Put food on the widest bare stretch of plate in a real photo, beside its real smears and shadows."""
        room = cv2.distanceTransform(np.pad(self.is_plate[canvas.labels], 1).view(np.uint8), cv2.DIST_L2, 3)
        _, room_px, _, centre = cv2.minMaxLoc(room)
        if room_px > 22 * self._zoom:
            if rng.random() < 0.4:
                canvas.paste(self._crumbs(rng), (centre[0], centre[1]), 2 * room_px, rng.uniform(0, 360))
            self._serve(rng, canvas, (centre[0], centre[1]), 2 * room_px)

    def add_obstacles(self, rng: Generator, canvas: Canvas, plate_px: float | None = None) -> None:
        plate_px = plate_px or 190 * self._zoom
        while rng.random() < 0.35:
            real = self._cutouts.utensils and rng.random() < 0.3
            sprite = pick(rng, self._cutouts.utensils if real else self._cutlery)
            self._lay(rng, canvas, sprite, self._anywhere(rng, canvas), plate_px * rng.uniform(0.6, 0.95))
        if rng.random() < 0.16:
            self._lay(rng, canvas, self._cover(rng), self._anywhere(rng, canvas), plate_px * rng.uniform(0.3, 0.95))
        if rng.random() < 0.2:
            if self._cutouts.hands and rng.random() < 0.6:
                hand = pick(rng, self._cutouts.hands)
                hand = recoloured(hand, arms.skin_colour(rng)) if rng.random() < 0.6 else hand
                self._lay(rng, canvas, hand, self._anywhere(rng, canvas), plate_px * rng.uniform(0.45, 0.9))
            else:
                self._lay(
                    rng, canvas, pick(rng, self._arms), self._anywhere(rng, canvas), plate_px * rng.uniform(1.3, 2)
                )

    @staticmethod
    def _anywhere(rng: Generator, canvas: Canvas) -> Point:
        return rng.uniform(0, canvas.labels.shape[1]), rng.uniform(0, canvas.labels.shape[0])

    @staticmethod
    def _lay(rng: Generator, canvas: Canvas, sprite: Sprite, centre: Point, length_px: float) -> None:
        canvas.paste(sprite, centre, length_px, rng.uniform(0, 360), max(0.0, rng.uniform(-0.1, 0.55)))

    @staticmethod
    def _places(rng: Generator, size: Size, plate_px: float) -> list[tuple[Point, float]]:
        places: list[tuple[Point, float]] = []
        for attempt in range(14):
            width_px = plate_px * (1 if attempt == 0 else rng.uniform(0.45, 1))
            margin = 0.25 if attempt == 0 else 0
            x, y = (side_px * rng.uniform(margin, 1 - margin) for side_px in size)
            if all(np.hypot(x - at[0], y - at[1]) > 0.49 * (width_px + other_px) for at, other_px in places):
                places.append(((x, y), width_px))
        return places

    def _surface(self, rng: Generator) -> Array:
        return pick(rng, self._cutouts.surfaces if self._cutouts.surfaces and rng.random() < 0.55 else self._surfaces)

    def _tray(self, rng: Generator) -> Sprite:
        """Often of a real material, or the model would learn that whatever looks real is dish or food."""
        tray = pick(rng, self._trays)
        if rng.random() < 0.4:
            return tray
        material = cv2.resize(self._surface(rng), tray.alpha.shape[::-1])
        gain = 128 / (np.array(cv2.mean(material)[:3]) + 1)
        return replace(tray, image=cv2.multiply(tray.image, cv2.transform(material, np.diag(gain)), scale=1 / 128))

    @staticmethod
    def _speckle(rng: Generator, canvas: Canvas) -> None:
        """The grain of a canteen's fibreglass, which is easily taken for rice."""
        size = size_of(canvas.labels)
        grain = sum(rng.uniform(0, 9) * noise(rng, size, size[0] / grain_px) for grain_px in (1.3, 3, 9))
        canvas.image = cv2.add(canvas.image, np.dstack([grain * tint for tint in (1.15, 1, 0.85)]), dtype=cv2.CV_8U)

    def _clutter(self, rng: Generator) -> Sprite:
        return pick(rng, self._napkins if rng.random() < 0.6 else self._packets)

    def _cover(self, rng: Generator) -> Sprite:
        """Anything at all over a dish, so that what the model has no class for is not taken for bare plate."""
        if rng.random() < 0.5:
            return self._clutter(rng)
        size = (96, int(rng.uniform(36, 96)))
        plain = np.full((*size[::-1], 3), to_bytes(any_colour(rng, 0.3)))
        image = plain if rng.random() < 0.4 else cv2.resize(self._surface(rng), size)
        alpha = to_bytes(255 * soft_step(0.97 - radius_map(96, pick(rng, [2, 5, 30])), 0.03))
        return Sprite(image, cv2.resize(alpha, size), self._background)

    def _add_dish(self, rng: Generator, canvas: Canvas, centre: Point, width_px: float) -> None:
        kind = rng.random()
        if kind < 0.17 and self._cutouts.full_dishes:
            self._lay(rng, canvas, pick(rng, self._cutouts.full_dishes), centre, width_px)
            return
        self._lay_empty_dish(rng, canvas, centre, width_px, kind < 0.62)
        if rng.random() < 0.9:
            self._serve(rng, canvas, centre, width_px)

    def bare_dish(self, rng: Generator, size: Size, centre: Point, width_px: float, real_share: float) -> Canvas:
        canvas = Canvas.of(cv2.resize(self._surface(rng), size), self._background)
        self._lay_empty_dish(rng, canvas, centre, width_px, rng.random() < real_share)
        return canvas

    def _lay_empty_dish(
        self, rng: Generator, canvas: Canvas, centre: Point, width_px: float, prefers_real: bool
    ) -> None:
        real = prefers_real and self._cutouts.empty_dishes
        dish = pick(rng, self._cutouts.empty_dishes if real else self._plates)
        if real and rng.random() < 0.4:
            dish = replace(dish, image=with_channels_shuffled(rng, dish.image))
        self._lay(rng, canvas, dish, centre, width_px)
        while rng.random() < (0.3 if real else 0.5):
            smear = pick(rng, self._smears) if rng.random() < 0.5 else self._crumbs(rng)
            canvas.paste(
                smear, near(rng, centre, 0.08 * width_px), width_px * rng.uniform(0.45, 0.85), rng.uniform(0, 360)
            )

    def _crumbs(self, rng: Generator) -> Sprite:
        """A smear with the colour, or the very texture, of a real food."""
        smear = pick(rng, self._smears)
        food = self.food(rng)
        if food is None or rng.random() < 0.3:
            return recoloured(smear, np.array(cv2.mean(food.image, food.alpha)[:3])) if food else smear
        image, alpha = (cv2.resize(plane, smear.alpha.shape[::-1]) for plane in (food.image, food.alpha))
        return replace(smear, image=image).trimmed(alpha / 255)

    def _serve(self, rng: Generator, canvas: Canvas, centre: Point, plate_px: float) -> None:
        count = pick(rng, [1, 1, 1, 2, 2, 3])
        for _ in range(count):
            share = rng.uniform(0.5, 0.84) if count == 1 else rng.uniform(0.4, 0.65)
            self._add_food(rng, canvas, near(rng, centre, plate_px * (0.84 - share) / 2), plate_px * share)

    def food(self, rng: Generator) -> Sprite | None:
        if self._heaps and (not self._groups or rng.random() < 0.03):
            return pick(rng, self._heaps)
        if not self._groups:
            return None
        group = self._cutouts.foods[self._groups[rng.choice(len(self._groups), p=self._group_chance)]]
        # The fuller of two: many cut-outs are thin scraps from between other foods.
        return max((pick(rng, group) for _ in range(2)), key=lambda food: cv2.sumElems(food.alpha)[0])

    def _add_food(self, rng: Generator, canvas: Canvas, centre: Point, length_px: float, whole: bool = False) -> None:
        food = self.food(rng)
        if food is None:
            return
        if rng.random() < 0.25:  # another sauce: shape and texture have to count, not colour alone
            food = replace(food, image=cv2.transform(food.image, np.diag(np.exp(rng.normal(0, 0.1, 3)))))
        eaten = rng.random()
        if not whole and eaten < 0.45:
            # One leftover, or a few scattered bites.
            height, width = food.alpha.shape
            keep: Array = np.zeros((height, width), np.float32)
            for _ in range(1 if eaten < 0.3 else rng.integers(1, 6)):
                scale = food.long_side_px / 64 * (rng.uniform(0.4, 0.9) if eaten < 0.3 else rng.uniform(0.13, 0.3))
                x, y = (side_px * rng.uniform(0.25, 0.75) - 32 * scale for side_px in (width, height))
                blob = soft_step(0.75 - pick(rng, self._blobs), 0.05)
                keep = np.maximum(keep, cv2.warpAffine(blob, np.array([[scale, 0, x], [0, scale, y]]), (width, height)))
            food = food.trimmed(keep)
        self._lay(rng, canvas, food, centre, length_px)
