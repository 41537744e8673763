"""Smooth surfaces through a depth image's points: the table's plane, and a dish under its food."""

import numpy as np

from platewatch.deploy.arrays import Array

PLANE_ROUNDS, PLANE_POINTS = 6, 600
PLANE_NOISE_MM = 1.5
SPLINE_BLOCKS = 16  # across a dish; each gives the spline one point
SPLINE_SMOOTHING = 3e-3  # it follows a rim, but not the ripples of a stereo camera
TREND_RIDGES = np.array([1e-3, 1e-6, 1e-6, 1e-6])  # of its hollow, tilt and height, for points that lie in a line
STRAY_MM = 8.0  # from the spline: a handle, a hand, or food that the model has missed


def plane_through(points_mm: Array) -> Array:
    """The `p` for which `p @ point` is 1. It follows most of the points, and ignores what stands on the plane."""
    points = points_mm[:: max(1, len(points_mm) // PLANE_POINTS)]
    weights = np.ones(len(points))
    for _ in range(PLANE_ROUNDS):
        plane = np.linalg.lstsq(points * weights[:, None], weights, rcond=None)[0]
        off_mm = np.abs(points @ plane - 1) / np.linalg.norm(plane)
        weights = 1 / (1 + (off_mm / max(PLANE_NOISE_MM, float(np.median(off_mm)))) ** 2)
    return np.asarray(plane)


def spline_through(places: Array, heights_mm: Array, wanted: Array) -> Array:
    """The heights at the wanted places, of a thin-plate spline on top of a paraboloid such as a bowl is."""
    origin, extent = places.mean(axis=0), max(float(np.ptp(places, axis=0).max()), 1.0)
    places, wanted = (places - origin) / extent, (wanted - origin) / extent
    blocks = np.unique(np.floor(places * SPLINE_BLOCKS) @ (1, 4 * SPLINE_BLOCKS), return_inverse=True)[1]
    counts = np.bincount(blocks)
    x, y, heights = (np.bincount(blocks, each) / counts for each in (*places.T, heights_mm))
    knots, slack = np.c_[x, y], SPLINE_SMOOTHING * counts.max() / counts
    terms = _terms(knots, knots)
    bordered = np.block([[terms], [terms[:, len(knots) :].T, np.zeros((len(TREND_RIDGES),) * 2)]])
    for _ in range(2):
        factors = np.linalg.solve(bordered + np.diag(np.r_[slack, -TREND_RIDGES]), np.r_[heights, 0 * TREND_RIDGES])
        slack = slack * (1 + (np.abs(terms @ factors - heights) / STRAY_MM * 3) ** 4)
    return np.asarray(_terms(wanted, knots) @ factors)


def _terms(places: Array, knots: Array) -> Array:
    squares = np.maximum((places**2).sum(axis=1)[:, None] - 2 * places @ knots.T + (knots**2).sum(axis=1), 1e-12)
    return np.asarray(np.c_[squares * np.log(squares) / 2, (places**2).sum(axis=1), places, np.ones(len(places))])
