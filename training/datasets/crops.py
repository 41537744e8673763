"""The stream of training crops: views of real photos, mixed with composites."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator
from torch.utils.data import Dataset

from deploy.arrays import Array, Bgr, ClassMap, Size
from deploy.pictures import fit_within
from training.composites.compositor import Compositor, pick, with_channels_shuffled
from training.datasets.augment import random_camera, random_view
from training.datasets.folder import Example
from training.datasets.hints import Hints
from training.drawing.sprite import Canvas

PHOTOS_IN_MEMORY = 9000
COMPOSITE_SHARE = 0.45


@dataclass(frozen=True)
class Pool:
    """Photos that are drawn from as one. `zoom` is relative to the size at which the model will see a frame."""

    examples: Sequence[Example]
    weight: float
    zoom: tuple[float, float] = (0.65, 1.4)
    any_colour: bool = False  # for photos without food: a smear of ketchup then stands for pesto too


class PhotoCache:
    """Decoded photos, no larger than training can use."""

    def __init__(self, input_size: Size) -> None:
        self.input_px = input_size[0] * input_size[1]
        self._long_side_px = int(1.25 * max(input_size))
        self.read = lru_cache(PHOTOS_IN_MEMORY)(self._read)

    def _read(self, example: Example) -> tuple[Bgr, ClassMap]:
        photo, mask = example.read()
        return fit_within(photo, self._long_side_px), fit_within(mask, self._long_side_px, cv2.INTER_NEAREST_EXACT)


@dataclass
class Crops(Dataset[tuple[Array, ...]]):
    """Crop number `index` depends on the seed alone, so a resumed run goes on with the same stream."""

    pools: Sequence[Pool]
    photos: PhotoCache
    size: Size
    seed: int
    compositor: Compositor | None = None
    hints: Hints | None = None

    def __getitem__(self, index: int) -> tuple[Array, ...]:
        """An image and its mask, and with hints their vectors."""
        rng = np.random.default_rng([self.seed, index])
        if self.compositor and rng.random() < COMPOSITE_SHARE:
            canvas = self.compositor.scene(rng, self.size)
        else:
            canvas = self._real(rng)
            if self.compositor and rng.random() < 0.4:
                self.compositor.serve_on_bare_plate(rng, canvas)
            if self.compositor and rng.random() < 0.3:
                self.compositor.add_obstacles(rng, canvas)
        crop = (random_camera(rng, canvas.image), canvas.labels)
        return (*crop, self.hints.vectors(canvas.hints)) if self.hints and canvas.hints is not None else crop

    def _real(self, rng: Generator) -> Canvas:
        weights = np.array([pool.weight for pool in self.pools])
        pool = self.pools[rng.choice(len(weights), p=weights / weights.sum())]
        zoom = np.exp(rng.uniform(*np.log(pool.zoom)))
        # Photos that come out smaller than the crop are tiled, so that no part of it is wasted.
        side_px = zoom * np.sqrt(self.photos.input_px)
        columns, rows = (max(1, int(length_px / side_px + 0.65)) for length_px in self.size)
        tile_size = (-(-self.size[0] // columns), -(-self.size[1] // rows))

        def tile() -> Canvas:
            example = pick(rng, pool.examples)
            photo, mask = self.photos.read(example)
            if pool.any_colour and rng.random() < 0.4:
                photo = with_channels_shuffled(rng, photo)
            whole = Canvas(photo, mask, self.hints.numbers(example, mask.shape) if self.hints else None)
            return random_view(rng, whole, tile_size, side_px / np.sqrt(mask.size))

        tiles = [[tile() for _ in range(columns)] for _ in range(rows)]

        def joined(plane: str) -> Array:
            whole = np.vstack([np.hstack([getattr(part, plane) for part in row]) for row in tiles])
            return np.ascontiguousarray(whole[: self.size[1], : self.size[0]])

        return Canvas(joined("image"), joined("labels"), joined("hints") if self.hints else None)
