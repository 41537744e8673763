"""The stream of training crops: views of real photos, mixed with composites."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from torch.utils.data import Dataset

from platewatch.deploy.arrays import Array, Size
from platewatch.training.composites.close_ups import HEAP, last_bite_scene, touching_scene
from platewatch.training.composites.compositor import Compositor, pick, with_channels_shuffled
from platewatch.training.datasets.augment import random_camera, random_view
from platewatch.training.datasets.class_list import UNLABELLED
from platewatch.training.datasets.contour_planes import CONTOUR, PROBABLY_PLAIN, contour_plane, contours_between
from platewatch.training.datasets.folder import Example
from platewatch.training.datasets.hints import Hints
from platewatch.training.datasets.photo_cache import PhotoCache
from platewatch.training.datasets.saliency import SaliencyMaps
from platewatch.training.drawing.sprite import NO_SALIENCY, Canvas

COMPOSITE_SHARE = 0.45


@dataclass(frozen=True)
class Pool:
    """Photos that are drawn from as one. `zoom` is relative to the size at which the model will see a frame."""

    examples: Sequence[Example]
    weight: float
    zoom: tuple[float, float] = (0.65, 1.4)
    any_colour: bool = False  # for photos without food: a smear of ketchup then stands for pesto too


@dataclass
class WholePhotos(Dataset[dict[str, Array]]):
    """Epochs of photos as they are, for the paper's recipe. Padding takes a size through the poolings."""

    examples: Sequence[Example]
    photos: PhotoCache
    size: Size
    multiple: int
    seed: int

    def __getitem__(self, index: int) -> dict[str, Array]:
        epoch, place = divmod(index, len(self.examples))
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.examples))
        photo, mask = self.photos.read(self.examples[int(order[place])])
        padding = (0, -self.size[1] % self.multiple, 0, -self.size[0] % self.multiple)
        photo = cv2.resize(photo, self.size, interpolation=cv2.INTER_AREA)
        mask = cv2.resize(mask, self.size, interpolation=cv2.INTER_NEAREST_EXACT)
        return {
            "images": cv2.copyMakeBorder(photo, *padding, cv2.BORDER_REFLECT),
            "masks": cv2.copyMakeBorder(mask, *padding, cv2.BORDER_CONSTANT, value=UNLABELLED),
        }


@dataclass
class WithContours(Dataset[dict[str, Array]]):
    """Other crops with the contours of their masks, mixed with close-ups of pieces."""

    crops: "Crops | WholePhotos"
    is_food: Array
    compositor: Compositor | None
    touching_share: float
    last_bite_share: float

    def __getitem__(self, index: int) -> dict[str, Array]:
        rng = np.random.default_rng([self.crops.seed, index, 1])
        if not self.compositor or (drawn := rng.random()) >= self.touching_share + self.last_bite_share:
            crop = self.crops[index]
            return crop | {"contours": contour_plane(crop["masks"], self.is_food)}
        scene = touching_scene if drawn < self.touching_share else last_bite_scene
        canvas, numbers = scene(rng, self.compositor, self.crops.size)
        plane = np.where(contours_between(numbers), CONTOUR, (numbers >= HEAP) * PROBABLY_PLAIN).astype(np.uint8)
        return {"images": random_camera(rng, canvas.image), "masks": canvas.labels, "contours": plane}


@dataclass
class Crops(Dataset[dict[str, Array]]):
    """Crop number `index` depends on the seed alone, so a resumed run goes on with the same stream."""

    pools: Sequence[Pool]
    photos: PhotoCache
    size: Size
    seed: int
    compositor: Compositor | None = None
    hints: Hints | None = None
    saliency: SaliencyMaps | None = None

    def __getitem__(self, index: int) -> dict[str, Array]:
        rng = np.random.default_rng([self.seed, index])
        if self.compositor and rng.random() < COMPOSITE_SHARE:
            canvas = self.compositor.scene(rng, self.size)
        else:
            canvas = self._real(rng)
            if self.compositor and rng.random() < 0.4:
                self.compositor.serve_on_bare_plate(rng, canvas)
            if self.compositor and rng.random() < 0.3:
                self.compositor.add_obstacles(rng, canvas)
        crop = {"images": random_camera(rng, canvas.image), "masks": canvas.labels}
        if self.hints and canvas.hints is not None:
            crop["hints"] = self.hints.vectors(canvas.hints)
        if self.saliency:
            crop["saliency"] = np.full_like(canvas.labels, NO_SALIENCY) if canvas.saliency is None else canvas.saliency
        return crop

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
            whole.saliency = self.saliency.of(example) if self.saliency else None
            return random_view(rng, whole, tile_size, side_px / np.sqrt(mask.size))

        tiles = [[tile() for _ in range(columns)] for _ in range(rows)]

        def joined(plane: str) -> Array:
            whole = np.vstack([np.hstack([getattr(part, plane) for part in row]) for row in tiles])
            return np.ascontiguousarray(whole[: self.size[1], : self.size[0]])

        return Canvas(joined("image"), **{name: joined(name) for name in tiles[0][0].planes})
