"""A rendered meal: a plate eaten bite by bite, with a hand and fork passing over it, and its exact masks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Bgr, ClassMap, Size
from platewatch.training.datasets.class_list import STARTER_LABELS
from platewatch.training.drawing import arms, foods, tableware
from platewatch.training.drawing.shading import noise
from platewatch.training.drawing.sprite import Canvas, Point, Sprite

DEMO_SIZE = (1280, 720)
PORTIONS = [("rice", (-0.16, -0.1), 0.42), ("meat", (0.18, -0.08), 0.36), ("broccoli", (0.0, 0.21), 0.34)]
BARE_TABLE_S, SLIDE_S, SETTLE_S, REACH_S, PAUSE_S, EMPTY_S = 1.5, 0.8, 3.0, 1.0, 1.6, 4.0


@dataclass(frozen=True)
class RenderedFrame:
    image: Bgr
    labels: ClassMap
    remaining: float  # by area, counting what the hand hides


class RenderedMeal:
    def __init__(self, size: Size = (1280, 720), seed: int = 0, bites_per_food: int = 2) -> None:
        rng = np.random.default_rng(seed)
        self._plate_px = 0.8 * min(size)
        self._centre = np.array(size) / 2
        self.table = Canvas.of(tableware.wood(rng, size), STARTER_LABELS["background"])
        self._plate = tableware.plate(rng, STARTER_LABELS["plate"], int(self._plate_px), np.array([228, 230, 232]))
        self._heaps = [
            foods.heap(rng, foods.FOODS[name], STARTER_LABELS[foods.FOODS[name].group]) for name, _, _ in PORTIONS
        ]
        self._bite_of_pixel = [self._bite_order(rng, heap, bites_per_food) for heap in self._heaps]
        self._arm = arms.arm(rng, STARTER_LABELS["hand"], arms.SKIN_BGR_DARK_TO_LIGHT[2])
        self._fork = tableware.cutlery(rng, STARTER_LABELS["utensil"])
        self.bites = bites_per_food * len(PORTIONS)

    @staticmethod
    def _bite_order(rng: np.random.Generator, heap: Sprite, bites: int) -> Array:
        """Ragged strips of equal area."""
        across = np.arange(foods.HEAP_PX) + 7 * noise(rng, (foods.HEAP_PX,) * 2, 9)
        return np.asarray(np.digitize(across, np.quantile(across[heap.alpha > 127], np.arange(1, bites) / bites)))

    def _at(self, offset: Point) -> Point:
        """From plate widths, measured from its centre, to pixels."""
        x, y = self._centre + self._plate_px * np.array(offset)
        return float(x), float(y)

    def after(self, bites: int, slid: float = 0) -> Canvas:
        """The plate with this many bites taken, one food after another in turn, and slid right by plate widths."""
        canvas = self.table.copy()
        canvas.paste(self._plate, self._at((slid, 0)), self._plate_px, shadow=0.4)
        for index, (_, (x, y), width) in enumerate(PORTIONS):
            taken = (bites + len(PORTIONS) - 1 - index) // len(PORTIONS)
            left: Sprite = self._heaps[index].trimmed(self._bite_of_pixel[index] >= taken)
            canvas.paste(left, self._at((x + slid, y)), width * self._plate_px, 70 * index, shadow=0.35)
        return canvas

    def with_hand(self, canvas: Canvas, target: Point, reach: float) -> Canvas:
        """A hand and fork from the lower right; at a `reach` of 1 the fork is on the target."""
        canvas = canvas.copy()
        direction = np.array([math.cos(0.5), math.sin(0.5)])
        for sprite, length, behind in ((self._fork, 0.62, 0.27), (self._arm, 1.7, 1.02)):
            x, y = target + direction * (behind + 1.3 * (1 - reach))
            canvas.paste(sprite, self._at((x, y)), length * self._plate_px, -math.degrees(0.5), shadow=0.3)
        return canvas

    def frames(self, fps: float = 10) -> Iterator[RenderedFrame]:
        plates = [self.after(bites) for bites in range(self.bites + 1)]
        food_px = [np.count_nonzero(plate.labels >= STARTER_LABELS["protein"]) for plate in plates]

        def frame(canvas: Canvas, bites: int) -> RenderedFrame:
            return RenderedFrame(canvas.image, canvas.labels, food_px[bites] / food_px[0])

        yield from [frame(self.table, 0)] * round(BARE_TABLE_S * fps)
        for way_to_go in np.linspace(1, 0, round(SLIDE_S * fps)):
            yield frame(self.after(0, -1.6 * way_to_go**2), 0)
        yield from [frame(plates[0], 0)] * round(SETTLE_S * fps)
        for bite in range(self.bites):
            for phase in np.linspace(0, 1, round(REACH_S * fps)):
                taken = bite + int(phase > 0.5)
                target = PORTIONS[bite % len(PORTIONS)][1]
                yield frame(self.with_hand(plates[taken], target, math.sin(math.pi * phase) ** 0.5), taken)
            yield from [frame(plates[bite + 1], bite + 1)] * round(PAUSE_S * fps)
        yield from [frame(plates[-1], self.bites)] * round(EMPTY_S * fps)


def demo_meal() -> RenderedMeal:
    return RenderedMeal(DEMO_SIZE, bites_per_food=3)


def write_demo(path: Path, fps: float = 10) -> None:
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), fps, DEMO_SIZE)
    for frame in demo_meal().frames(fps):
        image = frame.image.copy()
        cv2.putText(image, "rendered scene", (16, 36), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 255, 255), 2, cv2.LINE_AA)
        writer.write(image)
    writer.release()
