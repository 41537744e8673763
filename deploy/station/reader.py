"""From a frame to what can be said of the meal. The loop and `bench` both go through here."""

import math

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.meal.covers import is_covered
from platewatch.deploy.meal.on_request import RequestTracker
from platewatch.deploy.meal.record import Assessment, SavedMeal, State
from platewatch.deploy.meal.rules import MealRules
from platewatch.deploy.meal.tracker import MealTracker, RefusedCommand
from platewatch.deploy.meal.tray import is_at_this_place
from platewatch.deploy.perception.last_bite import CELLS_PER_LOOK, LastBiteSearch
from platewatch.deploy.perception.outlines import find_outlines
from platewatch.deploy.perception.piece import Piece
from platewatch.deploy.perception.piece_finder import PieceFinder
from platewatch.deploy.perception.view import View
from platewatch.deploy.perception.viewer import Viewer

LOOK_WHILE_MOVING_S = 0.1  # a hand changes every frame, yet only steady values are believed


class MealReader:
    """For a fixed camera, which looks all the time."""

    _tracker_type, _cells_per_look = MealTracker, float(CELLS_PER_LOOK)

    def __init__(
        self, viewer: Viewer, rules: MealRules, previous: SavedMeal | None = None, skips_frames: bool = False
    ) -> None:
        self.viewer, self._skips_frames = viewer, skips_frames
        self._search = LastBiteSearch(viewer.segmenter, rules.min_bite, self._cells_per_look)
        self._finder = PieceFinder(viewer.segmenter, rules.min_bite, viewer.placement.calibration)
        self.tracker = self._tracker_type(rules, previous, self._search)
        self.view: View | None = None  # the last one, unless the camera has failed since
        self._last = Assessment(State.WAITING)
        self._looked_at: Frame | None = None
        self._was_still = False

    def load_close_ups(self) -> None:
        self._search.load()
        self._finder.load()

    def assess(self, frame: Frame) -> Assessment:
        if frame.fault:
            self._last = self.tracker.camera_fault(frame.fault, frame.time_s)
            self._looked_at = None
            self.view = None
        elif frame.image is not None:
            self._last = self._without_looking(frame) or self._look(frame, frame.image)
        return self.latest()

    def measure(self, frame: Frame) -> list[Piece] | None:
        """The pieces in a frame that has been assessed. None unless the view is clear."""
        if frame.image is not None and not self._has_seen(frame):
            self._last = self._look(frame, frame.image)
        view = self.view
        if frame.image is None or view is None or self._last.state in (State.OBSCURED, State.CAMERA_FAULT):
            return None
        outlines = [outline for outline in find_outlines(view) if is_at_this_place(outline)]
        # With no meal in progress, nothing else has looked for a hand.
        if self._last.meal is None and any(is_covered(outline, view) for outline in outlines):
            return None
        return [] if self._last.state is State.EMPTY else self._finder.find(frame.image, view, outlines)

    def latest(self) -> Assessment:
        return self.tracker.assess_again(self._last)

    def _without_looking(self, frame: Frame) -> Assessment | None:
        if not self._skips_frames or self._looked_at is None:
            return None
        follows_stillness, self._was_still = self._was_still, self._has_seen(frame)
        if self._was_still:
            return self.tracker.unchanged(self._last, frame.time_s)
        is_due = frame.time_s - self._looked_at.time_s >= LOOK_WHILE_MOVING_S - 1e-3
        return None if follows_stillness or is_due else self._last

    def _has_seen(self, frame: Frame) -> bool:
        """This very frame, or one that shows the same."""
        last = self._looked_at
        return last is not None and (frame is last or (frame.resized is not None and frame.resized is last.resized))

    def _look(self, frame: Frame, image: Bgr) -> Assessment:
        self._looked_at = frame
        self._search.frame = image
        self.view = self.viewer.view(image, frame.resized)
        return self.tracker.update(self.view, frame.time_s)


class RequestReader(MealReader):
    """For a camera on a robot's wrist, which looks only when asked."""

    _tracker_type, _cells_per_look = RequestTracker, math.inf
    _fault: Assessment | None = None
    tracker: RequestTracker

    def assess(self, frame: Frame) -> Assessment:
        self.tracker.pass_time(frame.time_s)
        if frame.fault or frame.image is not None:
            self._fault = self.tracker.camera_fault(frame.fault, frame.time_s) if frame.fault else None
        return self.latest()

    def measure(self, frame: Frame) -> list[Piece] | None:
        if frame.image is not None:
            if not self.viewer.placement.mask_fits(frame.image):
                raise RefusedCommand("the image has another aspect than --mask, which would hide the wrong part of it")
            self._last, self._fault = self._look(frame, frame.image), None
        return super().measure(frame)

    def latest(self) -> Assessment:
        return self.tracker.assess_again(self._fault or self._last)
