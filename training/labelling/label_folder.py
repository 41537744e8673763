"""`platewatch label`: learn from what the user has, then label a folder of photos."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from platewatch.deploy.arrays import ClassMap
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import Role, SegmentClass, role_table
from platewatch.deploy.media.photos import list_photos, read_photo, require_distinct_names
from platewatch.deploy.progress import console, with_progress
from platewatch.training.datasets.check import read_labelled_sets
from platewatch.training.datasets.class_list import NOT_FOOD, STARTER_CLASSES, UNLABELLED, food_table, read_classes
from platewatch.training.datasets.folder import LabelledSet, add_example, start_labelled_set
from platewatch.training.datasets.overview import write_sheet
from platewatch.training.labelling import clusters as clustering
from platewatch.training.labelling.cam.labeller import METHODS, THRESHOLD, CamLabeller
from platewatch.training.labelling.cam.tags import read_tags
from platewatch.training.labelling.features import PatchFeatures
from platewatch.training.labelling.lessons import Lessons, joined, lessons_from_clusters, lessons_from_mask
from platewatch.training.labelling.teacher import Teacher
from platewatch.training.labelling.teacher_file import export_teacher

CLUSTER_FILE, SHEET_FILE = "clusters.csv", "labels.jpg"
PATCHES_PER_SET = 300_000


def propose_clusters(images: Path, out: Path, count: int, like: Sequence[str]) -> None:
    """Add unnamed clusters to clusters.csv. Those that are there already keep their names."""
    path, features = out / CLUSTER_FILE, PatchFeatures()
    known = clustering.read_clusters(path, images) if path.exists() else []
    spots = [clustering.parse_spot(text, images) for text in like]
    sample = clustering.sample_patches(list_photos(images), features)
    found = (clustering.find_clusters(sample, count) if count else []) + clustering.find_alike(sample, spots, features)
    out.mkdir(parents=True, exist_ok=True)
    clustering.write_clusters(path, known + found, images)
    clustering.write_sheets(known + found, out)
    console.print(
        f"Look at {out}/clusters-*.jpg, fill in the names in {path}, and run again without --clusters or --like."
    )


def label_folder(images: Path, out: Path, mask_sets: Sequence[Path], class_file: Path | None, export: bool) -> None:
    photos = list_photos(images)
    require_distinct_names(photos)
    _require_no_other_masks(out)
    sets = read_labelled_sets(mask_sets)
    classes = sets[0].classes if sets else read_classes(class_file) if class_file else STARTER_CLASSES
    if sets and class_file and read_classes(class_file) != classes:
        raise UserError(f"{class_file} differs from the classes of {mask_sets[0]}. Leave --classes out.")
    features = PatchFeatures()
    lessons = [_lessons_from_set(labelled, features) for labelled in sets]
    if (out / CLUSTER_FILE).exists() and (named := clustering.read_clusters(out / CLUSTER_FILE, images)):
        lessons.append(lessons_from_clusters(named, clustering.sample_patches(photos, features), features, classes))
    _require_both_sides(lessons, classes, out)
    teacher = Teacher(classes)
    teacher.learn(lessons, steps=min(2500, 200 + sum(len(source.labels) for source in lessons) // 100))
    _write_set(out, photos, classes, lambda path: teacher.label(features.of_file(path), read_photo(path)))
    if export:
        export_teacher(teacher, out / "teacher.onnx", [read_photo(path) for path in photos[:2]])


def label_by_tags(
    images: Path, out: Path, tags: Path, renaming: Path | None, method: str, threshold: float | None
) -> None:
    _require_no_other_masks(out)
    tagged = read_tags(tags, images, renaming)
    labeller, threshold = CamLabeller(tagged), threshold or THRESHOLD
    _write_set(out, list(tagged.tags), tagged.classes, lambda path: labeller.mask(path, METHODS[method], threshold))


def _require_no_other_masks(out: Path) -> None:
    if (out / "masks").is_dir() and any((out / "masks").iterdir()) and not (out / SHEET_FILE).exists():
        raise UserError(f"{out} already holds masks that this command did not make. Set --out to a new folder.")


def _write_set(
    out: Path, photos: Sequence[Path], classes: Sequence[SegmentClass], label: Callable[[Path], ClassMap]
) -> None:
    names = {photo.stem for photo in photos}
    stale = [mask.name for mask in (out / "masks").glob("*.png") if mask.stem not in names]
    if stale and read_classes(out / "classes.json") != list(classes):
        raise UserError(
            f"{out} holds masks of other photos and classes, such as {stale[0]}. Set --out to a new folder."
        )
    start_labelled_set(out, classes)
    (out / SHEET_FILE).touch()
    examples = [add_example(out, path, label(path), classes) for path in with_progress(photos, "Labelling")]
    write_sheet(out / SHEET_FILE, examples, classes)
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
