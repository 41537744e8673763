"""The photos of a folder, labelled one by one into a data set that is saved after every change."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from platewatch.deploy.arrays import ClassMap, size_of
from platewatch.deploy.errors import UserError
from platewatch.deploy.media.names import name_key, tidy
from platewatch.deploy.media.photos import photos_under, read_photo, require_distinct_names
from platewatch.deploy.media.pictures import fit_within, overlay
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.progress import with_progress
from platewatch.training.datasets.class_list import (
    STARTER_CLASSES,
    UNLABELLED,
    describe_class,
    food_table,
    read_classes,
    require_usable,
)
from platewatch.training.datasets.folder import LABEL_MAKER, NewSet, read_mask
from platewatch.training.labelling.clicks.proposals import Proposer
from platewatch.training.labelling.clicks.sam import INPUT_PX, Point, Sam
from platewatch.training.labelling.clicks.worksheet import Worksheet

Page = dict[str, Any]


def open_set(images: Path, out: Path, class_file: Path | None) -> tuple[NewSet, list[Path]]:
    """An earlier run's classes go on, with those that were added on the page."""
    photos = photos_under(images, folder := OutputFolder(out, LABEL_MAKER))
    require_distinct_names({photo: photo for photo in photos})
    classes = read_classes(class_file) if class_file else STARTER_CLASSES
    if (out / "classes.json").exists():
        given, classes = classes, read_classes(out / "classes.json")
        if class_file and classes[: len(given)] != given:
            raise UserError(f"{class_file} differs from the classes of {folder.path}. Leave --classes out.")
    new_set = NewSet(out, images, classes)
    new_set.require_room(photos)
    return new_set, photos


class ClickLabeller:
    """Photos are numbered with the least sure first, and those that were done earlier last."""

    def __init__(self, new_set: NewSet, photos: Sequence[Path], proposer: Proposer, sam: Sam) -> None:
        self._set, self._proposer, self._sam = new_set, proposer, sam
        self._done = {photo for photo in photos if _is_whole(self._saved(photo))}
        to_do = [photo for photo in photos if photo not in self._done]
        doubts = {photo: proposer.doubt(read_photo(photo)) for photo in with_progress(to_do, "Finding the least sure")}
        self._photos = sorted(photos, key=lambda photo: -doubts.get(photo, -1))
        self._sheet = self._opened(0)

    def page(self, number: int) -> Page:
        sheet, count = self._sheet_of(number), len(self._photos)
        later = [*range(number + 1, count), *range(number)]
        following = next((n for n in later if self._photos[n] not in self._done), None)
        if following is not None:
            self._sam.prepare(self._photos[following])
        return {
            "number": number,
            "next": following,
            "name": sheet.path.name,
            "photos": count,
            "done": len(self._done),
            "is_done": sheet.path in self._done,
            "can_undo": sheet.can_undo,
            "classes": [{"name": c.name, "colour": f"#{bytes(c.colour_rgb).hex()}"} for c in self._set.classes],
        }

    def picture(self, number: int, is_tinted: bool) -> bytes:
        sheet = self._sheet_of(number)
        picture, labels = sheet.photo.copy(), sheet.shown
        if is_tinted:
            is_food = food_table(self._set.classes)[labels]
            tinted = overlay(picture, labels, self._set.classes)
            picture = np.where(is_food[..., None], tinted, cv2.addWeighted(picture, 0.6, tinted, 0.4, 0))
        for outline in sheet.outlines[:1]:
            picture[outline] = sheet.photo[outline]
            edges = cv2.findContours(outline.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
            for colour, width_px in (((0, 0, 0), 4), ((255, 255, 255), 2)):
                cv2.polylines(picture, edges, True, colour, width_px, cv2.LINE_AA)
        return cv2.imencode(".jpg", picture)[1].tobytes()

    def outline(self, number: int, points: Sequence[Point], choice: int) -> Page:
        sheet, name, label = self._sheet_of(number), None, None
        sheet.outlines = []
        if points:
            sheet.offer(self._sam.outlines(sheet.path, points, size_of(sheet.photo)), points[0])
            sheet.outlines = sheet.outlines[choice % len(sheet.outlines) :]
            name, label = self._proposer.name(sheet.photo, sheet.outlines[0], self._set.classes)
        return self.page(number) | {"proposed_name": name, "proposed_class": label}

    def paint(self, number: int, name: str) -> Page:
        sheet = self._sheet_of(number)
        if not sheet.outlines:
            raise UserError("Click on the photo first.")
        label = self._label_of(name)
        self._proposer.learn(sheet.photo, sheet.outlines[0], self._set.classes[label])
        sheet.paint(label, self._set.classes)
        return self._save(number)

    def finish(self, number: int) -> Page:
        self._sheet_of(number).accept_draft()
        return self._save(number)

    def undo(self, number: int) -> Page:
        self._sheet_of(number).undo()
        return self._save(number)

    def _label_of(self, name: str) -> int:
        keys = [name_key(each.name) for each in self._set.classes]
        if name_key(name) in keys:
            return keys.index(name_key(name))
        classes = [*self._set.classes, describe_class(len(keys), tidy(name))]
        require_usable(classes, Path("classes.json"))
        self._set.classes = classes
        return len(keys)

    def _save(self, number: int) -> Page:
        sheet = self._sheet
        self._set.write_classes()
        size = size_of(read_photo(sheet.path))
        self._set.add(sheet.path, cv2.resize(sheet.labels, size, interpolation=cv2.INTER_NEAREST_EXACT))
        (self._done.add if _is_whole(sheet.labels) else self._done.discard)(sheet.path)
        return self.page(number)

    def _sheet_of(self, number: int) -> Worksheet:
        if number >= len(self._photos):
            raise UserError("There is no such photo.")
        if self._sheet.path != self._photos[number]:
            self._sheet = self._opened(number)
        return self._sheet

    def _opened(self, number: int) -> Worksheet:
        path = self._photos[number]
        self._sam.prepare(path)
        photo = fit_within(read_photo(path), INPUT_PX)
        if (saved := self._saved(path)) is not None:
            saved = cv2.resize(saved, size_of(photo), interpolation=cv2.INTER_NEAREST_EXACT)
        return Worksheet(path, photo, self._proposer.draft(photo, self._set.classes), saved)

    def _saved(self, photo: Path) -> ClassMap | None:
        mask = self._set.example_for(photo).mask
        return read_mask(mask) if mask.exists() else None


def _is_whole(labels: ClassMap | None) -> bool:
    return labels is not None and not (labels == UNLABELLED).any()
