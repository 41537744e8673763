"""From a frame to the view that the meal logic reads, with what is known of this camera's place."""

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
from platewatch.deploy.perception.camera_file import CameraCalibration
from platewatch.deploy.perception.landmarks import MoveDetector
from platewatch.deploy.perception.observation import Ground, Observation, Roles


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
        self.segmenter, self.placement = segmenter, placement or Placement()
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
        size = size_of(frame)
        maps, placement = self.segmenter.maps(image), self.placement
        view = Observation.of(
            self._roles, maps[CLASSES_OUTPUT], image, size, maps.get(MASS_OUTPUT) if self.weighs else None
        )
        if placement.region != view.region:
            view = replace(view, region=placement.region)
        grid_size = size_of(view.labels)
        if placement.hidden is not None:
            hidden = self._hidden_at(grid_size)
            background = indices_with_role(self.segmenter.classes, Role.BACKGROUND)
            view = replace(view, hidden=hidden, labels=np.where(hidden, np.uint8([*background, 0][0]), view.labels))
        if placement.calibration and not view.problem:
            is_in_place = self._moves.is_in_place(image) if self._moves else not placement.is_on_wrist
            holds = is_in_place and placement.calibration.fits(size)
            self.flags = frozenset({"camera_moved"} if not holds else () if self._moves else {"camera_unchecked"})
            view = replace(view, ground=self._ground_at(grid_size) if holds else None)
        return view, maps[CLASSES_OUTPUT]

    def _ground(self, grid_size: Size) -> Ground:
        assert self.placement.calibration
        interval = self.segmenter.model.info.grams_interval if self.weighs else None
        return Ground(*self.placement.calibration.on_grid(grid_size), interval)

    def _hidden(self, grid_size: Size) -> Mask:
        assert self.placement.hidden is not None
        return np.asarray(
            cv2.resize(self.placement.hidden * np.uint8(255), grid_size, interpolation=cv2.INTER_AREA) > 32
        )
