"""`platewatch calibrate portions`: teach a model what a kitchen's own foods weigh."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from platewatch.calibration.densities import (
    FOLDS,
    Plate,
    PlateReader,
    cross_validated,
    fit_layer,
    interval_from,
    relative_error,
)
from platewatch.calibration.mass_output import MassLayer, stored_layer, with_mass
from platewatch.calibration.model_copy import require_room_for, write_calibrated
from platewatch.calibration.weights_file import read_weights
from platewatch.deploy.arrays import Array, Bgr, size_of
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.mass import GramsInterval
from platewatch.deploy.inference.model_file import read_model
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.media.pictures import fit_within
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.perception.camera_file import CameraCalibration
from platewatch.deploy.perception.landmarks import MoveDetector
from platewatch.deploy.perception.outlines import find_outlines
from platewatch.deploy.perception.viewer import Viewer
from platewatch.deploy.progress import console, with_progress

Scale = Callable[[Bgr], Array]  # from a photo to a map of the table's cm² under each cell

MAKER = "calibrate portions"
MIN_PLATES = 10
USUAL_GRAMS_PER_CM2 = 1.3


@dataclass(frozen=True)
class Result:
    """Errors are cross-validated: the mean miss over the mean weight."""

    photos: int
    error: float
    error_before: float | None
    error_by_area: float
    interval: GramsInterval | None
    plot: Path


def scale_by_calibration(calibration: CameraCalibration) -> Scale:
    moves = MoveDetector(calibration.landmarks) if calibration.landmarks else None
    table_cm2 = calibration.on_grid((64, 48))[2]

    def scale(photo: Bgr) -> Array:
        calibration.require_fit(size_of(photo))
        if moves and not moves.is_in_place(fit_within(photo, 640)):
            raise UserError("it was not taken from where the camera was calibrated")
        return table_cm2

    return scale


def scale_by_plate(viewer: Viewer, plate_mm: float) -> Scale:
    def scale(photo: Bgr) -> Array:
        view = viewer.view(photo)
        plates = [outline for outline in find_outlines(view) if outline.is_plate]
        if not plates or plates[0].is_cut_off:
            raise UserError("no whole plate is in view")
        return np.array([[np.pi * (plate_mm / 20) ** 2 * view.labels.size / plates[0].area_px]])

    return scale


def calibrate_portions(model_path: Path, images: Path, weights: Path, scale: Scale | None, out: Path) -> Result:
    """With no scale the camera is taken to be fixed. That tells foods apart, but not how many grams lie on a cm²."""
    model = read_model(model_path)
    require_room_for(model, out, MAKER)
    plot = out.with_name(f"{out.stem}.portions.png")
    OutputFolder(out.parent, MAKER).require_room([plot])
    reader = PlateReader(model)
    start = stored_layer(model)
    plates = []
    for path, weighed in with_progress(read_weights(weights, images).items(), "Reading photos"):
        photo = read_photo(path, 1280)
        try:
            plate = reader.read(photo, scale(photo) if scale else np.ones((1, 1)), weighed.grams, weighed.meal)
            if not plate.area_cm2:
                raise UserError("the model finds no food in it")
            plates.append(plate)
        except UserError as problem:
            console.print(f"Left out {path.name}: {problem}", style="yellow")
    if len(plates) < MIN_PLATES or len({plate.meal for plate in plates}) < FOLDS:
        raise UserError(f"It takes {MIN_PLATES} weighed photos of {FOLDS} meals or more; {len(plates)} could be used.")
    plates = plates if scale else _at_likely_scale(plates, start)
    grams = np.array([plate.grams for plate in plates])
    estimates, by_area = cross_validated(plates, partial(fit_layer, start=start))
    interval = interval_from(grams, estimates) if scale else model.info.grams_interval
    write_calibrated(with_mass(model, fit_layer(plates, start), interval), out, MAKER)
    before = relative_error(grams, np.array([plate.estimate(start) for plate in plates])) if start else None
    _plot(plot, grams, estimates, by_area)
    return Result(len(plates), relative_error(grams, estimates), before, relative_error(grams, by_area), interval, plot)


def _at_likely_scale(plates: list[Plate], start: MassLayer | None) -> list[Plate]:
    expected = [plate.estimate(start) if start else USUAL_GRAMS_PER_CM2 * plate.area_cm2 for plate in plates]
    photo_cm2 = np.median([plate.grams for plate in plates] / np.array(expected))
    return [replace(plate, areas_cm2=[photo_cm2 * areas for areas in plate.areas_cm2]) for plate in plates]


def _plot(path: Path, grams: Array, estimates: Array, by_area: Array) -> None:
    figure = Figure((5.5, 5.5), layout="constrained")
    axes = figure.subplots()
    most = 1.05 * max(grams.max(), estimates.max())
    axes.axline((0, 0), slope=1, color="#888", linewidth=1)
    axes.scatter(
        grams, by_area, marker="x", color="#e69f00", label=f"by area alone: {relative_error(grams, by_area):.0%} off"
    )
    axes.scatter(grams, estimates, color="#0072b2", label=f"fitted: {relative_error(grams, estimates):.0%} off")
    axes.set(xlabel="weighed, g", ylabel="estimated without that meal, g", xlim=(0, most), ylim=(0, most))
    axes.legend()
    with OutputFolder(path.parent, MAKER).writing(path) as unfinished:
        figure.savefig(unfinished)
