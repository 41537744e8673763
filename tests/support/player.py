"""Playing scenes to the pipeline as it is shipped, with its frame skipping and its search for a last bite."""

from types import SimpleNamespace

import numpy as np

from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.cameras.skipping import Pace
from platewatch.deploy.clock import Clock
from platewatch.deploy.inference.classes import Role
from platewatch.deploy.inference.model_file import BITE_OUTPUT
from platewatch.deploy.meal.record import State
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.outputs.stamping import Stamper
from platewatch.deploy.perception.last_bite import LastBiteSearch
from platewatch.deploy.perception.viewer import Placement
from platewatch.deploy.station.pipeline import Pipeline
from tests.support.scenes import ROLES, exact_view, scene, served

# Shown a mask of the food, it gives that back.
COPYING_SEGMENTER = SimpleNamespace(
    model=SimpleNamespace(offers=lambda *outputs: outputs), maps=lambda image, _: {BITE_OUTPUT: image[..., 0]}
)


class ExactViewer:
    """Stands in for the network with the labels of the scene that is being shown."""

    segmenter, placement, flags = COPYING_SEGMENTER, Placement(), frozenset()

    def __init__(self, roles=ROLES):
        self.roles, self.canvas = roles, None

    def view(self, _image, _resized):
        return exact_view(self.canvas, self.roles)


class ExactSearch(LastBiteSearch):
    def __init__(self, viewer):
        super().__init__(viewer.segmenter)
        self._viewer = viewer

    def bite_in(self, _frame, cell, view):
        food = view.roles.mask(self._viewer.canvas.labels, Role.FOOD) * np.uint8(255)
        return super().bite_in(np.dstack([food] * 3), cell, view)


def new_pipeline(viewer, settings=None, pace=Pace.ON_CHANGE, previous=None, naming=None):
    stamper = Stamper("t", "replay", Clock(is_live=False))
    pipeline = Pipeline(viewer, settings or MealSettings(), stamper, pace, previous, naming)
    if isinstance(viewer, ExactViewer):
        pipeline.search = ExactSearch(viewer)
    return pipeline


class Player:
    """Shows scenes or plain images, and keeps all that was said. With no viewer, the scenes' own labels are seen."""

    def __init__(self, viewer=None, fps=5, previous=None, start_s=0.0, settings=None, pace=Pace.ON_CHANGE, naming=None):
        self.pipeline = new_pipeline(viewer or ExactViewer(), settings, pace, previous, naming)
        self.tracker, self.fps, self.time_s = self.pipeline.tracker, fps, start_s
        self.assessments, self._events, self.outcome = [], [], None

    def show(self, shown, seconds=3.0, fps=None):
        fps = fps or self.fps
        return [self.step(shown, 1 / fps) for _ in range(max(1, round(seconds * fps)))]

    def step(self, shown, lasts_s, is_asked_for=False, fault=None):
        if isinstance(self.pipeline.viewer, ExactViewer):
            self.pipeline.viewer.canvas = shown
        frame = Frame(len(self.assessments), self.time_s, getattr(shown, "image", shown), fault)
        self.outcome = self.pipeline.step(frame, is_asked_for)
        self.time_s += lasts_s
        self._events += self.outcome.events
        self.assessments.append(self.outcome.assessment)
        return self.outcome.assessment

    @property
    def state(self):
        return self.assessments[-1].state

    @property
    def meal(self):
        return self.assessments[-1].meal

    @property
    def ever_empty(self):
        return any(assessment.state is State.EMPTY for assessment in self.assessments)

    @property
    def all_events(self):
        """With those of a command that no frame has followed."""
        return [*self._events, *self.tracker.events]

    @property
    def event_types(self):
        return [event.type.value for event in self.all_events]

    def events(self, kind):
        return [event.meal.record for event in self.all_events if event.type.value == kind]


def eating(*lefts, **options):
    """A player that has seen a plate arrive, and then seen it at each of these stages."""
    player = Player(**options)
    player.show(scene(), 1)
    for left in (1.0, *lefts):
        player.show(served(left))
    return player


def states_of(said):
    return {assessment.state for assessment in said}


def reasons_of(said):
    return {assessment.reason for assessment in said}


def remaining_of(said):
    return np.array([assessment.meal.remaining for assessment in said])
