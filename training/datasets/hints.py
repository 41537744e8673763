"""Feature distillation: what DINOv2 sees in each patch, as a second thing for the network to predict.

Seven group names say little about a food. The features also tell pasta from chips, and hold where a label is missing.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from sklearn.decomposition import PCA

from platewatch.deploy.arrays import Array, ClassMap, Mask, size_of
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.progress import with_progress
from platewatch.training.datasets.class_list import food_table
from platewatch.training.datasets.folder import Example, read_mask
from platewatch.training.labelling.clusters import unit_length
from platewatch.training.labelling.features import PatchFeatures

HINT_CHANNELS = 64
HINT_STRIDE = 16
PHOTOS_FOR_BASIS, PATCHES_FOR_BASIS = 2500, 40
POSITION_CELLS, POSITION_CHANNELS = 6, 8
NOT_FOOD_WEIGHT = 0.25


class Hints:
    """Vectors by number, so that they can be warped and pasted like labels. Number 0 is no hint.

    A vector's length is its weight in the loss.
    """

    def __init__(self, examples: Sequence[Example], classes: Sequence[SegmentClass]) -> None:
        features, is_food = PatchFeatures(), food_table(classes)

        def patches(example: Example) -> tuple[Array, Mask]:
            grid = features.of_file(example.photo)
            labels: ClassMap = cv2.resize(read_mask(example.mask), size_of(grid), interpolation=cv2.INTER_NEAREST_EXACT)
            return grid, is_food[labels]

        mean, basis = _basis([patches(example) for example in examples[:: 1 + len(examples) // PHOTOS_FOR_BASIS]])
        vectors = [np.zeros((1, HINT_CHANNELS), np.float16)]
        self._numbers = {}
        count = 1
        for example in with_progress(examples, "Reading features"):
            grid, food = patches(example)
            weights = np.where(food, 1, NOT_FOOD_WEIGHT).reshape(-1, 1)
            vectors.append((weights * unit_length((grid.reshape(food.size, -1) - mean) @ basis)).astype(np.float16))
            self._numbers[example] = np.arange(count, count + food.size, dtype=np.int32).reshape(food.shape)
            count += food.size
        self._of_patches = np.concatenate(vectors)
        self._of_regions: list[Array] = []

    def numbers(self, example: Example, shape: tuple[int, ...]) -> Array:
        return cv2.resize(self._numbers[example], shape[1::-1], interpolation=cv2.INTER_NEAREST)

    def add_region(self, example: Example, region: Mask) -> int:
        """One hint for a whole cut-out: the mean of its patches."""
        numbers = self.numbers(example, region.shape)[region][::50]
        self._of_regions.append(
            unit_length(self._of_patches[numbers].astype(np.float32).mean(axis=0, keepdims=True))[0]
        )
        return -len(self._of_regions)

    def vectors(self, numbers: Array) -> Array:
        cells = numbers[HINT_STRIDE // 2 :: HINT_STRIDE, HINT_STRIDE // 2 :: HINT_STRIDE]
        vectors = self._of_patches[np.maximum(cells, 0)]
        for number in np.unique(cells[cells < 0]):
            vectors[cells == number] = self._of_regions[-number - 1]
        return np.asarray(vectors)


def _basis(photos: Sequence[tuple[Array, Mask]]) -> tuple[Array, Array]:
    """The directions that tell foods apart, less those that only say where in its photo a patch lies."""
    rng = np.random.default_rng(0)
    by_position = np.zeros((POSITION_CELLS**2, photos[0][0].shape[2]), np.float32)
    chosen = []
    for grid, food in photos:
        rows, columns = (((np.arange(POSITION_CELLS) + 0.5) * side / POSITION_CELLS).astype(int) for side in food.shape)
        by_position += grid[rows][:, columns].reshape(len(by_position), -1)
        chosen.append(rng.permutation(grid[food | (rng.random(food.shape) < 0.02)])[:PATCHES_FOR_BASIS])
    position = PCA(POSITION_CHANNELS, random_state=0).fit(by_position).components_
    placeless = np.eye(position.shape[1], dtype=np.float32) - position.T @ position
    sample = np.concatenate(chosen).astype(np.float32)
    return sample.mean(axis=0), placeless @ PCA(HINT_CHANNELS, random_state=0).fit(sample @ placeless).components_.T
