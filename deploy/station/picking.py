"""The pieces that a robot is offered."""

import numpy as np

from platewatch.deploy.meal.dishes.association import is_at_this_place, is_covered
from platewatch.deploy.meal.piece_ids import PieceIds
from platewatch.deploy.meal.record import State
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.outputs.outcome import Outcome
from platewatch.deploy.perception.close_up import CloseUp
from platewatch.deploy.perception.outlines import find_outlines
from platewatch.deploy.perception.piece import Piece
from platewatch.deploy.perception.piece_finder import PieceFinder
from platewatch.deploy.perception.viewer import Viewer


class Picker:
    def __init__(self, viewer: Viewer, settings: MealSettings) -> None:
        self.finder = PieceFinder(viewer.segmenter, settings.min_bite, viewer.placement.calibration)
        self._settings, self._ids = settings, PieceIds()

    def pieces(self, outcome: Outcome) -> list[Piece] | None:
        """None unless this very frame was looked at and is clear: a fork must not be aimed at a hand."""
        view, image, said = outcome.view, outcome.frame.image, outcome.assessment
        if not outcome.was_looked_at or view is None or image is None or said.state is State.OBSCURED:
            return None
        outlines = [outline for outline in find_outlines(view) if is_at_this_place(outline, self._settings)]
        # With no meal in progress, nothing else has looked for a hand.
        if said.meal is None and any(is_covered(outline, view, self._settings) for outline in outlines):
            return None
        if said.state is State.EMPTY or not outlines:
            return []
        pieces = self.finder.find(image, view, outlines)
        plates = [outline.mask for outline in outlines if outline.is_plate]
        main_dish = plates[0] if plates else np.any([outline.mask for outline in outlines], axis=0)
        self._ids.assign(pieces, CloseUp.around(main_dish, view))
        return pieces


def has_nothing_to_pick(outcome: Outcome, pieces: list[Piece] | None) -> bool:
    return pieces == [] and outcome.assessment.state is State.EATING
