"""Amount against area, on weighed plates: python -m benchmarks.portions"""

import csv
import math
from functools import partial

import numpy as np
from scipy.stats import binomtest, bootstrap

from platewatch.calibration.densities import cross_validated, fit_layer, relative_error
from platewatch.calibration.weights_file import read_weights
from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.choices import BasisChoice
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.meal.comparison import compare_views
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.perception.camera_file import CameraCalibration
from platewatch.deploy.perception.viewer import Placement, Viewer
from platewatch.training.starter.portions import taught_layer, unweighed_plates
from platewatch.training.starter.weighed_plates import NUTRITION5K_CM2, PairedReader, weighed_plates
from tests.support.running import DATA

FOLDER = DATA / "eval" / "nutrition5k"


def with_95(statistic, *samples):
    low, high = bootstrap(
        samples, statistic, paired=True, vectorized=False, method="percentile", random_state=0
    ).confidence_interval
    return f"{100 * statistic(*samples):.1f} ({100 * low:.1f} to {100 * high:.1f})"


def any_pair_error(grams, estimates):
    """The lighter of any two dishes, taken as what is left of the heavier."""
    shares = np.minimum(estimates / estimates[:, None], 1) - grams / grams[:, None]
    return np.abs(shares)[grams[:, None] > grams].mean()


def main():
    segmenter = Segmenter(STARTER_MODEL)
    reader = PairedReader(segmenter.model)
    dishes, fruit = weighed_plates(reader, DATA)
    fit = partial(taught_layer, unweighed=unweighed_plates(reader, DATA))
    grams = np.array([plate.grams for plate in dishes + fruit])
    plain = np.concatenate(
        [cross_validated(plates, fit_layer)[1] for plates in (dishes, fruit)]
    )  # each set its own density
    for name, estimates in (("amount", cross_validated(dishes + fruit, fit)[0]), ("area", plain)):
        parts = [(grams[part], estimates[part]) for part in (np.s_[: len(dishes)], np.s_[len(dishes) :])]
        print(
            f"train, cross-validated, {name}: {len(dishes)} dishes {relative_error(*parts[0]):.1%},",
            f"pairs {any_pair_error(*parts[0]):.1%}, {len(fruit)} ECUSTFD {relative_error(*parts[1]):.1%}",
        )

    mm_per_px = 10 * math.sqrt(NUTRITION5K_CM2 / (640 * 480))
    flat = {"camera_matrix": np.eye(3).tolist(), "table_from_image": np.diag([mm_per_px, mm_per_px, 1]).tolist()}
    placement = Placement(CameraCalibration(image_size=(640, 480), distortion=[0] * 5, error_px=0, **flat))

    def compare(before, after, basis=BasisChoice.AUTO):
        viewer = Viewer(segmenter, placement, basis)
        return compare_views(
            *(viewer.view(read_photo(FOLDER / "images" / f"{n}.webp")) for n in (before, after)), MealSettings()
        )

    pairs = list(csv.DictReader((FOLDER / "pairs.csv").read_text().splitlines()))
    truth = np.array([float(pair["after_g"]) / float(pair["before_g"]) for pair in pairs])
    shares = {
        basis: np.array([compare(p["before"], p["after"], basis).remaining for p in pairs])
        for basis in (BasisChoice.AMOUNT, BasisChoice.AREA)
    }
    by_amount, by_area = (np.abs(share - truth) for share in shares.values())
    print(truth.round(2), *shares.values(), sep="\n")
    print(
        f"eval, {len(pairs)} pairs, points off: amount",
        with_95(np.mean, by_amount),
        "area",
        with_95(np.mean, by_area),
        "gain",
        with_95(np.mean, by_area - by_amount),
    )

    weighed = read_weights(FOLDER / "ingredients.csv", FOLDER / "images")
    results = [compare(photo.stem, photo.stem) for photo in weighed]
    grams = np.array([plate.grams for plate in weighed.values()])
    found = [result.served_grams for result in results]
    estimates = np.array([each.estimate if each else 0 for each in found])
    areas = np.array([result.area_cm2 or 0 for result in results]) * np.median([d.grams / d.area_cm2 for d in dishes])
    print(
        f"eval, {len(grams)} dishes, percent off: amount",
        with_95(relative_error, grams, estimates),
        "area",
        with_95(relative_error, grams, areas),
    )
    inside = sum(bool(each and each.low <= true <= each.high) for each, true in zip(found, grams, strict=True))
    print(f"{inside} inside {segmenter.model.info.grams_interval}:", binomtest(inside, len(grams)).proportion_ci())


if __name__ == "__main__":
    main()
