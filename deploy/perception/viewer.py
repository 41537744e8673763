"""From a frame to the view that the meal logic reads, with what is known of this camera's place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from platewatch.deploy.arrays import Bgr, ClassMap, Mask, Size, aspects_match, size_of
from platewatch.deploy.choices import BasisChoice
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import Role, indices_with_role
from platewatch.deploy.inference.model_file import CLASSES_OUTPUT, MASS_OUTPUT
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.media.depth import Depth
from platewatch.deploy.perception import small_dishes
from platewatch.deploy.perception.camera_file import CameraCalibration
from platewatch.deploy.perception.landmarks import MoveDetector
from platewatch.deploy.perception.observation import Basis, Ground, Observation, Roles
from platewatch.deploy.perception.outlines import Outline
from platewatch.deploy.perception.relief import Survey


@dataclass(frozen=True, eq=False)
class Placement:
    calibration: CameraCalibration | None = None
    region: tuple[float, float, float, float] = (0, 0, 1, 1)  # left, top, right, bottom, as shares of the frame
    hidden: Mask | None = None  # of the whole frame, at any size
    is_on_wrist: bool = False

    def mask_fits(self, frame: Bgr) -> bool:
        return self.hidden is None or aspects_match(size_of(self.hidden), size_of(frame), within=0.02)

    def require_fit(self, frame: Bgr) -> None:
        if self.calibration:
            self.calibration.require_fit(size_of(frame))
        if not self.mask_fits(frame):
            raise UserError("The mask has another aspect than the frames. Paint it on a frame from this camera.")


class Viewer:
    def __init__(
        self, segmenter: Segmenter, placement: Placement | None = None, basis: BasisChoice = BasisChoice.AUTO
    ) -> None:
        self.segmenter, self.placement, self._basis = segmenter, placement or Placement(), basis
        self.flags: frozenset[str] = frozenset()  # of the last view
        self._roles = Roles(segmenter.classes, segmenter.model.info.groups_follow_names)
        self.weighs = basis is not BasisChoice.AREA and MASS_OUTPUT in segmenter.model.loop_outputs
        if basis is BasisChoice.AMOUNT and not self.weighs:
            raise UserError(f"{segmenter.model.path} cannot weigh food. Run `platewatch calibrate portions` on it.")
        landmarks = self.placement.calibration.landmarks if self.placement.calibration else []
        self._moves = MoveDetector(landmarks, self.placement.is_on_wrist) if landmarks else None
        self._ground_at = lru_cache(4)(self._ground)
        self._hidden_at = lru_cache(4)(self._hidden)

    def view(self, frame: Bgr, resized: Bgr | None = None) -> Observation:
        return self.view_with_classes(frame, resized)[0]

    def view_with_classes(self, frame: Bgr, resized: Bgr | None = None) -> tuple[Observation, ClassMap]:
        """With the class map as the model gave it."""
        image = self.segmenter.resize(frame) if resized is None else resized
        size, placement = size_of(frame), self.placement
        view, class_map = self._seen(frame, image)
        if placement.region != view.region:
            view = replace(view, region=placement.region)
        grid_size = size_of(view.labels)
        if placement.hidden is not None:
            view = self._hiding(view, self._hidden_at(grid_size))
        if placement.calibration and not view.problem:
            is_in_place = self._moves.is_in_place(image) if self._moves else not placement.is_on_wrist
            holds = is_in_place and placement.calibration.fits(size)
            self.flags = frozenset({"camera_moved"} if not holds else () if self._moves else {"camera_unchecked"})
            view = replace(view, ground=self._ground_at(grid_size) if holds else None)
        return view, class_map

    def with_depth(
        self, view: Observation, depth: Depth | None, dishes: Sequence[Outline], meal_basis: Basis | None
    ) -> Observation:
        """A meal keeps the basis that it began on."""
        if depth and not view.problem:
            relief = Survey(view, depth).relief(dishes)
            # A hand stays a hand: as a mere cover, a finger would pass for cutlery.
            view = replace(self._hiding(view, relief.covers & ~view.occluder), relief=relief)
        has_volume = view.relief is not None and view.relief.volume_ml is not None
        if meal_basis == "volume" or (meal_basis is None and has_volume and self._basis is BasisChoice.AUTO):
            return replace(view, is_by_volume=True, problem=view.problem or (None if has_volume else "no_depth"))
        return view

    def load(self) -> None:
        """What a small dish will need."""
        self.segmenter.load((small_dishes.INPUT_PX,) * 2)

    def _hiding(self, view: Observation, cells: Mask) -> Observation:
        if not cells.any():
            return view
        background = np.uint8([*indices_with_role(self.segmenter.classes, Role.BACKGROUND), 0][0])
        hidden = cells if view.hidden is None else cells | view.hidden
        return replace(view, hidden=hidden, labels=np.where(cells, background, view.labels))

    def _seen(self, frame: Bgr, image: Bgr) -> tuple[Observation, ClassMap]:
        def observed() -> Observation:
            mass = maps.get(MASS_OUTPUT) if self.weighs else None
            return Observation.of(self._roles, maps[CLASSES_OUTPUT], image, size_of(frame), mass)

        maps = self.segmenter.maps(image)
        view = observed()
        dishes = [] if view.problem else small_dishes.small_dishes(view)
        for dish in dishes:
            small_dishes.seen_closer(self.segmenter, frame, view, dish, maps)
        return observed() if dishes else view, maps[CLASSES_OUTPUT]

    def _ground(self, grid_size: Size) -> Ground:
        assert self.placement.calibration
        interval = self.segmenter.model.info.grams_interval if self.weighs else None
        return Ground(*self.placement.calibration.on_grid(grid_size), interval)

    def _hidden(self, grid_size: Size) -> Mask:
        assert self.placement.hidden is not None
        return np.asarray(
            cv2.resize(self.placement.hidden * np.uint8(255), grid_size, interpolation=cv2.INTER_AREA) > 32
        )
