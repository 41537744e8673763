"""A dish's food, cell by cell, in the dish's own coordinates."""

import math
from functools import cached_property

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, ClassMap, Mask, Size, size_of
from platewatch.deploy.inference.classes import Role
from platewatch.deploy.meal.dishes.colours import edges_of, largest_colour, tint_of
from platewatch.deploy.meal.dishes.patch import Patch, Pose
from platewatch.deploy.meal.food import Food
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.perception.masks import area, dilate, erode, without_specks
from platewatch.deploy.perception.observation import Observation
from platewatch.deploy.perception.outlines import Outline

MARGIN_CELLS = 6  # the table around a dish shows the light, and what reaches in from outside
LOOSE_MARGIN_CELLS = 3  # loose food has no rim, so the surface around it stands in for a dish
MAX_NAMED_KINDS, FRINGE_CELLS = 48, 2
RIM_WIDTH = 0.25  # of a dish's radius
RIM_EDGES_PER_RADIUS = 9  # a little more than once round


class DishMap:
    """Each cell as it was last seen. The cells are those of the observation in which the map was drawn."""

    def __init__(self, outline: Outline, view: Observation, scale: float, settings: MealSettings) -> None:
        self.outline, self.scale = outline, scale  # the meal's first view has `scale` cells for each of these
        self.settings, self._class_count = settings, len(view.roles.names)
        left, top, region = _whole_region(outline, view)
        self.first = patch = Patch(view, np.array([[1.0, 0, left], [0, 1, top]]), size_of(region))
        self.region, self.region_cells = region, area(region)
        self.bite_cells = outline.share_in_cells(settings.min_bite)
        self.food = without_specks(patch.food & patch.from_view(dilate(outline.mask, 1)), self.bite_cells)
        self.kinds, self.density = patch.labels.astype(np.uint16), patch.density.copy()
        self.picture = patch.picture.copy()  # always in the light of the first patch
        self.never_seen = (dilate(patch.having(Role.OCCLUDER), 1) | patch.outside) & ~self.food
        if outline.is_plate:
            self.never_seen |= patch.from_view(outline.objects_on(view))
        self.untouched = np.ones_like(region)  # it has looked the same from the start
        self.foreign = np.zeros_like(region)  # food unlike any that was served: peel, a wrapper, or a helping
        self.reworked = np.zeros_like(region)  # it has been eaten from, stirred or covered with food
        self.smeared = np.zeros_like(region)  # the model sees food, and a close-up has shown none
        # What lay here may go without that being a cover: a hand, cutlery, or another dish's food.
        self.movable = patch.blocked | dilate(patch.food & ~region, 2) & ~self.food
        self.disputed_s = np.zeros(region.shape, np.float32)  # how long the model has said otherwise
        self.exposed_s = np.zeros(region.shape, np.float32)  # how long it has been hidden and within reach
        self.hidden = self.never_seen

    @property
    def is_plate(self) -> bool:
        return self.outline.is_plate

    @property
    def size(self) -> Size:
        return size_of(self.region)

    @property
    def radius(self) -> float:
        return math.sqrt(self.region_cells / math.pi)

    @cached_property
    def centre(self) -> Array:
        return np.asarray(np.argwhere(self.region).mean(axis=0)[::-1])

    @cached_property
    def well(self) -> Mask:
        """Within the rim, where food may be expected."""
        return erode(self.region, max(1, round(RIM_WIDTH * self.radius)))

    @cached_property
    def rim(self) -> Array:
        """Flat indices of the dish's own clearest edges, as first seen, so that a pose cannot drift."""
        band = dilate(self.region, 1) & ~self.well & ~dilate(self.first.food | self.first.blocked, 1)
        cells = np.flatnonzero(band)
        strength = np.linalg.norm(self.first.edges[cells], axis=1)
        clearest = np.argsort(-strength)[: round(RIM_EDGES_PER_RADIUS * self.radius)]
        return cells[clearest[strength[clearest] > self.settings.edge_strength]]

    @cached_property
    def surface_colour(self) -> Array:
        """The median, which smears and glints do not move."""
        bare = self.region & ~self.first.food & ~self.first.blocked
        return np.asarray(np.median(self.first.picture[bare if bare.any() else self.region], axis=0))

    def shift_between(self, first: Pose, second: Pose) -> float:
        """How far any part of the dish has moved, in an observation's cells."""
        difference = first - second
        return float(np.linalg.norm(difference @ (*self.centre, 1)) + np.linalg.norm(difference[:, 0]) * self.radius)

    def has_moved(self, first: Pose, second: Pose) -> bool:
        return self.shift_between(first, second) > self.settings.moved_cells

    @cached_property
    def served_tint(self) -> Array:
        return np.asarray(tint_of(self.first.picture, self.surface_colour) * self.first.food[..., None])

    def faded(self, picture: Array) -> Mask:
        """Cells that are much nearer to the bare dish's colour than the food that was served."""
        apart = cv2.blur(picture - self.surface_colour, (3, 3))
        is_faint = largest_colour(np.abs(apart)) < self.settings.smear_contrast * self._served_contrast
        is_like_paper = largest_colour(-apart) <= -self.settings.change_levels / 2  # brighter in every colour
        return np.asarray(is_faint & ~is_like_paper)

    @cached_property
    def _served_contrast(self) -> Array:
        food = self.first.food & self.region
        contrast = cv2.blur(largest_colour(np.abs(self.first.picture - self.surface_colour)), (5, 5))
        return np.where(erode(food, 1), contrast, np.median(contrast[food]) if food.any() else 0.0)

    def renew(self, cells: Mask, picture: Array) -> None:
        if cells.any():
            self.picture[cells] = picture[cells]
            for derived in ("edges", "faded_cells"):
                self.__dict__.pop(derived, None)

    @cached_property
    def edges(self) -> Array:
        return edges_of(self.picture)

    @cached_property
    def faded_cells(self) -> Mask:
        return self.faded(self.picture)

    @cached_property
    def first_density(self) -> float:
        """The weight for each cell of the well, food or not, as far as it could be seen."""
        in_view = self.well & ~self.first.blocked
        return float((self.first.density * self.first.food)[in_view].sum()) / max(area(in_view), 1)

    def classify(self, cells: Mask, labels: ClassMap) -> None:
        """Food that has turned up takes the segmenter's classes, but at the fringe of a named food it is that food."""
        if cells.any():
            self.kinds[cells] = labels[cells]
            named = self.kinds * (self.food & (self.kinds >= self._class_count))
            beside = cv2.dilate(named, np.ones((2 * FRINGE_CELLS + 1,) * 2, np.uint8))
            np.copyto(self.kinds, beside, where=cells & (beside > 0))

    def food_in(self, cells: Mask) -> Food:
        kinds, count = self.kinds[cells], self._class_count + MAX_NAMED_KINDS
        areas, weights = np.bincount(kinds, minlength=count), np.bincount(kinds, self.density[cells], count)
        return Food(areas * self.scale, weights * self.scale)


def _whole_region(outline: Outline, view: Observation) -> tuple[int, int, Mask]:
    """The dish with a margin, and that box's corner. What a hand or the frame's border cuts off is put back."""
    mask = outline.mask if outline.is_plate else dilate(outline.mask, LOOSE_MARGIN_CELLS)
    pad = max(mask.shape) // 2
    whole = np.pad(mask, pad)
    blocked = np.pad(view.occluder, pad, constant_values=True)
    rim = whole & ~erode(whole, 1)
    in_view = rim & ~dilate(blocked, 3) & np.pad(dilate(view.tableware, 1), pad)
    if outline.is_plate and max(12, 0.4 * area(rim)) < area(in_view) < 0.95 * area(rim):
        ellipse = cv2.fitEllipseDirect(np.argwhere(in_view)[:, ::-1].astype(np.float32))
        if np.isfinite(ellipse[1]).all() and math.prod(ellipse[1]) < 3 * area(mask):
            whole |= cv2.ellipse(np.zeros(whole.shape, np.uint8), ellipse, (1,), cv2.FILLED).view(bool) & blocked
    left, top, width, height = cv2.boundingRect(whole.view(np.uint8))
    region = np.pad(whole[top : top + height, left : left + width], MARGIN_CELLS)
    return left - pad - MARGIN_CELLS, top - pad - MARGIN_CELLS, region
