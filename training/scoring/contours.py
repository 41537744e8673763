"""ODS, OIS and AP (Arbeláez et al., 2011) of predicted contours."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree

from platewatch.deploy.arrays import Array, Mask
from platewatch.training.datasets.contour_planes import CONTOUR, UNKNOWN
from platewatch.training.scoring.boundaries import TOLERANCE

THRESHOLDS = np.linspace(0.05, 0.95, 19)


def thinned(strength: Array) -> Array:
    """Only the crest of each ridge."""
    smooth = cv2.GaussianBlur(strength, (0, 0), 1.5)
    xx, xy, yy = (cv2.Sobel(smooth, cv2.CV_32F, *order, ksize=5) for order in ((2, 0), (1, 1), (0, 2)))
    across = np.arctan2(-2 * xy, yy - xx) / 2
    rows, columns = np.indices(strength.shape, np.float32)
    strength = strength * (xx + yy < 0)  # on a flank the steepest bend is along the ridge, and says nothing
    for side in (1, -1):
        beside = cv2.remap(smooth, columns + side * np.cos(across), rows + side * np.sin(across), cv2.INTER_LINEAR)
        strength = strength * (smooth >= beside)
    return strength


def matched_count(truth: Mask, predicted: Mask) -> int:
    """One to one, so that a thick or doubled line gains nothing."""
    if not (truth.any() and predicted.any()):
        return 0
    tolerance_px = max(1.5, TOLERANCE * math.hypot(*truth.shape))
    trees = KDTree(np.argwhere(truth)), KDTree(np.argwhere(predicted))
    near = trees[0].sparse_distance_matrix(trees[1], tolerance_px, output_type="coo_matrix")
    near.data[:] = 1
    return int((maximum_bipartite_matching(near.tocsr()) >= 0).sum())


@dataclass
class ContourScores:
    counts: list[Array] = field(default_factory=list)  # by photo: thresholds x (matched, predicted, true)

    def add(self, plane: Array, crests: Array) -> None:
        truth = plane == CONTOUR
        found = [(crests >= threshold) & (plane != UNKNOWN) for threshold in THRESHOLDS]
        self.counts.append(np.array([(matched_count(truth, each), each.sum(), truth.sum()) for each in found]))

    def scores(self) -> dict[str, float]:
        pooled = np.sum(self.counts, axis=0)
        each_at_its_best = np.sum([counts[_f1(counts).argmax()] for counts in self.counts], axis=0)
        precision, recall = (pooled[:, 0] / np.maximum(pooled[:, column], 1) for column in (1, 2))
        best_precision = [precision[recall >= least].max(initial=0) for least in np.linspace(0.01, 1, 100)]
        return {
            "ods": float(_f1(pooled).max()),
            "ois": float(_f1(each_at_its_best)),
            "ap": float(np.mean(best_precision)),
        }


def _f1(counts: Array) -> Array:
    return np.asarray(2 * counts[..., 0] / np.maximum(counts[..., 1] + counts[..., 2], 1))
