"""Masks for every training photo of the starter model: the given labels, completed by the teacher."""

from pathlib import Path

import cv2
import numpy as np

from platewatch.deploy.arrays import Bgr, ClassMap
from platewatch.deploy.inference.classes import Role, role_table
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.progress import with_progress
from platewatch.training.composites.compositor import Compositor
from platewatch.training.datasets.class_list import NOT_FOOD, STARTER_CLASSES, STARTER_LABELS, UNLABELLED, food_table
from platewatch.training.datasets.folder import NewSet, read_mask
from platewatch.training.labelling.clusters import read_clusters, sample_patches
from platewatch.training.labelling.features import PatchFeatures
from platewatch.training.labelling.lessons import (
    Lessons,
    joined,
    lessons_from_clusters,
    lessons_from_composites,
    lessons_from_mask,
)
from platewatch.training.labelling.teacher import Teacher
from platewatch.training.starter.sources import SOURCES, Source

CLUSTER_NAMES = Path(__file__).with_name("clusters.csv")
BACKGROUND, PLATE = STARTER_LABELS["background"], STARTER_LABELS["plate"]
# Beside the named clusters, which weigh 1.
LESSON_WEIGHTS = {
    "school-lunch": 0.16,
    "clearplate": 0.1,
    "hospital": 0.03,
    "empty-plates": 0.2,
    "textures": 0.03,
    "plate-outlines": 0.12,
}
IS_ON_DISH = food_table(STARTER_CLASSES) | role_table(STARTER_CLASSES, Role.DRINK, Role.UTENSIL, Role.OCCLUDER)


def first_teacher(data: Path, features: PatchFeatures) -> Teacher:
    """No set marks plates. A rough head finds them, the given outlines correct it, and the teacher learns from that."""
    named = _named_lessons(data, features)
    rough, teacher = Teacher(STARTER_CLASSES), Teacher(STARTER_CLASSES)
    rough.learn([named, *_given_lessons(data, features, None)], steps=1000)
    teacher.learn([named, *_given_lessons(data, features, rough)])
    return teacher


def second_teacher(data: Path, features: PatchFeatures, first: Teacher, compositor: Compositor) -> Teacher:
    """It also learns from composites, which are made from the first one's labels."""
    composites = lessons_from_composites(compositor, features, count=1000, weight=0.7)
    teacher = Teacher(STARTER_CLASSES)
    teacher.learn([_named_lessons(data, features), *_given_lessons(data, features, first), composites])
    return teacher


def _named_lessons(data: Path, features: PatchFeatures) -> Lessons:
    photos = [photo for source in SOURCES.values() for photo in source.photos(data)]
    clusters = read_clusters(CLUSTER_NAMES, data / "train")
    return lessons_from_clusters(clusters, sample_patches(photos, features, 500_000), features, STARTER_CLASSES)


def _given_lessons(data: Path, features: PatchFeatures, teacher: Teacher | None) -> list[Lessons]:
    rng = np.random.default_rng(0)
    sources = []
    for name, weight in LESSON_WEIGHTS.items():
        parts = []
        for path in with_progress(SOURCES[name].photos(data), f"Reading {name}"):
            photo = read_photo(path)
            if teacher and name in ("empty-plates", "plate-outlines"):
                mask = _completed_mask(SOURCES[name], path, photo, teacher, features)
            else:
                mask = _given_mask(SOURCES[name], path, photo)
            parts.append(lessons_from_mask(features.of_file(path), mask, rng, 600))
        sources.append(joined(parts, weight))
    return sources


def label_sources(data: Path, features: PatchFeatures, teacher: Teacher, out: Path) -> None:
    for source in SOURCES.values():
        photos = source.photos(data)
        new_set = NewSet(out / source.name, photos[0].parent, STARTER_CLASSES)
        new_set.require_room(photos)
        new_set.write_classes()
        for path in with_progress(photos, f"Labelling {source.name}"):
            mask = _completed_mask(source, path, read_photo(path), teacher, features)
            new_set.add(path, mask)


def _sibling(photo: Path, folder: str) -> Path:
    return photo.parents[1] / folder / f"{photo.stem}.png"


def _given_mask(source: Source, path: Path, photo: Bgr) -> ClassMap:
    if _sibling(path, "masks").exists():
        return read_mask(_sibling(path, "masks"))
    whole = BACKGROUND if source.name == "textures" else NOT_FOOD if source.food_free else UNLABELLED
    return np.full(photo.shape[:2], whole, np.uint8)


def _completed_mask(source: Source, path: Path, photo: Bgr, teacher: Teacher, features: PatchFeatures) -> ClassMap:
    mask = teacher.label(features.of_file(path), photo, _given_mask(source, path, photo))
    if _sibling(path, "outlines").exists():
        inside = read_mask(_sibling(path, "outlines")) > 0
        # Only close to an outline is "not plate" certain: the set leaves some side dishes out.
        beside = cv2.dilate(inside.view(np.uint8), np.ones((31, 31), np.uint8)).view(bool) & ~inside
        mask[inside & ~IS_ON_DISH[mask] & (mask != UNLABELLED)] = PLATE
        mask[beside & np.isin(mask, [PLATE, NOT_FOOD])] = BACKGROUND
    elif source.name == "empty-plates":
        # Whatever a plate's rim encloses is plate, however smeared or patterned.
        rims = cv2.findContours((mask == PLATE).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        cv2.drawContours(mask, rims, -1, PLATE, cv2.FILLED)
    return mask
