"""The stream of training crops: views of real photos, mixed with composites."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator
from torch.utils.data import Dataset

from deploy.arrays import Bgr, ClassMap, Size
from deploy.pictures import fit_within
from training.composites.compositor import Compositor, pick
from training.datasets.augment import random_camera, random_view
from training.datasets.folder import Example
from training.drawing.sprite import Canvas

PHOTOS_IN_MEMORY = 9000


@dataclass(frozen=True)
class Pool:
    """Photos that are drawn from as one. `zoom` is relative to the size at which the model will see a frame."""

    examples: Sequence[Example]
    weight: float
    zoom: tuple[float, float] = (0.65, 1.4)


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
class Crops(Dataset[tuple[Bgr, ClassMap]]):
    """Crop number `index` depends on the seed alone, so a resumed run goes on with the same stream."""

    pools: Sequence[Pool]
    photos: PhotoCache
    size: Size
    seed: int
    compositor: Compositor | None = None
    composite_share: float = 0.42

    def __getitem__(self, index: int) -> tuple[Bgr, ClassMap]:
        rng = np.random.default_rng([self.seed, index])
        if self.compositor and rng.random() < self.composite_share:
            canvas = self.compositor.scene(rng, self.size)
        else:
            canvas = self._real(rng)
            if self.compositor and rng.random() < 0.4:
                self.compositor.serve_on_bare_plate(rng, canvas)
            if self.compositor and rng.random() < 0.3:
                self.compositor.add_obstacles(rng, canvas)
        return random_camera(rng, canvas.image), canvas.labels

    def _real(self, rng: Generator) -> Canvas:
        weights = np.array([pool.weight for pool in self.pools])
        pool = self.pools[rng.choice(len(weights), p=weights / weights.sum())]
        zoom = np.exp(rng.uniform(*np.log(pool.zoom)))
        # Photos that come out smaller than the crop are tiled, so that no part of it is wasted.
        side_px = zoom * np.sqrt(self.photos.input_px)
        columns, rows = (max(1, int(length_px / side_px + 0.65)) for length_px in self.size)
        tile_size = (-(-self.size[0] // columns), -(-self.size[1] // rows))

        def tile() -> Canvas:
            photo, mask = self.photos.read(pick(rng, pool.examples))
            return random_view(rng, photo, mask, tile_size, side_px / np.sqrt(mask.size))

        tiles = [[tile() for _ in range(columns)] for _ in range(rows)]
        window = np.s_[: self.size[1], : self.size[0]]
        return Canvas(
            np.ascontiguousarray(np.vstack([np.hstack([t.image for t in row]) for row in tiles])[window]),
            np.ascontiguousarray(np.vstack([np.hstack([t.labels for t in row]) for row in tiles])[window]),
        )
