"""From a frame to its reading, in four stages. It has no thread, file or broker: the station adds those."""

import uuid

from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.cameras.skipping import Decision, FrameSkipper, Pace
from platewatch.deploy.meal.dishes.association import is_at_this_place
from platewatch.deploy.meal.on_request import RequestTracker
from platewatch.deploy.meal.record import Assessment, RefusedCommand, SavedMeal
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.meal.tracker import MealTracker
from platewatch.deploy.outputs.outcome import Outcome
from platewatch.deploy.outputs.stamping import Stamper
from platewatch.deploy.perception.last_bite import CELLS_PER_LOOK, LastBiteSearch
from platewatch.deploy.perception.observation import Observation
from platewatch.deploy.perception.outlines import find_outlines
from platewatch.deploy.perception.viewer import Viewer
from platewatch.deploy.station.namer import NamingQueue


class Pipeline:
    """Give it every frame, in order of time. Commands go to its `tracker`, and `outcome` says what came of them."""

    def __init__(
        self,
        viewer: Viewer,
        settings: MealSettings,
        stamper: Stamper,
        pace: Pace = Pace.ON_CHANGE,
        previous: SavedMeal | None = None,
        naming: NamingQueue | None = None,
    ) -> None:
        self.viewer, self.stamper, self.is_on_request = viewer, stamper, pace is Pace.ON_REQUEST
        self.search = LastBiteSearch(viewer.segmenter)
        self.tracker = (RequestTracker if self.is_on_request else MealTracker)(settings, _new_id, previous)
        self._skipper, self._naming = FrameSkipper(pace), naming
        self._last_view: Observation | None = None

    def step(self, frame: Frame, is_asked_for: bool = False) -> Outcome:
        """Frame, perception, meal, outputs. A frame that is asked for is looked at, whatever the pace."""
        decision = self._skipper.decide(frame, is_asked_for)
        view = self._perceive(frame) if decision is Decision.LOOK else None
        assessment = self._follow_meal(frame, decision, view)
        return self._outcome(frame, view, assessment)

    def outcome(self, frame: Frame) -> Outcome:
        """How things stand, with no new look."""
        return self._outcome(frame, None, self.tracker.assessment)

    def _perceive(self, frame: Frame) -> Observation:
        assert frame.image is not None
        if self.is_on_request and not self.viewer.placement.mask_fits(frame.image):
            raise RefusedCommand("the image has another aspect than --mask, which would hide the wrong part of it")
        view, meal = self.viewer.view(frame.image, frame.resized), self.tracker.current
        basis = meal.estimator.first_view.basis if meal else None
        if frame.depth is None and basis != "volume":
            return view
        dishes = [outline for outline in find_outlines(view) if is_at_this_place(outline, self.tracker.settings)]
        return self.viewer.with_depth(view, frame.depth, dishes, basis)

    def _follow_meal(self, frame: Frame, decision: Decision, view: Observation | None) -> Assessment:
        tracker = self.tracker
        if isinstance(tracker, RequestTracker):
            tracker.pass_time(frame.time_s, has_picture=frame.image is not None)
        if self._naming:
            self._naming.deliver(tracker, frame.time_s)
        if frame.fault:
            self._last_view = None
            tracker.note_camera_fault(frame.fault, frame.time_s)
        elif view and frame.image is not None:
            self._last_view = view
            # A request can wait for the whole search. A camera's next frame cannot.
            max_cells = None if self.is_on_request else CELLS_PER_LOOK
            if looks := tracker.update(view, frame.time_s):
                tracker.note_close_looks([self.search.search(frame.image, view, look, max_cells) for look in looks])
            if self._naming:
                self._naming.ask(tracker, frame, view)
        elif decision is Decision.UNCHANGED:
            tracker.note_unchanged(frame.time_s)
        return tracker.assessment

    def _outcome(self, frame: Frame, view: Observation | None, assessment: Assessment) -> Outcome:
        events = tuple(self.tracker.events)
        self.tracker.events.clear()
        relief = self._last_view.relief if self._last_view and not assessment.reason else None
        reading = self.stamper.reading(assessment, frame, self.viewer.flags, relief.volume_ml if relief else None)
        meal = self.tracker.current
        places = meal.estimator.naming.places(meal.estimator.tracks) if meal else None
        bites = tuple(filter(None, (track.inspection.bite for track in meal.estimator.tracks))) if meal else ()
        return Outcome(frame, view is not None, self._last_view, assessment, events, reading, places, bites)


def _new_id() -> str:
    return str(uuid.uuid4())
