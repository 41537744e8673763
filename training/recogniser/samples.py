"""What the student learns from: places in crops of food, as it sees them and as the teacher does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import cv2
import numpy as np
import torch

from platewatch.deploy.arrays import Array, Bgr
from platewatch.deploy.files import replacing
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.perception.food_crops import INPUT_PX, PATCHES, food_crops
from platewatch.deploy.perception.masks import area
from platewatch.deploy.perception.viewer import Viewer
from platewatch.deploy.progress import with_progress
from platewatch.training.precision import best_device, has_fast_bfloat16
from platewatch.training.recogniser import siglip
from platewatch.training.recogniser.student import Backbone

PLACES = 12  # in each crop
WINDOW_SHARE = 0.12  # the sigma of the teacher's window, as a share of the crop
MIN_FOOD_SHARE, CROPS_PER_PHOTO = 0.012, 3
PHOTOS_PER_FILE, BATCH = 200, 8
SEEN_PX = (64, 260)  # a food on a tray is a small part of the camera's frame


@dataclass(frozen=True)
class Crop:
    image: Bgr
    places: Array  # indices of the student's patches
    windows: Array  # places x the teacher's patches


def collect_samples(photos: Sequence[Path], viewer: Viewer, folder: Path) -> tuple[Array, Array]:
    """Crops x places x the student's features, and the same of the teacher's embeddings. It resumes from `folder`."""
    parts = {folder / f"{n:03}.npz": part for n, part in enumerate(batched(photos, PHOTOS_PER_FILE, strict=False))}
    if missing := [(number, path) for number, path in enumerate(parts) if not path.exists()]:
        dtype = torch.bfloat16 if has_fast_bfloat16() else torch.float32
        teacher, backbone = siglip.LocalEmbedder(), Backbone().eval().to(best_device(), dtype)
        backbone.normalise.float()
        for number, path in with_progress(missing, "Asking the teacher"):
            rng = np.random.default_rng(number)
            crops = (crop for photo in parts[path] for crop in _crops(photo, viewer, rng))
            pairs = [_sampled(batch, teacher, backbone, rng) for batch in batched(crops, BATCH, strict=False)]
            with replacing(path) as partial:
                np.savez(partial, *(np.concatenate(side).astype(np.float16) for side in zip(*pairs, strict=True)))
    stored = [list(np.load(path).values()) for path in parts]
    features, embeddings = (np.concatenate(side) for side in zip(*filter(None, stored), strict=True))
    return features, embeddings


def _crops(path: Path, viewer: Viewer, rng: np.random.Generator) -> Iterator[Crop]:
    photo = read_photo(path)
    view = viewer.view(photo)
    for crop in food_crops(view.food, view)[:CROPS_PER_PHOTO]:
        if area(crop.food) >= MIN_FOOD_SHARE * crop.food.size:
            odds = crop.coverage(view).ravel() ** 2
            places = rng.choice(odds.size, PLACES, p=odds / odds.sum(), replace=area(odds > 0) < PLACES)
            windows = _windows(places) * crop.coverage(view, siglip.PATCHES).ravel()
            yield Crop(crop.close_up.of_frame(photo, INPUT_PX), places, windows.astype(np.float32))


def _windows(places: Array) -> Array:
    centres = (np.c_[np.divmod(places, PATCHES)] + 0.5) / PATCHES
    patches = (np.c_[np.divmod(np.arange(siglip.PATCHES**2), siglip.PATCHES)] + 0.5) / siglip.PATCHES
    return np.asarray(np.exp(-np.square(centres[:, None] - patches).sum(axis=2) / (2 * WINDOW_SHARE**2)))


@torch.inference_mode()
def _sampled(
    crops: Sequence[Crop], teacher: siglip.LocalEmbedder, backbone: Backbone, rng: np.random.Generator
) -> tuple[Array, Array]:
    embeddings = teacher([crop.image for crop in crops], np.stack([crop.windows for crop in crops]))
    seen = torch.from_numpy(np.stack([as_a_station_sees(crop.image, rng) for crop in crops]))
    features = backbone(seen.to(best_device())).float().cpu().numpy()
    return np.stack([each[crop.places] for each, crop in zip(features, crops, strict=True)]), embeddings


def as_a_station_sees(image: Bgr, rng: np.random.Generator) -> Bgr:
    """Smaller, and in worse light. The teacher sees the crop at its best."""
    side_px = min(INPUT_PX, round(np.exp(rng.uniform(*np.log(SEEN_PX)))))
    gains = np.exp(rng.normal(0, 0.06, 3) + rng.uniform(-0.35, 0.1))
    small = cv2.transform(cv2.resize(image, (side_px, side_px), interpolation=cv2.INTER_AREA), np.diag(gains))
    return cv2.resize(small, (INPUT_PX, INPUT_PX))
