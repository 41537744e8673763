"""What the models make of one still photo, or of a pair."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Bgr, ClassMap, Mask, size_of
from platewatch.deploy.inference.classes import MAX_CLASSES, Role, SegmentClass, distinct_colour, role_table
from platewatch.deploy.meal.comparison import Comparison, compare_views
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.media.pictures import enlarge, overlay, with_legend
from platewatch.deploy.perception.items import NamedFood, NameRequest
from platewatch.deploy.perception.masks import area
from platewatch.deploy.perception.observation import Observation
from platewatch.deploy.perception.outlines import find_outlines
from platewatch.deploy.perception.piece import Piece
from platewatch.deploy.perception.piece_details import add_names
from platewatch.deploy.perception.piece_finder import PieceFinder, dishes_among
from platewatch.deploy.station.models import Models

NO_FOOD = "no food"


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    """Masks have the photo's size, and are worked out when they are first read."""

    photo: Bgr
    pieces: list[Piece] | None
    # Each pair of an item and a group is a kind of its own, after the model's classes, so that both enlarge as one.
    _kinds: ClassMap
    _legend: list[SegmentClass]
    _class_of_kind: list[int]

    @property
    def classes(self) -> list[str]:
        """The names that `mask` indexes."""
        return [each.name for each in self._legend[: max(self._class_of_kind) + 1]]

    @cached_property
    def mask(self) -> ClassMap:
        return np.asarray(np.array(self._class_of_kind, np.uint8)[self._enlarged])

    @cached_property
    def food(self) -> Mask:
        return np.asarray(role_table(self._legend, Role.FOOD)[self._enlarged])

    @cached_property
    def items(self) -> list[str]:
        """The names that `item_mask` indexes. The first is "no food". Food with no name goes by its group's."""
        shown = [self._legend[kind] for kind in np.unique(self._kinds)]
        return [NO_FOOD, *dict.fromkeys(each.name for each in shown if each.role is Role.FOOD)]

    @cached_property
    def item_mask(self) -> Array:
        numbers = {name: number for number, name in enumerate(self.items[1:], 1)}
        by_kind = [numbers.get(each.name, 0) if each.role is Role.FOOD else 0 for each in self._legend]
        return np.asarray(np.array(by_kind, np.uint8)[self._enlarged])

    def overlay(self) -> Bgr:
        """The photo, tinted, with a legend and any pieces."""
        picture = with_legend(overlay(self.photo, self._enlarged, self._legend), self._kinds, self._legend)
        for piece in self.pieces or ():
            _draw_piece(picture, piece)
        return picture

    def __repr__(self) -> str:
        return f"Segmentation(items={self.items[1:]})"

    @cached_property
    def _enlarged(self) -> ClassMap:
        return enlarge(self._kinds, size_of(self.photo))


def segment_photo(models: Models, photo: Bgr, min_bite: float | None = None) -> Segmentation:
    """With `min_bite`, the pieces too."""
    viewer, classes, pieces = models.viewer, models.viewer.segmenter.classes, None
    viewer.placement.require_fit(photo)
    view, class_map = viewer.view_with_classes(photo)
    named = models.namer(photo, view, NameRequest(view.food)) if models.namer else None
    if min_bite:
        finder = PieceFinder(viewer.segmenter, min_bite, viewer.placement.calibration)
        pieces = finder.find(photo, view, dishes_among(find_outlines(view), view))
        add_names(pieces, named.by_kind(view.roles.names) if named else {}, view)
    if not named:
        return Segmentation(photo, pieces, class_map, classes, list(range(len(classes))))
    return Segmentation(photo, pieces, *_kinds(class_map, classes, named, view.roles.groups_follow_names))


def compare_photos(models: Models, before: Bgr, after: Bgr, settings: MealSettings) -> Comparison:
    viewer, namer, photos, flags = models.viewer, models.namer, {}, set[str]()
    for photo in (before, after):
        viewer.placement.require_fit(photo)
        photos[viewer.view(photo)] = photo
        flags |= viewer.flags
    first, second = photos
    served: list[Array] = []

    def name(view: Observation, request: NameRequest) -> NamedFood:
        assert namer
        named = namer(photos[view], view, request)
        served.extend(named.patches if view is first else ())
        return named

    result = compare_views(first, second, settings, name if namer else None)
    if namer and served and not second.problem:
        # Against the second photo's food too, which from nearer has more cells of every kind.
        least = settings.helping_from * max(area(first.food), area(second.food))
        if namer.recogniser.unfamiliar_cells(after, second, served) > least:
            result.remaining_low, result.remaining_high = 0.0, 1.0
            flags.add("different_meal")
    result.flags = sorted({*result.flags, *flags})
    return result


def _kinds(
    class_map: ClassMap, classes: list[SegmentClass], named: NamedFood, regroups: bool
) -> tuple[ClassMap, list[SegmentClass], list[int]]:
    numbers, labels = (
        cv2.resize(plane, size_of(class_map), interpolation=cv2.INTER_NEAREST)
        for plane in (named.numbers, named.labels)
    )
    kinds, legend, class_of_kind = class_map.copy(), list(classes), list(range(len(classes)))
    labels, has_name = labels if regroups else class_map, role_table(classes, Role.FOOD)[class_map] & (numbers > 0)
    for number, label in np.unique(np.c_[numbers[has_name], labels[has_name]], axis=0).tolist():
        if len(legend) < MAX_CLASSES:
            kinds[has_name & (numbers == number) & (labels == label)] = len(legend)
            name = named.items[number - 1].name
            legend.append(SegmentClass(name=name, role=Role.FOOD, colour_rgb=distinct_colour(number)))
            class_of_kind.append(label)
    return kinds, legend, class_of_kind


def _draw_piece(picture: Bgr, piece: Piece) -> None:
    thickness = max(1, max(picture.shape) // 900)
    cv2.polylines(picture, [np.array(piece.outline_px)], True, (255, 255, 255), thickness, cv2.LINE_AA)
    turn = np.radians(piece.angle_deg)
    axis = np.rint(np.array([np.cos(turn), np.sin(turn)]) * max(piece.box_px[2:]) / 4).astype(int)
    cv2.line(picture, (piece.target_px - axis).tolist(), (piece.target_px + axis).tolist(), (0, 0, 0), thickness)
    for point in (piece.target_px, *piece.scoops_px):
        cv2.circle(picture, point, 3 * thickness, (0, 0, 0), cv2.FILLED, cv2.LINE_AA)
