"""One frame as the meal logic sees it: a class map, and a picture of the same small size."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Bgr, ClassMap, Mask, Size
from platewatch.deploy.inference.classes import Role, SegmentClass, indices_with_role, role_table
from platewatch.deploy.inference.mass import GRAMS_PER_CM2_PER_LEVEL, GramsInterval
from platewatch.deploy.perception.picture_problems import picture_problem

PIXEL_BUDGET = 16_000  # distances in the meal logic are in pixels of a map no larger than this
ROLE_CODES = {role: code for code, role in enumerate(Role)}
MAX_FEATURES = 400

Basis = Literal["area", "amount", "volume"]


class Roles:
    """Look-up tables from a model's class indices to their roles."""

    def __init__(self, classes: Sequence[SegmentClass], groups_follow_names: bool = False) -> None:
        self.groups_follow_names = groups_follow_names
        self.names = [segment_class.name for segment_class in classes]
        self.knows_plates = bool(indices_with_role(classes, Role.PLATE))
        self.tables = {role: role_table(classes, role).view(np.uint8) for role in Role}
        self.codes = np.zeros(256, np.uint8)
        self.codes[: len(classes)] = [ROLE_CODES[segment_class.role] for segment_class in classes]

    def mask(self, labels: ClassMap, role: Role) -> Mask:
        return cv2.LUT(labels, self.tables[role]).view(bool)


@dataclass(frozen=True, eq=False)
class Ground:
    """Where each pixel of a view lies on the table, and how much of the table it covers."""

    x_mm: Array
    y_mm: Array
    area_cm2: Array
    grams_interval: GramsInterval | None


@dataclass(frozen=True, eq=False)
class Relief:
    """What a depth image adds, cell by cell. The last two are None if it has too many holes."""

    heights_mm: Array  # of food above its dish; NaN elsewhere
    covers: Mask  # whatever is too high above a dish to lie on it
    thickness_cm: Array | None = None  # millilitres for each cm² of a dish
    volume_ml: float | None = None  # of all the food in view


@dataclass(frozen=True, eq=False)
class Observation:
    roles: Roles
    labels: ClassMap
    picture: Bgr
    grey: Array  # twice as wide and high
    frame_size: Size
    problem: str | None  # why nothing in this frame can be trusted
    mass: Array | None = None  # the model's output of that name, at its own size
    ground: Ground | None = None  # while a calibration holds
    region: tuple[float, float, float, float] = (0, 0, 1, 1)  # a dish whose centre is elsewhere is someone else's
    hidden: Mask | None = None  # by the robot's own fork, or by what the depth shows above a dish
    relief: Relief | None = None
    is_by_volume: bool = False

    @classmethod
    def of(
        cls, roles: Roles, labels: ClassMap, image: Bgr, frame_size: Size, mass: Array | None = None
    ) -> "Observation":
        """`image` is the network's input."""
        while labels.size > PIXEL_BUDGET:
            labels = np.ascontiguousarray(labels[::2, ::2])
        height, width = labels.shape
        doubled = cv2.resize(image, (2 * width, 2 * height), interpolation=cv2.INTER_AREA)
        picture = cv2.resize(doubled, (width, height), interpolation=cv2.INTER_AREA)
        grey = cv2.cvtColor(doubled, cv2.COLOR_BGR2GRAY)
        return cls(roles, labels, picture, grey, frame_size, picture_problem(picture, grey), mass)

    @property
    def frame_px_per_px(self) -> float:
        return self.frame_size[0] * self.frame_size[1] / int(self.labels.size)

    @property
    def basis(self) -> Basis:
        return "volume" if self.is_by_volume else "area" if self.mass is None else "amount"

    @cached_property
    def food(self) -> Mask:
        return self.roles.mask(self.labels, Role.FOOD)

    @cached_property
    def plate(self) -> Mask:
        return self.roles.mask(self.labels, Role.PLATE)

    @cached_property
    def drink(self) -> Mask:
        return self.roles.mask(self.labels, Role.DRINK)

    @cached_property
    def utensil(self) -> Mask:
        utensil = self.roles.mask(self.labels, Role.UTENSIL)
        return utensil if self.hidden is None else utensil | self.hidden

    @cached_property
    def occluder(self) -> Mask:
        return self.roles.mask(self.labels, Role.OCCLUDER)

    @cached_property
    def tableware(self) -> Mask:
        """Dishes, with what is served in them."""
        return self.plate | self.food | self.drink

    @cached_property
    def density(self) -> Array:
        """How much each cell of food counts: by volume ml/cm², by amount g/cm², and by area 1."""
        if self.is_by_volume and self.relief and self.relief.thickness_cm is not None:
            return self.relief.thickness_cm
        if self.mass is None:
            return np.ones(self.labels.shape, np.float32)
        densities = np.maximum(self.mass, 1) * np.float32(GRAMS_PER_CM2_PER_LEVEL)
        return np.asarray(cv2.resize(densities, self.labels.shape[::-1]))

    def is_in_region(self, centre: Array) -> bool:
        x, y = (centre + 0.5) / self.labels.shape[::-1]
        return bool(self.region[0] <= x <= self.region[2] and self.region[1] <= y <= self.region[3])

    @cached_property
    def role_codes(self) -> Array:
        codes = cv2.LUT(self.labels, self.roles.codes)
        return codes if self.hidden is None else np.where(self.hidden, np.uint8(ROLE_CODES[Role.UTENSIL]), codes)

    @cached_property
    def white(self) -> Array:
        """The colour of the dishes, against which food keeps its own in any light."""
        if self.plate.any():
            return np.asarray(np.median(self.picture[self.plate], axis=0))
        return np.asarray(np.quantile(self.picture, 0.9, axis=(0, 1)))

    @cached_property
    def features(self) -> tuple[Array, Array]:
        """SIFT's points, in cells, and their descriptors."""
        found, descriptors = cv2.SIFT.create(MAX_FEATURES, contrastThreshold=0.02).detectAndCompute(self.grey, None)
        points = (np.array([each.pt for each in found], np.float32).reshape(-1, 2) - 0.5) / 2
        return points.clip(0), descriptors
