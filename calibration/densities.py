"""Fitting the mass layer to weighed plates, and finding out how far it can be trusted."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TypeVar

import cv2
import numpy as np

from platewatch.calibration.mass_output import DENSITIES, FeatureReader, MassLayer
from platewatch.deploy.arrays import Array, Bgr, Mask, size_of
from platewatch.deploy.inference.classes import Role, role_table
from platewatch.deploy.inference.mass import GramsInterval
from platewatch.deploy.inference.model_file import ModelFile

ZOOMS = (1.0, 0.75, 0.5)  # so that the layer does not depend on how much of the frame a plate fills
FOLDS, ROUNDS = 5, 8
PULL = 4.0  # towards the layer that it starts from, as if by this many plates
OUTLIER_FROM = 0.2  # of the logarithm of a weight
COVERAGE = 0.9


@dataclass(frozen=True)
class Plate:
    """For each zoom, the features of the cells that hold food and the area of food in each."""

    features: list[Array]
    areas_cm2: list[Array]
    grams: float
    meal: object  # plates of one meal are left out of a fit together
    say: float = 1.0
    cells: Sequence[Mask] = ()  # for each zoom, which cells of the photo those are

    @property
    def area_cm2(self) -> float:
        return float(self.areas_cm2[0].sum())

    def estimate(self, layer: MassLayer) -> float:
        return float(self.areas_cm2[0] @ np.exp(layer(self.features[0])).clip(*DENSITIES))


AnyPlate = TypeVar("AnyPlate", bound=Plate)


class PlateReader:
    def __init__(self, model: ModelFile) -> None:
        self._rule = model.info.resize
        self._is_food = role_table(model.info.classes, Role.FOOD)
        self._reader = lru_cache(4 * len(ZOOMS))(partial(FeatureReader, model))

    def read(self, photo: Bgr, table_cm2: Array, grams: float, meal: object) -> Plate:
        """`table_cm2` is a map of the photo, at any size, of the table's area under each cell."""
        all_features, all_areas, cells = [], [], []
        for zoom in ZOOMS:
            rule = self._rule.model_copy(update={"width": round(self._rule.width * zoom**2)})
            size = rule.input_size(size_of(photo))
            classes, features = self._reader(size).read(cv2.resize(photo, size, interpolation=cv2.INTER_AREA))
            food_cm2 = cv2.resize(table_cm2, classes.shape[::-1]) * self._is_food[classes] * table_cm2.size
            areas = cv2.resize(food_cm2, size_of(features), interpolation=cv2.INTER_AREA) / features[..., 0].size
            all_features.append(features[areas > 0])
            all_areas.append(areas[areas > 0])
            cells.append(areas > 0)
        return Plate(all_features, all_areas, grams, meal, cells=cells)


def by_area(plates: Sequence[Plate]) -> MassLayer:
    """One density for all food."""
    density = np.median([plate.grams / plate.area_cm2 for plate in plates])
    return MassLayer(np.zeros(plates[0].features[0].shape[1]), math.log(density))


def fit_layer(plates: Sequence[Plate], start: MassLayer | None = None, pull_plates: float = PULL) -> MassLayer:
    """Gauss-Newton on the logarithm of each plate's weight, with outliers held back."""
    start = start or by_area(plates)
    views = [(start.inputs(f), a, p) for p in plates for f, a in zip(p.features, p.areas_cm2, strict=True) if a.size]
    spread = np.concatenate([start.inputs(plate.features[0][::5]) for plate in plates]).var(axis=0).mean()
    pull = np.diag([*np.full(len(start.weights), pull_plates * spread), 1e-6])
    first = now = np.concatenate([start.weights, [start.bias]])
    for _ in range(ROUNDS):
        slopes, misses, says = [], [], []
        for features, areas_cm2, plate in views:
            grams = areas_cm2 * np.exp(features @ now[:-1] + now[-1])
            slopes.append(np.concatenate([grams @ features / grams.sum(), [1]]))
            misses.append(math.log(plate.grams / grams.sum()))
            says.append(plate.say / len(plate.features) * min(1, OUTLIER_FROM / (abs(misses[-1]) + 1e-9)))
        weighted = np.transpose(slopes) * says
        now = now + np.linalg.solve(weighted @ slopes + pull, weighted @ misses - pull @ (now - first))
    return replace(start, weights=now[:-1], bias=float(now[-1]))


def cross_validated(plates: Sequence[AnyPlate], fit: Callable[[list[AnyPlate]], MassLayer]) -> tuple[Array, Array]:
    """Each plate's grams by a layer that was fitted without its meal, and by area alone."""
    meals = list(dict.fromkeys(plate.meal for plate in plates))
    folds = dict(zip(meals, np.random.default_rng(0).permutation(len(meals)) % FOLDS, strict=True))
    rests = {fold: [plate for plate in plates if folds[plate.meal] != fold] for fold in set(folds.values())}
    layers = {fold: (fit(rest), by_area(rest)) for fold, rest in rests.items()}
    fitted, plain = np.transpose([[plate.estimate(layer) for layer in layers[folds[plate.meal]]] for plate in plates])
    return fitted, plain


def relative_error(grams: Array, estimates: Array) -> float:
    """The mean error over the mean weight, as Nutrition5k reports it."""
    return float(np.abs(estimates - grams).mean() / grams.mean())


def interval_from(grams: Array, estimates: Array) -> GramsInterval:
    """Conformal: by the rank of the cross-validated misses. Few plates can only promise a lower coverage."""
    misses = np.sort(np.abs(np.log(grams / estimates)))
    rank = min(math.ceil(COVERAGE * (len(misses) + 1)), len(misses))
    factor = math.exp(misses[rank - 1])
    coverage = min(COVERAGE, math.floor(100 * rank / (len(misses) + 1)) / 100)
    return GramsInterval(low=1 / factor, high=factor, coverage=coverage)
