"""From a frame to its reading. The loop, `compare` and `bench` all go through here."""

from deploy.arrays import Bgr
from deploy.cameras.frame import Frame
from deploy.inference.segmenter import Segmenter
from deploy.meal.record import Assessment, State
from deploy.meal.tracker import MealTracker
from deploy.meal.view import Roles, View

LOOK_WHILE_OBSCURED_S = 0.1  # a hand changes every frame, yet only says "obscured" again


class Viewer:
    def __init__(self, segmenter: Segmenter) -> None:
        self._segmenter = segmenter
        self._roles = Roles(segmenter.classes)

    def view(self, frame: Bgr, resized: Bgr | None = None) -> View:
        image = self._segmenter.resize(frame) if resized is None else resized
        return View.of(self._roles, self._segmenter.class_map(image), image, (frame.shape[1], frame.shape[0]))


class MealReader:
    def __init__(self, segmenter: Segmenter, tracker: MealTracker, skips_frames: bool = False) -> None:
        self.tracker = tracker
        self._viewer, self._skips_frames = Viewer(segmenter), skips_frames
        self._last = Assessment(State.WAITING)
        self._looked_at: Frame | None = None

    def assess(self, frame: Frame) -> Assessment:
        if frame.fault:
            self._last, self._looked_at = self.tracker.camera_fault(frame.fault, frame.time_s), None
        elif frame.image is not None:
            self._last = self._without_looking(frame) or self._look(frame, frame.image)
        return self.latest()

    def _without_looking(self, frame: Frame) -> Assessment | None:
        if not self._skips_frames or self._looked_at is None:
            return None
        if frame.resized is not None and frame.resized is self._looked_at.resized:
            return self.tracker.unchanged(self._last, frame.time_s)
        is_due = frame.time_s - self._looked_at.time_s >= LOOK_WHILE_OBSCURED_S - 1e-3
        return self._last if self._last.state is State.OBSCURED and not is_due else None

    def _look(self, frame: Frame, image: Bgr) -> Assessment:
        self._looked_at = frame
        return self.tracker.update(self._viewer.view(image, frame.resized), frame.time_s)

    def latest(self) -> Assessment:
        return self.tracker.assess_again(self._last)
