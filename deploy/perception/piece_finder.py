"""Finding the pieces on each dish, in a close-up of it: in the whole frame a bite is only a few pixels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Bgr, ClassMap, Mask
from platewatch.deploy.inference.classes import Role
from platewatch.deploy.inference.model_file import CLASSES_OUTPUT, CONFIDENCE_OUTPUT, CONTOUR_OUTPUT
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.perception.camera_file import CameraCalibration
from platewatch.deploy.perception.close_up import CloseUp
from platewatch.deploy.perception.masks import area, dilate, hue_of, hull, share_of
from platewatch.deploy.perception.observation import Observation
from platewatch.deploy.perception.outlines import Outline
from platewatch.deploy.perception.piece import Piece
from platewatch.deploy.perception.piece_splitting import split_pieces

INPUT_PX = 384
OUTPUTS = (CLASSES_OUTPUT, CONFIDENCE_OUTPUT, CONTOUR_OUTPUT)
MAP_PX = 96
MARGIN, LEAST_SIDE_SHARE = 1.15, 0.2  # of a dish; of the frame's long side
MAX_DISHES, MAX_PIECES, MAX_SCOOPS = 6, 60, 6
BITE_SHARE = 0.012  # of a dish: about 6 cm² of a dinner plate
HEAP_FROM_BITES = 4
PLATE_HUE_WITHIN = 0.2


@dataclass(frozen=True)
class Place:
    """A dish, or all the food that lies loose."""

    close_up: CloseUp
    region: Mask
    dish_px: float  # in the close-up's map


class PieceFinder:
    def __init__(self, segmenter: Segmenter, min_bite: float, calibration: CameraCalibration | None = None) -> None:
        self._segmenter, self._min_bite, self._calibration = segmenter, min_bite, calibration
        self._outputs = segmenter.model.offers(*OUTPUTS)

    def load(self) -> None:
        self._segmenter.load((INPUT_PX, INPUT_PX), self._outputs)

    def find(self, frame: Bgr, view: Observation, outlines: Sequence[Outline]) -> list[Piece]:
        """The largest first, and numbered so."""
        places = list(_places(view, outlines))
        found = [piece for place in places for piece in self._pieces_at(place, frame, view)]
        pieces = sorted(found, key=lambda piece: -piece.area_px)[:MAX_PIECES]
        for number, piece in enumerate(pieces, 1):
            piece.id = number
        if self._calibration and view.ground:
            for piece in pieces:
                _add_millimetres(piece, self._calibration, view)
        return pieces

    def _pieces_at(self, place: Place, frame: Bgr, view: Observation) -> Iterator[Piece]:
        image = place.close_up.of_frame(frame, INPUT_PX)
        maps = self._segmenter.maps(image, self._outputs)
        picture = cv2.resize(image, (MAP_PX, MAP_PX))
        maps = {
            name: cv2.resize(m, (MAP_PX, MAP_PX), interpolation=cv2.INTER_NEAREST_EXACT) for name, m in maps.items()
        }
        food = view.roles.mask(maps[CLASSES_OUTPUT], Role.FOOD) & place.close_up.of_view(place.region, view, MAP_PX)
        min_area_px = self._min_bite * place.dish_px
        numbered = split_pieces(food, maps.get(CONTOUR_OUTPUT), min_area_px)
        bare = view.roles.mask(maps[CLASSES_OUTPUT], Role.PLATE)
        plate_hue = hue_of(picture, bare)
        for number in np.flatnonzero(np.bincount(numbered[food], minlength=1) >= max(1, min_area_px)):
            mask = numbered == number
            # The gap between pieces can pass for a small one. A real one gets its turn when its neighbours have gone.
            is_wedged = area(mask) < BITE_SHARE * place.dish_px and share_of(food, dilate(mask, 1) & ~mask) > 0.3
            may_be_gap = is_wedged and bare.any()
            if not (may_be_gap and np.abs(hue_of(picture, mask) - plate_hue).max() < PLATE_HUE_WITHIN):
                yield _described(mask, maps[CLASSES_OUTPUT], maps.get(CONFIDENCE_OUTPUT), place, view)


def _places(view: Observation, outlines: Sequence[Outline]) -> Iterator[Place]:
    plates = [outline for outline in outlines if outline.is_plate][:MAX_DISHES]
    loose = [outline.mask for outline in outlines if outline not in plates]
    taken = np.zeros_like(view.food) if view.hidden is None else dilate(view.hidden, 1)
    dishes: list[tuple[Mask, Outline | None]] = [(plate.mask, plate) for plate in plates]
    if loose:
        dishes.append((np.any(loose, axis=0), None))
    for mask, outline in dishes:
        close_up = CloseUp.around(mask, view, MARGIN, LEAST_SIDE_SHARE * max(view.frame_size))
        region = dilate(mask, 1) if outline else dilate(hull(mask) if not plates else mask, 3)
        dish_px = outline.area_px * view.frame_px_per_px * (MAP_PX / close_up.side) ** 2 if outline else MAP_PX**2 / 2
        yield Place(close_up, region & ~taken, dish_px)
        taken = taken | region


def _described(mask: Mask, labels: ClassMap, confidence: Array | None, place: Place, view: Observation) -> Piece:
    def in_frame(points: Array) -> list[tuple[int, int]]:
        pixels = place.close_up.to_frame(points, MAP_PX).round().clip(0, np.subtract(view.frame_size, 1))
        return [(x, y) for x, y in pixels.astype(int).tolist()]

    bite_px = BITE_SHARE * place.dish_px
    is_heap = area(mask) > HEAP_FROM_BITES * bite_px
    moments = cv2.moments(mask.view(np.uint8), binaryImage=True)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    targets = in_frame(_thickest_places(mask, centre, MAX_SCOOPS if is_heap else 1, math.sqrt(bite_px)))
    # Traced at a finer grid, so that the outline runs along the cells' edges and not through their centres.
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    finer = cv2.resize(np.pad(mask[top : top + height, left : left + width], 1) * np.uint8(255), None, fx=4, fy=4) > 110
    traced = max(cv2.findContours(finer.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    outline = in_frame((cv2.approxPolyDP(traced, 1.5, closed=True)[:, 0] + 0.5) / 4 - 1.5 + (left, top))
    box_left, box_top, box_width, box_height = cv2.boundingRect(np.array(outline, np.int32))
    return Piece(
        id=0,
        group=view.roles.names[int(np.bincount(labels[mask]).argmax())],
        kind="heap" if is_heap else "piece",
        confidence=1.0 if confidence is None else round(float(confidence[mask].mean()) / 255, 2),
        target_px=targets[0],
        angle_deg=round(math.degrees(math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2), 1),
        box_px=(box_left, box_top, box_width, box_height),
        outline_px=outline,
        area_px=round(area(mask) * (place.close_up.side / MAP_PX) ** 2),
        scoops_px=targets if is_heap else [],
        bites_left=max(1, round(area(mask) / bite_px)),
    )


def _thickest_places(mask: Mask, centre: Array, count: int, apart_px: float) -> Array:
    """A centroid can fall outside a ring or a crescent. Among places equally far from the edge, the nearest to it."""
    depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1][mask]
    points = np.argwhere(mask)[:, ::-1]
    worth = depth - 0.1 * np.linalg.norm(points - centre, axis=1)
    chosen = list[Array]()
    worth[depth < 0.5 * depth.max()] = -np.inf
    while len(chosen) < count and np.isfinite(worth.max()):
        chosen.append(points[worth.argmax()])
        worth[np.linalg.norm(points - chosen[-1], axis=1) < apart_px] = -np.inf
    return np.array(chosen)


def _add_millimetres(piece: Piece, calibration: CameraCalibration, view: Observation) -> None:
    x, y = piece.target_px
    pixels = np.array([(x, y), (x + 1, y), (x, y + 1), *piece.scoops_px, *piece.outline_px], float)
    on_table = calibration.to_mm(pixels, view.frame_size)
    places = [(x_mm, y_mm) for x_mm, y_mm in on_table.round(1).tolist()]
    piece.target_mm, piece.scoops_mm = places[0], places[3 : 3 + len(piece.scoops_px)]
    piece.outline_mm = places[3 + len(piece.scoops_px) :]
    piece.area_cm2 = round(float(abs(np.linalg.det(on_table[1:3] - on_table[0]))) * piece.area_px / 100, 1)
