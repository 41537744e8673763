"""From a frame to its reading. The loop, `compare` and `bench` all go through here."""

from deploy.arrays import Bgr
from deploy.cameras.frame import Frame
from deploy.inference.segmenter import Segmenter
from deploy.meal.record import Assessment, State
from deploy.meal.tracker import MealTracker
from deploy.meal.view import Roles, View


class Viewer:
    def __init__(self, segmenter: Segmenter) -> None:
        self._segmenter = segmenter
        self._roles = Roles(segmenter.classes)

    def view(self, frame: Bgr) -> View:
        image = self._segmenter.resize(frame)
        return View.of(self._roles, self._segmenter.class_map(image), image, (frame.shape[1], frame.shape[0]))


class MealReader:
    def __init__(self, segmenter: Segmenter, tracker: MealTracker) -> None:
        self.tracker = tracker
        self._viewer = Viewer(segmenter)
        self._last = Assessment(State.WAITING)

    def assess(self, frame: Frame) -> Assessment:
        if frame.image is not None:
            self._last = self.tracker.update(self._viewer.view(frame.image), frame.time_s)
        elif frame.fault:
            self._last = self.tracker.camera_fault(frame.fault, frame.time_s)
        return self.latest()

    def latest(self) -> Assessment:
        return self.tracker.assess_again(self._last)
