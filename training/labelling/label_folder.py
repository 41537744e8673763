"""`platewatch label`: learn from what the user has, then label a folder of photos."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from platewatch.deploy.arrays import ClassMap
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import Role, SegmentClass, role_table
from platewatch.deploy.media.photos import photos_under, read_photo, require_distinct_names
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.progress import console, with_progress
from platewatch.training.datasets.check import read_labelled_sets
from platewatch.training.datasets.class_list import NOT_FOOD, STARTER_CLASSES, UNLABELLED, food_table, read_classes
from platewatch.training.datasets.folder import LABEL_MAKER, LabelledSet, NewSet
from platewatch.training.datasets.overview import write_sheet
from platewatch.training.labelling import clusters as clustering
from platewatch.training.labelling.cam.labeller import METHODS, THRESHOLD, CamLabeller
from platewatch.training.labelling.cam.tags import read_tags
from platewatch.training.labelling.features import PatchFeatures
from platewatch.training.labelling.lessons import Lessons, joined, lessons_from_clusters, lessons_from_mask
from platewatch.training.labelling.teacher import Teacher
from platewatch.training.labelling.teacher_file import export_teacher

CLUSTER_FILE, SHEET_FILE, TEACHER_FILE = "clusters.csv", "labels.jpg", "teacher.onnx"
PATCHES_PER_SET = 300_000


def propose_clusters(images: Path, out: Path, count: int, like: Sequence[str]) -> None:
    """Add unnamed clusters to clusters.csv. Those that are there already keep their names."""
    path, folder, known = out / CLUSTER_FILE, OutputFolder(out, LABEL_MAKER), []
    if path.exists():
        clustering.require_only_clusters(path)
        known = clustering.read_clusters(path, images)
    folder.require_room(clustering.sheet_paths(len(known) + count + len(like), out).values())
    features = PatchFeatures()
    spots = [clustering.parse_spot(text, images) for text in like]
    sample = clustering.sample_patches(photos_under(images, folder), features)
    found = (clustering.find_clusters(sample, count) if count else []) + clustering.find_alike(sample, spots, features)
    clustering.write_clusters(path, known + found, images)
    clustering.write_sheets(known + found, folder)
    console.print(
        f"Look at {out}/clusters-*.jpg, fill in the names in {path}, and run again without --clusters or --like."
    )


def label_folder(images: Path, out: Path, mask_sets: Sequence[Path], class_file: Path | None, export: bool) -> None:
    folder = OutputFolder(out, LABEL_MAKER)
    photos = photos_under(images, folder)
    require_distinct_names({photo: photo for photo in photos})
    folder.require_room([out / TEACHER_FILE] * export)
    sets = read_labelled_sets(mask_sets)
    classes = sets[0].classes if sets else read_classes(class_file) if class_file else STARTER_CLASSES
    if sets and class_file and read_classes(class_file) != classes:
        raise UserError(f"{class_file} differs from the classes of {mask_sets[0]}. Leave --classes out.")
    new_set = _set_with_room(out, images, photos, classes)
    features = PatchFeatures()
    lessons = [_lessons_from_set(labelled, features) for labelled in sets]
    if (out / CLUSTER_FILE).exists() and (named := clustering.read_clusters(out / CLUSTER_FILE, images)):
        lessons.append(lessons_from_clusters(named, clustering.sample_patches(photos, features), features, classes))
    _require_both_sides(lessons, classes, out)
    teacher = Teacher(classes)
    teacher.learn(lessons, steps=min(2500, 200 + sum(len(source.labels) for source in lessons) // 100))
    _write_set(new_set, photos, lambda path: teacher.label(features.of_file(path), read_photo(path)))
    if export:
        export_teacher(teacher, out / TEACHER_FILE, [read_photo(path) for path in photos[:2]])


def label_by_tags(
    images: Path, out: Path, tags: Path, renaming: Path | None, method: str, threshold: float | None
) -> None:
    tagged = read_tags(tags, images, renaming, OutputFolder(out, LABEL_MAKER))
    new_set = _set_with_room(out, images, list(tagged.tags), tagged.classes)
    labeller, threshold = CamLabeller(tagged), threshold or THRESHOLD
    _write_set(new_set, list(tagged.tags), lambda path: labeller.mask(path, METHODS[method], threshold))


def _set_with_room(out: Path, images: Path, photos: Sequence[Path], classes: Sequence[SegmentClass]) -> NewSet:
    new_set = NewSet(out, images, classes)
    new_set.require_room(photos)
    new_set.out.require_room([out / SHEET_FILE])
    return new_set


def _write_set(new_set: NewSet, photos: Sequence[Path], label: Callable[[Path], ClassMap]) -> None:
    out = new_set.out.path
    new_set.write_classes()
    examples = [new_set.add(path, label(path)) for path in with_progress(photos, "Labelling")]
    with new_set.out.writing(out / SHEET_FILE) as partial:
        write_sheet(partial, examples, new_set.classes)
    console.print(f"Wrote {len(examples)} model-labelled masks to {out}. Judge them by {out / SHEET_FILE}.")


def _lessons_from_set(labelled: LabelledSet, features: PatchFeatures) -> Lessons:
    rng = np.random.default_rng(0)
    count = PATCHES_PER_SET // len(labelled.examples)
    parts = [
        lessons_from_mask(features.of_file(example.photo), example.read()[1], rng, count)
        for example in with_progress(labelled.examples, "Reading features")
    ]
    return joined(parts, 1.0)


def _require_both_sides(lessons: Sequence[Lessons], classes: Sequence[SegmentClass], out: Path) -> None:
    labels = np.unique(np.concatenate([[UNLABELLED], *(source.labels for source in lessons)]))
    not_food = role_table(classes, *(role for role in Role if role is not Role.FOOD))
    not_food[NOT_FOOD] = True
    if not (food_table(classes)[labels].any() and not_food[labels].any()):
        raise UserError(
            "The teacher needs examples of food and of things that are not food. Give a few masks with --masks DATA, "
            f"or run with --clusters 100 and fill in the names in {out / CLUSTER_FILE}."
        )
