"""Finding a map's pose in a new observation, by the picture alone.

An outline shifts when a hand lies over it and shows no rotation, so outlines only suggest where to try.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Mask
from platewatch.deploy.meal.dishes.colours import edges_kept, log_of
from platewatch.deploy.meal.dishes.dish_map import DishMap
from platewatch.deploy.meal.dishes.patch import Patch, Pose, compose, zoom_of
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.perception.masks import area, dilate, erode
from platewatch.deploy.perception.observation import Observation
from platewatch.deploy.perception.outlines import Outline

MIN_EDGES = 12  # fewer say nothing
MIN_MATCHES, MATCH_RATIO = 6, 0.8  # Lowe's ratio test
SECTORS, RINGS = 120, 16
ECC_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3)


@dataclass(frozen=True)
class Fit:
    """How well a patch agrees with a map. None where too little is in view to tell."""

    patch: Patch
    rim: float | None  # the share of its edges that are in place
    food: float | None  # the correlation of the edges in the food that is there now

    @property
    def score(self) -> float:
        return (self.rim or 0.0) + 2 * max(self.food or 0.0, 0.0)

    def has_food_aligned(self, settings: MealSettings) -> bool:
        return self.food is not None and self.food >= settings.food_aligned

    def has_rim_in_place(self, settings: MealSettings) -> bool:
        return self.rim is not None and self.rim >= settings.rim_in_place


def fit_at(dish: DishMap, view: Observation, pose: Pose, settings: MealSettings) -> Fit:
    patch = Patch(view, pose, dish.size)
    rim = dish.rim[~patch.blocked.ravel()[dish.rim]]
    # A dish that has been moved stands against another background.
    kept = edges_kept(dish.first.edges[rim], patch.edges[rim], settings)
    kept |= edges_kept(dish.edges[rim], patch.edges[rim], settings)
    # The model may lose food that is still there, so where it finds none the map says where to look.
    in_view = dish.region & ~patch.blocked
    food = patch.food & in_view
    cells = np.flatnonzero(food if area(food) >= MIN_EDGES or dish.is_plate else dish.food & in_view)
    correlation = None
    if len(cells) >= MIN_EDGES:
        before, after = dish.edges[cells].ravel(), patch.edges[cells].ravel()
        correlation = float(before @ after / (np.linalg.norm(before) * np.linalg.norm(after) + 1e-6))
    return Fit(patch, float(kept.mean()) if len(rim) >= MIN_EDGES else None, correlation)


def refined(dish: DishMap, fit: Fit, motion: int, settings: MealSettings) -> Fit:
    """To a fraction of a cell, by ECC (Evangelidis and Psarakis, 2008), on what is alike in both."""
    patch = fit.patch
    alike = dilate(dish.region, 2) & ~patch.blocked & ~dish.never_seen & ~dish.movable
    alike &= ~erode(dish.food ^ patch.food, 1) if fit.has_food_aligned(settings) else True
    try:
        _, correction = cv2.findTransformECC(
            _detail(patch.picture), _detail(dish.picture), np.eye(2, 3, dtype=np.float32), motion, ECC_CRITERIA,
            alike.view(np.uint8), 3,
        )  # fmt: skip
    except cv2.error:  # it did not converge
        return fit
    better = fit_at(dish, patch.view, compose(patch.pose, cv2.invertAffineTransform(correction)), settings)
    return better if better.score > fit.score else fit


def _detail(picture: Array) -> Array:
    grey = log_of(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY))
    return np.asarray(grey - cv2.blur(grey, (11, 11)))


def fits_nearby(dish: DishMap, view: Observation, poses: Sequence[Pose], settings: MealSettings) -> Iterator[Fit]:
    """For a dish that has been nudged, or has moved as the others have."""
    return (refined(dish, fit_at(dish, view, pose, settings), cv2.MOTION_EUCLIDEAN, settings) for pose in poses)


def fits_by_features(dish: DishMap, last: Patch, view: Observation, settings: MealSettings) -> Iterator[Fit]:
    for motion in feature_motions(last.view, view, last.to_view(dilate(dish.region, 1))):
        if 1 / settings.max_zoom < zoom_of(motion) < settings.max_zoom:
            yield refined(dish, fit_at(dish, view, compose(motion, last.pose), settings), cv2.MOTION_AFFINE, settings)


def fits_on_outlines(
    dish: DishMap, view: Observation, outlines: Sequence[Outline], settings: MealSettings
) -> Iterator[Fit]:
    for outline in outlines:
        zoom = outline.area_px / dish.outline.area_px
        if outline.is_plate == dish.is_plate and 1 / settings.max_zoom < zoom < settings.max_zoom:
            pose = _turned_onto(dish, outline.centre, view, math.sqrt(zoom))
            yield refined(dish, fit_at(dish, view, pose, settings), cv2.MOTION_AFFINE, settings)


def fit_turned(dish: DishMap, fit: Fit, settings: MealSettings) -> Fit:
    """For a dish whose rim is in place, and which can only have been turned."""
    pose, view = fit.patch.pose, fit.patch.view
    centre = pose @ (*(dish.outline.centre - dish.first.pose[:, 2]), 1)
    turned = fit_at(dish, view, _turned_onto(dish, centre, view, math.sqrt(zoom_of(pose))), settings)
    is_other = dish.has_moved(turned.patch.pose, pose)
    return refined(dish, turned, cv2.MOTION_EUCLIDEAN, settings) if is_other else fit


def feature_motions(earlier: Observation, later: Observation, where: Mask) -> Iterator[Pose]:
    """How the things in one place have moved between two observations, and then how the whole scene has."""
    (points, descriptors), (later_points, later_descriptors) = earlier.features, later.features
    if min(len(points), len(later_points)) < MIN_MATCHES:
        return
    nearest = cv2.BFMatcher().knnMatch(descriptors, later_descriptors, k=2)
    pairs = [(a.queryIdx, a.trainIdx) for a, b in nearest if a.distance < MATCH_RATIO * b.distance]
    sources, targets = (side[[pair[n] for pair in pairs]] for n, side in enumerate((points, later_points)))
    is_there = where[sources[:, 1].astype(int), sources[:, 0].astype(int)]
    for chosen in (is_there, np.ones_like(is_there)):
        if area(chosen) >= MIN_MATCHES:
            motion, agree = cv2.estimateAffinePartial2D(sources[chosen], targets[chosen], ransacReprojThreshold=1.5)
            if motion is not None and agree.sum() >= MIN_MATCHES:
                yield motion


def _turned_onto(dish: DishMap, place: Array, view: Observation, scale: float) -> Pose:
    """The pose that centres the map on a place, at the turn at which the two pictures agree best."""
    centre = dish.outline.centre - dish.first.pose[:, 2]

    def turned(angle_deg: float) -> Pose:
        pose = cv2.getRotationMatrix2D(tuple(centre), angle_deg, scale)
        pose[:, 2] += place - centre
        return np.asarray(pose)

    radius = 0.8 * dish.radius
    spectra = []
    for picture in (dish.picture, Patch(view, turned(0), dish.size).picture):
        rings = cv2.warpPolar(
            picture, (RINGS, SECTORS), tuple(centre), radius, cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
        )
        # Only what varies around the dish says how it has turned, and fine detail says it best.
        spectra.append(np.fft.rfft(rings - cv2.blur(rings, (1, SECTORS // 8 + 1)), axis=0))
    agreement = np.fft.irfft((spectra[0] * spectra[1].conj()).sum(axis=(1, 2)), SECTORS)
    return turned(360 * int(agreement.argmax()) / SECTORS)
