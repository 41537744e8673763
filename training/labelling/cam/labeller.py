"""`platewatch label --method cam|infercam`."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Bgr, ClassMap, Size, size_of
from platewatch.deploy.files import cache_folder, replacing
from platewatch.deploy.media.photos import read_photo
from platewatch.training.datasets.class_list import SOME_FOOD, UNLABELLED
from platewatch.training.labelling.cam.any_food import AnyFood
from platewatch.training.labelling.cam.classifier import Classifier
from platewatch.training.labelling.cam.inference import CELL_PX, Method, infer, resized
from platewatch.training.labelling.cam.refinement import Crf, random_walk, with_background
from platewatch.training.labelling.cam.seeds import Seeds
from platewatch.training.labelling.cam.tags import TaggedSet
from platewatch.training.labelling.features import PatchFeatures

METHODS = {"cam": Method(splits=False, iterates=False), "infercam": Method(splits=True, iterates=True)}
THRESHOLD = 0.58
CELLS = 80 * 60
CROP_PATCHES, WHOLE_PATCHES = 450, 1000
SURE_FROM = 0.6


class CamLabeller:
    def __init__(self, tagged: TaggedSet) -> None:
        self._tagged, self._features = tagged, PatchFeatures()
        self._classifier = Classifier(tagged, self._features)
        self._any_food = AnyFood(tagged, self._features, self._classifier)
        self.seeds = Seeds(tagged) if tagged.rare_foods else None

    def maps(self, path: Path, method: Method) -> Array:
        """For each of the photo's tags. They are cached, so a run that was cut short goes on where it stopped."""
        labels = self._tagged.tags[path]
        inputs = path.read_bytes() + self._classifier.weights[:, labels].tobytes() + repr(method).encode()
        cached = cache_folder("activations") / f"{hashlib.sha256(inputs).hexdigest()[:32]}.npy"

        def activate(images: Sequence[Bgr]) -> list[Array]:
            grids = self._features.of_images(images, CROP_PATCHES if method.splits else WHOLE_PATCHES)
            return [self._classifier.activations(grid, labels) for grid in grids]

        if not cached.exists():
            plain = self._classifier.activations(self._features.of_file(path), labels)
            with replacing(cached) as partial:
                np.save(partial, infer(in_cells(read_photo(path)), plain, activate, method).astype(np.float16))
        return np.asarray(np.load(cached), np.float32)

    def walked(self, path: Path, maps: Array) -> Array:
        return random_walk(maps, self._reduced(path))

    def mask(self, path: Path, method: Method, threshold: float) -> ClassMap:
        photo, labels = read_photo(path), self._tagged.tags[path]
        if not labels:
            return np.full(photo.shape[:2], self._tagged.rest, np.uint8)
        crf, size = Crf(in_cells(photo)), size_of(photo)
        maps = self.maps(path, method)
        if self.seeds and self.seeds.has_seeds_for(labels):
            maps = self.seeds.sown(photo, labels, maps)
        scores = with_background(self.walked(path, maps), threshold)
        mask = as_mask(crf.probabilities(scores), [self._tagged.rest, *labels], size, SURE_FROM)

        if foods := self._tagged.foods_in(path):
            scores = with_background(self._any_food.probabilities(self._reduced(path)), 0.5)
            is_unclaimed_food = (as_mask(crf.probabilities(scores), [0, 1], size) > 0) & ~np.isin(mask, labels)
            mask[is_unclaimed_food] = foods[0] if len(foods) == 1 else SOME_FOOD
        return mask

    def _reduced(self, path: Path) -> Array:
        return self._classifier.reduced(self._features.of_file(path))


def in_cells(photo: Bgr) -> Bgr:
    scale = np.sqrt(CELLS / (photo.shape[0] * photo.shape[1]))
    size = [CELL_PX * max(5, round(side_px * scale)) for side_px in size_of(photo)]
    return cv2.resize(photo, size, interpolation=cv2.INTER_AREA)


def as_mask(scores: Array, labels: Sequence[int], size: Size, sure_from: float = 0.0) -> ClassMap:
    scores = resized(scores, (2 * scores.shape[1], 2 * scores.shape[0]))
    mask = np.where(scores.max(axis=2) >= sure_from, np.array(labels)[scores.argmax(axis=2)], UNLABELLED)
    return np.asarray(cv2.resize(mask.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT))
