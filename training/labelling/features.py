"""Patch features of a frozen DINOv2 (Oquab et al., 2023), cached on disk by the photo's content."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn

from platewatch.deploy.arrays import Array, Bgr, Size
from platewatch.deploy.files import cache_folder, replacing
from platewatch.deploy.media.photos import read_photo
from platewatch.training.models.network import timm_model
from platewatch.training.models.normalise import Normalise
from platewatch.training.precision import best_device, has_fast_bfloat16

BACKBONE = "vit_small_patch14_dinov2.lvd142m"  # timm's form of facebook/dinov2-small
PATCH_PX = 14
CHANNELS = 384
PHOTO_PX_PER_PATCH = 16
MIN_PATCHES, MAX_PATCHES = 300, 1100  # attention costs the square of this


class PatchFeatures:
    def __init__(self) -> None:
        self._folder = cache_folder(f"features/{BACKBONE}")
        self._device = best_device()
        self._dtype = torch.bfloat16 if has_fast_bfloat16() else torch.float32

    @cached_property
    def _backbone(self) -> nn.Module:
        backbone = timm_model(BACKBONE, True, dynamic_img_size=True)
        return backbone.eval().to(self._device, self._dtype)

    def of_file(self, photo: Path) -> Array:
        """float16, rows x columns x CHANNELS."""
        cached = self._folder / f"{hashlib.sha256(photo.read_bytes()).hexdigest()[:32]}.npy"
        if not cached.exists():
            with replacing(cached) as partial:
                np.save(partial, self.of_image(read_photo(photo)))
        return np.asarray(np.load(cached))

    def of_image(self, image: Bgr) -> Array:
        height, width = image.shape[:2]
        patches = min(max(height * width / PHOTO_PX_PER_PATCH**2, MIN_PATCHES), MAX_PATCHES)
        return self._of_batch([image], _grid_size(patches, width / height))[0]

    def of_images(self, images: Sequence[Bgr], patches: int) -> list[Array]:
        """Each is stretched by a fifth at most, to one of a few shapes, so that they run in batches."""
        by_shape = defaultdict(list)
        for number, image in enumerate(images):
            by_shape[round(2 * math.log2(image.shape[1] / image.shape[0]))].append(number)
        grids: dict[int, Array] = {}
        for shape, numbers in by_shape.items():
            batch = self._of_batch([images[number] for number in numbers], _grid_size(patches, 2 ** (shape / 2)))
            grids.update(zip(numbers, batch, strict=True))
        return [grids[number] for number in range(len(images))]

    @torch.inference_mode()
    def _of_batch(self, images: Sequence[Bgr], grid_size: Size) -> list[Array]:
        columns, rows = grid_size
        size = (columns * PATCH_PX, rows * PATCH_PX)
        resized = np.stack([cv2.resize(image, size, interpolation=cv2.INTER_AREA) for image in images])
        batch = Normalise()(torch.from_numpy(resized)).to(self._device, self._dtype)
        tokens = self._backbone.forward_features(batch)[:, -rows * columns :]  # type: ignore[operator]
        return list(tokens.reshape(-1, rows, columns, CHANNELS).half().cpu().numpy())


def _grid_size(patches: float, aspect: float) -> Size:
    return max(1, round(math.sqrt(patches * aspect))), max(1, round(math.sqrt(patches / aspect)))
