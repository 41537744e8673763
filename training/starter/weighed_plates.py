"""The weighed plates of Nutrition5k and ECUSTFD, as the starter model and DINOv2 see them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F

from platewatch.calibration.densities import Plate, PlateReader
from platewatch.calibration.weights_file import read_weights
from platewatch.deploy.arrays import Array, Bgr
from platewatch.deploy.inference.model_file import ModelFile
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.progress import with_progress
from platewatch.training.labelling.features import PatchFeatures

NUTRITION5K_CM2 = 5.957e-3 * 640 * 480  # of the table in each photo, by its paper
SITTING_S = 3000  # its dishes are named by the second, and one plate is often photographed as it fills
COIN_RADIUS_CM = 1.25
SINGLE_FRUIT_SAY = 0.1  # ECUSTFD is mostly whole fruit, which is a small part of a meal


@dataclass(frozen=True)
class PairedPlate(Plate):
    teacher_features: Sequence[Array] = ()  # DINOv2's, of the same cells


class PairedReader:
    def __init__(self, model: ModelFile) -> None:
        self._reader, self._teacher = PlateReader(model), PatchFeatures()

    def read(self, path: Path, photo: Bgr, table_cm2: float, grams: float, meal: object) -> PairedPlate:
        plate = self._reader.read(photo, np.array([[table_cm2]]), grams, meal)
        grid = torch.from_numpy(self._teacher.of_file(path)).float().permute(2, 0, 1)[None]
        resized = (F.interpolate(grid, cells.shape, mode="area")[0].permute(1, 2, 0).half() for cells in plate.cells)
        seen = [features.numpy()[cells] for features, cells in zip(resized, plate.cells, strict=True)]
        return PairedPlate(**vars(plate), teacher_features=seen)


def weighed_plates(reader: PairedReader, data: Path) -> tuple[list[PairedPlate], list[PairedPlate]]:
    """Nutrition5k's, and ECUSTFD's."""
    dishes, fruit = [], []
    folder = data / "train" / "nutrition5k"
    for path, weighed in with_progress(read_weights(folder / "ingredients.csv", folder / "images").items(), "Weighing"):
        sitting = int(path.stem.removeprefix("dish_")) // SITTING_S
        dishes.append(reader.read(path, read_photo(path), NUTRITION5K_CM2, weighed.grams, sitting))
    folder = data / "train" / "ecustfd"
    for path, weighed in with_progress(read_weights(folder / "weights.csv", folder / "images").items(), "Weighing"):
        if radius_px := _coin_radius_px(photo := read_photo(path)):
            table_cm2 = photo[..., 0].size * (COIN_RADIUS_CM / radius_px) ** 2
            plate = reader.read(path, photo, table_cm2, weighed.grams, meal=path.stem.rstrip("0123456789"))
            fruit.append(replace(plate, say=SINGLE_FRUIT_SAY))
    return [plate for plate in dishes if plate.area_cm2], [plate for plate in fruit if plate.area_cm2]


def _coin_radius_px(photo: Bgr) -> float | None:
    blue = cv2.GaussianBlur(photo[..., 0], (0, 0), 1)  # in which a coin stands out most from a wooden table
    circles = cv2.HoughCircles(blue, cv2.HOUGH_GRADIENT_ALT, 1, 20, param1=120, param2=0.85, minRadius=9, maxRadius=28)
    return None if circles is None else float(np.reshape(circles, (-1, 3))[:, 2].min())
