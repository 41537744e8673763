"""The pieces that a robot is offered."""

import re
from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from platewatch.deploy.meal.dishes.association import is_at_this_place, is_covered
from platewatch.deploy.meal.lasting_ids import LastingIds
from platewatch.deploy.meal.record import RefusedCommand, State
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.media.names import name_key
from platewatch.deploy.outputs.outcome import Outcome
from platewatch.deploy.perception.close_up import CloseUp
from platewatch.deploy.perception.masks import area
from platewatch.deploy.perception.outlines import find_outlines
from platewatch.deploy.perception.piece import Piece
from platewatch.deploy.perception.piece_details import add_depth, add_names
from platewatch.deploy.perception.piece_finder import PieceFinder, dishes_among
from platewatch.deploy.perception.viewer import Viewer

MAX_FAILURES = 3  # of one piece; then it is left for a person


class Picker:
    def __init__(self, viewer: Viewer, settings: MealSettings) -> None:
        self.finder = PieceFinder(viewer.segmenter, settings.min_bite, viewer.placement.calibration)
        self._settings, self._piece_ids, self._dish_ids = settings, LastingIds(), LastingIds()
        self._failures = Counter[int]()
        self._meal_id: str | None = None

    def pieces(self, outcome: Outcome, food: str | None = None) -> list[Piece] | None:
        """None unless this very frame was looked at and is clear: a fork must not be aimed at a hand."""
        view, image, said = outcome.view, outcome.frame.image, outcome.assessment
        if not outcome.was_looked_at or view is None or image is None or said.state is State.OBSCURED:
            return None
        outlines = [outline for outline in find_outlines(view) if is_at_this_place(outline, self._settings)]
        # With no meal in progress, nothing else has looked for a hand.
        if said.meal is None and any(is_covered(outline, view, self._settings) for outline in outlines):
            return None
        if said.state is State.EMPTY or not (dishes := dishes_among(outlines, view)):
            return []
        pieces = self.finder.find(image, view, dishes, outcome.last_bites)
        add_names(pieces, outcome.food_places.by_kind() if outcome.food_places else {}, view)

        main_dish = CloseUp.around(dishes[0].mask, view)
        cell_px = np.tile(np.divide(view.frame_size, view.labels.shape[::-1]), 2)
        dish_ids = self._dish_ids.of(
            [cv2.boundingRect(dish.mask.view(np.uint8)) * cell_px for dish in dishes],
            [area(dish.mask) * view.frame_px_per_px for dish in dishes],
            main_dish,
        )
        piece_ids = self._piece_ids.of([each.box_px for each in pieces], [each.area_px for each in pieces], main_dish)
        for piece, piece_id in zip(pieces, piece_ids, strict=True):
            piece.id, piece.dish_id = piece_id, dish_ids[piece.dish_id - 1]
        if outcome.reading.meal_id != self._meal_id:
            self._failures, self._meal_id = Counter(), outcome.reading.meal_id
        offered = self._least_failed([piece for piece in pieces if food is None or _is_of(food, piece)])
        for piece in offered:
            piece.aim_at_scoop(self._failures[piece.id])
        if outcome.frame.depth:
            add_depth(offered, outcome.frame.depth, view)
        return offered

    def note_failure(self, piece_id: int | None) -> None:
        if piece_id is None or not self._piece_ids.knows(piece_id):
            raise RefusedCommand("that piece is not known; take piece_id from a fresh reply")
        self._failures[piece_id] += 1

    def _least_failed(self, pieces: Sequence[Piece]) -> list[Piece]:
        """A piece that has failed waits until all others have gone or failed too."""
        fewest = min((self._failures[piece.id] for piece in pieces), default=0)
        return [piece for piece in pieces if self._failures[piece.id] == fewest < MAX_FAILURES]


def _is_of(food: str, piece: Piece) -> bool:
    wanted, named = (set(re.findall(r"\w+", name_key(text))) for text in (food, f"{piece.name} {piece.group}"))
    return bool(wanted) and wanted <= named


def has_nothing_to_pick(outcome: Outcome, pieces: list[Piece] | None) -> bool:
    return pieces == [] and outcome.assessment.state is State.EATING
