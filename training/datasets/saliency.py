"""Where in each photo something stands out: from a user's maps, or the starter model's probability of food."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

from platewatch.deploy.arrays import Array, Bgr, size_of
from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.errors import UserError
from platewatch.deploy.files import replacing
from platewatch.deploy.inference.classes import Role, role_table
from platewatch.deploy.inference.model_file import read_model
from platewatch.deploy.media.photo_index import PhotoIndex
from platewatch.deploy.media.photos import list_photos, read_photo
from platewatch.deploy.progress import with_progress
from platewatch.training.datasets.folder import Example
from platewatch.training.datasets.photo_cache import PhotoCache
from platewatch.training.models.catalogue import load_network

Source = Callable[[Example, Bgr], Array]  # from 0 to 1, at any size


class SaliencyMaps:
    def __init__(self, source: str, examples: Sequence[Example], photos: PhotoCache) -> None:
        saliency = _from_starter() if source.casefold() == "starter" else _from_folder(Path(source), examples)
        self._paths = {example: photos.folder / f"saliency-{n}.png" for n, example in enumerate(examples)}
        for example, path in with_progress(self._paths.items(), "Reading saliency"):
            if not path.exists():
                photo = photos.read(example)[0]
                levels = np.rint(1 + 254 * cv2.resize(saliency(example, photo), size_of(photo))).astype(np.uint8)
                with replacing(path) as partial:
                    cv2.imencode(".png", levels)[1].tofile(partial)

    def of(self, example: Example) -> Array:
        return np.asarray(cv2.imdecode(np.fromfile(self._paths[example], np.uint8), cv2.IMREAD_GRAYSCALE))


def _from_folder(folder: Path, examples: Sequence[Example]) -> Source:
    maps = PhotoIndex(list_photos(folder))
    if missing := [example.photo.name for example in examples if not maps.find(example.photo.stem)]:
        raise UserError(f"{folder} has no saliency map for: {', '.join(missing)}. Name each like its photo.")

    def read(example: Example, _photo: Bgr) -> Array:
        grey = read_photo(maps.find(example.photo.stem) or folder)[..., 1].astype(np.float32)
        return grey if grey.max() <= 1 else grey / 255

    return read


def _from_starter() -> Source:
    network = load_network(STARTER_MODEL).eval()
    info = read_model(STARTER_MODEL).info
    is_food = torch.from_numpy(role_table(info.classes, Role.FOOD)[: len(info.classes)])

    @torch.no_grad()
    def predict(_example: Example, photo: Bgr) -> Array:
        image = cv2.resize(photo, info.resize.input_size(size_of(photo)))
        scores = network(torch.from_numpy(image)[None])["scores"][0]
        return np.asarray((scores[is_food].amax(dim=0) - scores[~is_food].logsumexp(dim=0)).sigmoid().numpy())

    return predict
