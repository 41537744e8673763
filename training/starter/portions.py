"""The starter model's mass output, from the weighed plates of Nutrition5k and ECUSTFD."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from calibration.densities import Plate, PlateReader, cross_validated, fit_layer, interval_from
from calibration.mass_output import with_mass
from calibration.weights_file import read_weights
from deploy.arrays import Bgr
from deploy.inference.model_file import ModelFile
from deploy.photos import read_photo
from deploy.progress import with_progress

NUTRITION5K_CM2 = 5.957e-3 * 640 * 480  # of the table in each photo, by its paper
SITTING_S = 3000  # its dishes are named by the second, and one plate is often photographed as it fills
COIN_RADIUS_CM = 1.25
SINGLE_FRUIT_SAY = 0.1  # ECUSTFD is mostly whole fruit, which is a small part of a meal


def weighed_plates(model: ModelFile, data: Path) -> tuple[list[Plate], list[Plate]]:
    """Nutrition5k's, and ECUSTFD's."""
    reader = PlateReader(model)
    dishes = []
    fruit = []
    folder = data / "train" / "nutrition5k"
    for path, weighed in with_progress(read_weights(folder / "ingredients.csv", folder / "images").items(), "Weighing"):
        sitting = int(path.stem.removeprefix("dish_")) // SITTING_S
        dishes.append(reader.read(read_photo(path), np.array([[NUTRITION5K_CM2]]), weighed.grams, sitting))
    folder = data / "train" / "ecustfd"
    for path, weighed in with_progress(read_weights(folder / "weights.csv", folder / "images").items(), "Weighing"):
        if radius_px := _coin_radius_px(photo := read_photo(path)):
            table_cm2 = np.array([[photo[..., 0].size * (COIN_RADIUS_CM / radius_px) ** 2]])
            plate = reader.read(photo, table_cm2, weighed.grams, meal=path.stem.rstrip("0123456789"))
            fruit.append(replace(plate, say=SINGLE_FRUIT_SAY))
    return [plate for plate in dishes if plate.area_cm2], [plate for plate in fruit if plate.area_cm2]


def with_portions(model: ModelFile, data: Path) -> ModelFile:
    dishes, fruit = weighed_plates(model, data)
    estimates = cross_validated(dishes + fruit, None)[0][: len(dishes)]
    return with_mass(
        model, fit_layer(dishes + fruit, None), interval_from(np.array([d.grams for d in dishes]), estimates)
    )


def _coin_radius_px(photo: Bgr) -> float | None:
    blue = cv2.GaussianBlur(photo[..., 0], (0, 0), 1)  # in which a coin stands out most from a wooden table
    circles = cv2.HoughCircles(blue, cv2.HOUGH_GRADIENT_ALT, 1, 20, param1=120, param2=0.85, minRadius=9, maxRadius=28)
    return None if circles is None else float(np.reshape(circles, (-1, 3))[:, 2].min())
