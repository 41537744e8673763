"""The starter model's mass output.

A few hundred weights are enough to fit a linear layer on DINOv2's features, which are too slow to run. That layer then
teaches one with a hidden layer, on the starter model's features, on many photos that nobody weighed.
"""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

from platewatch.calibration.densities import cross_validated, fit_layer, interval_from
from platewatch.calibration.mass_output import MassLayer, with_mass
from platewatch.deploy.inference.model_file import ModelFile
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.progress import with_progress
from platewatch.deploy.sampling import spread
from platewatch.training.starter.sources import SOURCES
from platewatch.training.starter.weighed_plates import PairedPlate, PairedReader, weighed_plates

UNWEIGHED_PHOTOS = {"meals": 900, "plate-waste": 40, "plate-outlines": 100, "clearplate": 100, "robot-plates": 30}
SQUARE = (384, 384)  # one shape for them all, so that the model is loaded once
CELLS_PER_VIEW, HIDDEN_UNITS, EPOCHS = 100, 48, 30
TEACHER_PULL, STUDENT_PULL = 36.0, 16.0  # in plates


def with_portions(model: ModelFile, data: Path) -> ModelFile:
    reader = PairedReader(model)
    dishes, fruit = weighed_plates(reader, data)
    fit = partial(taught_layer, unweighed=unweighed_plates(reader, data))
    estimates = cross_validated(dishes + fruit, fit)[0][: len(dishes)]
    return with_mass(model, fit(dishes + fruit), interval_from(np.array([dish.grams for dish in dishes]), estimates))


def unweighed_plates(reader: PairedReader, data: Path) -> list[PairedPlate]:
    paths = [path for name, count in UNWEIGHED_PHOTOS.items() for path in spread(SOURCES[name].photos(data), count)]
    return [
        reader.read(path, cv2.resize(read_photo(path), SQUARE), table_cm2=1.0, grams=math.nan, meal=None)
        for path in with_progress(paths, "Reading features")
    ]


def taught_layer(weighed: Sequence[PairedPlate], unweighed: Sequence[PairedPlate]) -> MassLayer:
    as_teacher_sees = [
        replace(plate, features=[plate.teacher_features[0].astype(np.float32)], areas_cm2=plate.areas_cm2[:1])
        for plate in weighed
    ]
    teacher = fit_layer(as_teacher_sees, pull_plates=TEACHER_PULL)
    return fit_layer(weighed, _student_of(teacher, [*weighed, *unweighed]), STUDENT_PULL)


def _student_of(teacher: MassLayer, plates: Sequence[PairedPlate]) -> MassLayer:
    rng = np.random.default_rng(0)
    features, log_densities = [], []
    for plate in plates:
        for ours, theirs in zip(plate.features, plate.teacher_features, strict=True):
            chosen = rng.permutation(len(ours))[:CELLS_PER_VIEW]
            features.append(ours[chosen])
            log_densities.append(teacher(theirs[chosen]))
    scaler = StandardScaler()
    student = MLPRegressor(
        hidden_layer_sizes=[HIDDEN_UNITS],
        batch_size=2048,
        learning_rate_init=4e-3,
        max_iter=EPOCHS,
        tol=0,
        random_state=0,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        student.fit(scaler.fit_transform(np.concatenate(features)), np.concatenate(log_densities))
    weights = student.coefs_[0] / scaler.scale_[:, None]
    hidden = (weights, student.intercepts_[0] - scaler.mean_ @ weights)
    return MassLayer(student.coefs_[1][:, 0], float(student.intercepts_[1][0]), hidden)
