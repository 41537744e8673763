"""Layouts with one mask file a photo: our own folder, Pascal VOC and CVAT, Roboflow, and FoodSeg103."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from platewatch.deploy.arrays import ClassMap, Size
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.media.names import name_key, tidy
from platewatch.deploy.media.photo_index import PhotoIndex
from platewatch.deploy.media.photos import files_under, open_image, photos_among
from platewatch.deploy.media.spreadsheets import read_table, read_text
from platewatch.training.datasets.class_list import NOT_FOOD, UNLABELLED, read_classes
from platewatch.training.datasets.formats.export import Export, Item
from platewatch.training.datasets.formats.yolo import yolo_names

Colours = dict[int, int]  # from 0xRRGGBB to a name's number

LAYOUTS = {
    "masks": ("images", "masks"),
    "VOC": ("JPEGImages", "SegmentationClass"),
    "FoodSeg103": ("Images/img_dir", "Images/ann_dir"),
}
FOODSEG103_GROUPS = Path(__file__).with_name("foodseg103.csv")
VOC_VOID = 0xE0E0C0
CLASS_LIST = re.compile(
    r".*(class|label|categor|palette|colou?rs).*\.(txt|csv|json|xml|pbtxt)|.*\.(names|labels|ya?ml)"
)


def read_mask_layout(folder: Path, default_classes: Sequence[SegmentClass]) -> Export | None:
    for name, parts in LAYOUTS.items():
        photo_folder, mask_folder = (_inside(folder, part) for part in parts)
        if photo_folder and mask_folder:
            export, colours = _described(name, folder, default_classes)
            _pair(export, photo_folder, mask_folder, colours)
            return export
    return None


def read_roboflow_masks(files: Sequence[Path]) -> Export | None:
    """Each split has its own `_classes.csv`, and `NAME_mask.png` beside each photo."""
    pictures = photos_among(files)
    masks = {path.with_name(path.stem.removesuffix("_mask")): path for path in pictures if path.stem.endswith("_mask")}
    lists = {path: _pixel_names(path) for path in files if path.name.casefold() == "_classes.csv" and masks}
    if not lists:
        return None
    (first, names), *others = lists.items()
    if other := next((path for path, own in others if own != names), None):
        raise UserError(f"{first} and {other} list different classes. Export the splits together.")
    export = Export("Roboflow masks", names)
    for photo in (path for path in pictures if not path.stem.endswith("_mask")):
        if mask := masks.get(photo.with_name(photo.stem)):
            export.items.append(Item(photo, mask, partial(_draw, mask, None)))
        else:
            export.problems.append(f"{photo} has no mask.")
    return export


def _pixel_names(path: Path) -> list[str]:
    rows = read_table(path, {"pixel value": (), "class": ()})
    if [row["pixel value"] for row in rows] != list(map(str, range(len(rows)))):
        raise UserError(f"{path} does not number its classes from 0 without a gap.")
    return [tidy(row["class"]) for row in rows]


def _inside(folder: Path, path: str) -> Path | None:
    for part in path.casefold().split("/"):
        found = [child for child in folder.iterdir() if child.name.casefold() == part] if folder.is_dir() else []
        if not found:
            return None
        folder = found[0]
    return folder


def _described(layout: str, folder: Path, default_classes: Sequence[SegmentClass]) -> tuple[Export, Colours | None]:
    if path := _inside(folder, "labelmap.txt"):
        entries = _entries(path, r"(.+?)\s*:\s*(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})\s*(?::.*)?", "rice:255,0,0::")
        colours = {int(r) << 16 | int(g) << 8 | int(b): number for number, (_, r, g, b) in enumerate(entries)}
        if len(colours) < len(entries):
            raise UserError(f"{path} gives two classes one colour, so its masks cannot tell them apart.")
        return Export(layout, [entry[0] for entry in entries]), colours
    if path := _inside(folder, "category_id.txt"):
        names = {int(number): name for number, name in _entries(path, r"(\d+)\s+(.+)", "66 rice")}
        if sorted(names) != list(range(len(names))):
            raise UserError(f"{path} does not number its classes from 0 without a gap.")
        return Export(layout, [names[number] for number in sorted(names)], renaming=FOODSEG103_GROUPS), None
    if path := _inside(folder, "class_names.txt"):
        return Export(layout, [name for (name,) in _entries(path, "(.+)", "rice")]), None
    path = _inside(folder, "classes.json")
    lists = _other_lists(folder)
    if path is None and not lists:
        _require_no_classes_of_its_own(layout, folder)
        return Export(layout, [each.name for each in default_classes], classes=list(default_classes)), None
    classes = None
    if path:
        classes = read_classes(path)
        lists[path] = [each.name for each in classes]
    (first, listed), *others = lists.items()
    for other, other_names in others:
        if list(map(name_key, other_names)) != list(map(name_key, listed)):
            raise UserError(f"{first} and {other} list different classes. Keep the one that the masks follow.")
    return Export(layout, [tidy(name) for name in listed], classes=classes), None


def _other_lists(folder: Path) -> dict[Path, list[str]]:
    """Ultralytics names the indices of masks as it names those of polygons."""
    files = [path for path in sorted(folder.iterdir()) if path.is_file() and not path.name.startswith(".")]
    lists = {path: names for path in files if (names := yolo_names(path))}
    for path in lists:
        if re.search(r"^label_mapping\s*:", read_text(path), re.M):
            raise UserError(
                f"{path} has a label_mapping, which is not read. List the masks' own indices under `names`, "
                "and merge them with --rename."
            )
    return lists


def _require_no_classes_of_its_own(layout: str, folder: Path) -> None:
    """Read with the default classes, such a set would teach the wrong names without any sign of it."""
    advice = 'List them by index in classes.json, such as ["background", "rice"].'
    if layout != "masks":
        raise UserError(f"{folder} does not name its classes. Add labelmap.txt, category_id.txt or classes.json.")
    for path in sorted(files_under(folder)):
        if CLASS_LIST.fullmatch(path.name.casefold()):
            raise UserError(f"{path} seems to name the masks' classes, and is not read. {advice}")


def _entries(path: Path, pattern: str, example: str) -> list[tuple[str, ...]]:
    entries = []
    for number, line in enumerate(map(str.strip, read_text(path).splitlines()), 1):
        if line and not line.startswith("#"):
            if not (entry := re.fullmatch(pattern, line[:200])):
                raise UserError(f"{path}, line {number} is not a class. Write it like this: {example}")
            entries.append(entry.groups())
    return entries


def _pair(export: Export, photo_folder: Path, mask_folder: Path, colours: Colours | None) -> None:
    masks = PhotoIndex(photos_among(files_under(mask_folder)))
    paired = dict[Path, Path]()
    for photo in photos_among(files_under(photo_folder)):
        try:
            mask = masks.find(photo.relative_to(photo_folder).with_suffix(".png").as_posix())
            if mask in paired:
                raise UserError(f"{paired[mask]} and {photo} have the same name, so they share one mask. Rename one.")
            if mask:
                paired[mask] = photo
                export.items.append(Item(photo, mask, partial(_draw, mask, colours)))
            else:  # VOC keeps the photos of its other tasks in the same folder
                (export.left_out if export.format == "VOC" else export.problems).append(f"{photo} has no mask.")
        except UserError as problem:
            export.problems.append(str(problem))
    export.left_out += [f"{mask} has no photo." for mask in masks.photos if mask not in paired]


def _draw(path: Path, colours: Colours | None, _size: Size, labels: Sequence[int]) -> ClassMap:
    with open_image(path) as image:
        is_colour = len(image.getbands()) >= 2 or (image.mode == "P" and colours is not None)
        values = np.asarray(image.convert("RGBA") if is_colour else image)  # a palette's indices come through unchanged
    if is_colour:
        values = values[..., :3] * (values[..., 3:] > 0)  # what is erased is background; blending would change classes
    if is_colour and colours is not None:
        return _by_colour(values, colours, labels)
    if is_colour and (values != values[..., :1]).any():
        raise ValueError("it holds colours, not class indices; name them in labelmap.txt, as in rice:255,0,0")
    indices = (values[..., 0] if values.ndim == 3 else values).astype(np.uint16, copy=False)
    present = np.flatnonzero(np.bincount(indices.ravel()))
    if unknown := [int(index) for index in present if index >= len(labels) and not NOT_FOOD <= index <= UNLABELLED]:
        raise ValueError(f"it holds index {unknown[0]}, but the classes end at {len(labels) - 1}")
    return np.array([*labels, *range(len(labels), 256)], np.uint8).take(indices)


def _by_colour(rgb: ClassMap, colours: Colours, labels: Sequence[int]) -> ClassMap:
    packed = rgb.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    mask = np.full(packed.shape, UNLABELLED, np.uint8)
    known = packed == VOC_VOID
    for colour, number in colours.items():
        mask[matching := packed == colour] = labels[number]
        known |= matching
    if not known.all():
        raise ValueError(f"it holds the colour {','.join(map(str, rgb[~known][0]))}, which labelmap.txt lacks")
    return mask
