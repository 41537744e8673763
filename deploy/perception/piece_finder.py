"""Finding the pieces on each dish, in a close-up of it: in the whole frame a bite is only a few pixels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Bgr, Mask
from platewatch.deploy.inference.classes import Role
from platewatch.deploy.inference.model_file import BITE_OUTPUT, CLASSES_OUTPUT, CONFIDENCE_OUTPUT, CONTOUR_OUTPUT
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.perception.camera_file import CameraCalibration
from platewatch.deploy.perception.close_look import Bite
from platewatch.deploy.perception.close_up import CloseUp
from platewatch.deploy.perception.masks import area, dilate, hue_of, share_of
from platewatch.deploy.perception.masks import pieces as pieces_of
from platewatch.deploy.perception.observation import Observation
from platewatch.deploy.perception.outlines import Outline
from platewatch.deploy.perception.piece import Piece, action_for
from platewatch.deploy.perception.piece_details import add_millimetres
from platewatch.deploy.perception.piece_splitting import split_pieces

INPUT_PX = 384
OUTPUTS = (CLASSES_OUTPUT, CONFIDENCE_OUTPUT, CONTOUR_OUTPUT, BITE_OUTPUT)
MAP_PX = 96
MARGIN, LEAST_SIDE_SHARE = 1.15, 0.2  # of a dish; of the frame's long side
MAX_DISHES, MAX_PIECES, MAX_SCOOPS = 6, 60, 6
BITE_SHARE = 0.012  # of a dish: about 6 cm² of a dinner plate
HEAP_FROM_BITES = 4
PLATE_HUE_WITHIN = 0.2
MIN_CONFIDENCE_IF_SMALL, MIN_CONFIDENCE_AMONG_FOOD = 0.1, 0.3


@dataclass(frozen=True)
class Place:
    dish_id: int
    close_up: CloseUp
    region: Mask
    dish_px: float  # in the close-up's map


class PieceFinder:
    def __init__(self, segmenter: Segmenter, min_bite: float, calibration: CameraCalibration | None = None) -> None:
        self._segmenter, self._min_bite, self._calibration = segmenter, min_bite, calibration
        self._outputs = segmenter.model.offers(*OUTPUTS)

    def load(self) -> None:
        self._segmenter.load((INPUT_PX, INPUT_PX), self._outputs)

    def find(self, frame: Bgr, view: Observation, dishes: Sequence[Outline], bites: Sequence[Bite] = ()) -> list[Piece]:
        """The largest first, and numbered so. Dishes are numbered in their order. `bites` are known to be there."""
        found = []
        for place in _places(view, dishes):
            found += list(self._pieces_at(place, frame, view)) or self._last_bites_at(place, bites, frame, view)
        pieces = sorted(found, key=lambda piece: -piece.area_px)[:MAX_PIECES]
        for number, piece in enumerate(pieces, 1):
            piece.id = number
        if self._calibration and view.ground:
            for piece in pieces:
                add_millimetres(piece, self._calibration, view)
        return pieces

    def _last_bites_at(self, place: Place, bites: Sequence[Bite], frame: Bgr, view: Observation) -> list[Piece]:
        """For a dish whose close-up shows no piece: what the search has found, or else what the whole view has."""
        pieces = []
        for bite in bites:
            close_up = bite.cell.close_up
            if (dilate(close_up.to_view(bite.mask, view), 1) & place.region).any():
                mask = cv2.resize(bite.mask * np.uint8(255), (MAP_PX, MAP_PX)) > 127
                dish_px = place.dish_px * (place.close_up.side / close_up.side) ** 2
                maps = self._maps_of(close_up.of_frame(frame, INPUT_PX))
                pieces.append(_described(mask, maps, replace(place, close_up=close_up, dish_px=dish_px), view))
        if not pieces and (left := view.food & place.region).any():
            maps = self._maps_of(place.close_up.of_frame(frame, INPUT_PX))
            masks = pieces_of(place.close_up.of_view(left, view, MAP_PX), self._min_bite * place.dish_px)
            seen = (_described(mask, maps, place, view) for mask in masks)
            pieces = [piece for piece in seen if piece.confidence >= MIN_CONFIDENCE_IF_SMALL]
        return pieces

    def _maps_of(self, image: Bgr) -> dict[str, Array]:
        maps = self._segmenter.maps(image, self._outputs)
        return {
            name: cv2.resize(m, (MAP_PX, MAP_PX), interpolation=cv2.INTER_NEAREST_EXACT) for name, m in maps.items()
        }

    def _pieces_at(self, place: Place, frame: Bgr, view: Observation) -> Iterator[Piece]:
        image = place.close_up.of_frame(frame, INPUT_PX)
        maps, picture = self._maps_of(image), cv2.resize(image, (MAP_PX, MAP_PX))
        food = view.roles.mask(maps[CLASSES_OUTPUT], Role.FOOD) & place.close_up.of_view(place.region, view, MAP_PX)
        min_area_px = self._min_bite * place.dish_px
        numbered = split_pieces(food, maps.get(CONTOUR_OUTPUT), min_area_px)
        bare = view.roles.mask(maps[CLASSES_OUTPUT], Role.PLATE)
        plate_hue = hue_of(picture, bare)
        for number in np.flatnonzero(np.bincount(numbered[food], minlength=1) >= max(1, min_area_px)):
            mask = numbered == number
            piece, among_food = _described(mask, maps, place, view), share_of(food, dilate(mask, 1) & ~mask)
            # The gap between pieces can pass for one. A real one gets its turn when its neighbours have gone.
            is_small = area(mask) < BITE_SHARE * place.dish_px
            may_be_gap = among_food > 0.3 and is_small and bare.any()
            is_gap = may_be_gap and np.abs(hue_of(picture, mask) - plate_hue).max() < PLATE_HUE_WITHIN
            least = MIN_CONFIDENCE_AMONG_FOOD if among_food > 0.5 else MIN_CONFIDENCE_IF_SMALL if is_small else 0
            if not is_gap and piece.confidence >= least:
                yield piece


def dishes_among(outlines: Sequence[Outline], view: Observation) -> list[Outline]:
    """What looks like food beside a dish may be anything, so it gets no target. Some models know no dishes."""
    return [outline for outline in outlines if outline.is_plate or not view.roles.knows_plates][:MAX_DISHES]


def _places(view: Observation, dishes: Sequence[Outline]) -> Iterator[Place]:
    taken = np.zeros_like(view.food) if view.hidden is None else dilate(view.hidden, 1)
    for number, dish in enumerate(dishes, 1):
        close_up = CloseUp.around(dish.mask, view, MARGIN, LEAST_SIDE_SHARE * max(view.frame_size))
        region = dilate(dish.mask, 1 if dish.is_plate else 3)
        dish_px = dish.area_px * view.frame_px_per_px * (MAP_PX / close_up.side) ** 2
        yield Place(number, close_up, region & ~taken, dish_px if dish.is_plate else MAP_PX**2 / 2)
        taken = taken | region


def _described(mask: Mask, maps: dict[str, Array], place: Place, view: Observation) -> Piece:
    def in_frame(points: Array) -> list[tuple[int, int]]:
        pixels = place.close_up.to_frame(points, MAP_PX).round().clip(0, np.subtract(view.frame_size, 1))
        return [(x, y) for x, y in pixels.astype(int).tolist()]

    bite_px = BITE_SHARE * place.dish_px
    is_heap = area(mask) > HEAP_FROM_BITES * bite_px
    moments = cv2.moments(mask.view(np.uint8), binaryImage=True)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    # The search for a last bite has learned food against bare dish, which the classes' own odds say little of.
    odds = maps.get(BITE_OUTPUT, maps.get(CONFIDENCE_OUTPUT, np.full(mask.shape, 255, np.uint8)))
    odds = odds * (1 - maps[CONTOUR_OUTPUT] / np.float32(255)) if CONTOUR_OUTPUT in maps else odds
    odds = cv2.blur(odds * mask.astype(np.float32), (3, 3)) / np.maximum(cv2.blur(mask * np.float32(255), (3, 3)), 1)
    places = _thickest_places(mask, odds, centre, MAX_SCOOPS if is_heap else 1, math.sqrt(bite_px))
    targets = in_frame(places)
    # Traced at a finer grid, so that the outline runs along the cells' edges and not through their centres.
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    finer = cv2.resize(np.pad(mask[top : top + height, left : left + width], 1) * np.uint8(255), None, fx=4, fy=4) > 110
    traced = max(cv2.findContours(finer.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    outline = in_frame((cv2.approxPolyDP(traced, 1.5, closed=True)[:, 0] + 0.5) / 4 - 1.5 + (left, top))
    box_left, box_top, box_width, box_height = cv2.boundingRect(np.array(outline, np.int32))
    votes = np.bincount(maps[CLASSES_OUTPUT][mask], minlength=256) + 1
    group = view.roles.names[int((votes * view.roles.tables[Role.FOOD]).argmax())]
    return Piece(
        id=0,
        dish_id=place.dish_id,
        group=group,
        name=group,
        action=action_for(is_heap),
        kind="heap" if is_heap else "piece",
        confidence=round(float(odds[tuple(places[0][::-1])]), 2),
        target_px=targets[0],
        angle_deg=round(math.degrees(math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2), 1),
        box_px=(box_left, box_top, box_width, box_height),
        outline_px=outline,
        area_px=round(area(mask) * (place.close_up.side / MAP_PX) ** 2),
        scoops_px=targets if is_heap else [],
        bites_left=max(1, round(area(mask) / bite_px)),
    )


def _thickest_places(mask: Mask, odds: Array, centre: Array, count: int, apart_px: float) -> Array:
    """A centroid can fall outside a ring or a crescent. Of places far from the edge, the surest and most central."""
    depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1][mask]
    points = np.argwhere(mask)[:, ::-1]
    worth = depth * (1 + odds[mask]) / 2 - 0.1 * np.linalg.norm(points - centre, axis=1)
    chosen = list[Array]()
    worth[depth < 0.5 * depth.max()] = -np.inf
    while len(chosen) < count and np.isfinite(worth.max()):
        chosen.append(points[worth.argmax()])
        worth[np.linalg.norm(points - chosen[-1], axis=1) < apart_px] = -np.inf
    return np.array(chosen)
