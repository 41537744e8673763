"""An observation as it falls on a dish's own coordinates."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, ClassMap, Mask, Size, size_of
from platewatch.deploy.inference.classes import Role
from platewatch.deploy.meal.dishes.colours import edges_of
from platewatch.deploy.perception.masks import dilate
from platewatch.deploy.perception.observation import ROLE_CODES, Observation

Pose = Array  # 2 x 3, from a map's cells to an observation's

OUTSIDE = 255


def zoom_of(pose: Pose) -> float:
    """An observation's cells for each cell of the map."""
    return abs(float(pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0]))


def compose(outer: Pose, inner: Pose) -> Pose:
    return np.asarray(outer @ np.vstack([inner, (0, 0, 1)]))


@dataclass(frozen=True, eq=False)
class Patch:
    """The part of an observation that lies on a map."""

    view: Observation
    pose: Pose
    size: Size

    def _warped(self, plane: Array, interpolation: int, border: int = cv2.BORDER_REPLICATE) -> Array:
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, self.pose, self.size, flags=flags, borderMode=border, borderValue=(OUTSIDE,))

    @cached_property
    def picture(self) -> Array:
        # From nearer, single cells would show detail that the map never had.
        source = cv2.blur(self.view.picture, (3, 3)) if zoom_of(self.pose) > 2 else self.view.picture
        return self._warped(source, cv2.INTER_LINEAR).astype(np.float32)

    @cached_property
    def edges(self) -> Array:
        return edges_of(self.picture)

    @cached_property
    def labels(self) -> ClassMap:
        return self.values_from_view(self.view.labels)

    @cached_property
    def density(self) -> Array:
        return self._warped(self.view.density, cv2.INTER_LINEAR)

    @cached_property
    def _roles(self) -> Array:
        return self._warped(self.view.role_codes, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)

    def having(self, role: Role) -> Mask:
        return np.asarray(self._roles == ROLE_CODES[role])

    @cached_property
    def food(self) -> Mask:
        return self.having(Role.FOOD)

    @cached_property
    def outside(self) -> Mask:
        """Beyond the frame."""
        return np.asarray(self._roles == OUTSIDE)

    @cached_property
    def blocked(self) -> Mask:
        """Where the model itself says that the dish cannot be seen."""
        return dilate(self.having(Role.OCCLUDER) | self.having(Role.UTENSIL) | self.outside, 1)

    def from_view(self, mask: Mask) -> Mask:
        return self.values_from_view(mask.view(np.uint8)).view(bool) & ~self.outside

    def values_from_view(self, plane: Array) -> Array:
        return self._warped(plane, cv2.INTER_NEAREST)

    def to_view(self, mask: Mask) -> Mask:
        size = size_of(self.view.labels)
        return cv2.warpAffine(mask.view(np.uint8), self.pose, size, flags=cv2.INTER_NEAREST).view(bool)
