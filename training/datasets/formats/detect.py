"""Telling which tool wrote a folder."""

import json
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.media.photo_index import PhotoIndex
from platewatch.deploy.media.photos import counting_order, files_under, photos_among
from platewatch.training.datasets.formats.coco import add_coco
from platewatch.training.datasets.formats.cvat import add_cvat
from platewatch.training.datasets.formats.export import Export
from platewatch.training.datasets.formats.labelme import add_labelme
from platewatch.training.datasets.formats.masks import read_mask_layout, read_roboflow_masks
from platewatch.training.datasets.formats.yolo import read_yolo, yolo_names

MAX_JSON_BYTES = 2 << 30
DAMAGE = (ValueError, KeyError, TypeError, AttributeError, IndexError, OverflowError, RecursionError, SyntaxError)


def read_export(path: Path, default_classes: Sequence[SegmentClass]) -> Export:
    """`path` is the export's folder, or its COCO, CVAT or YAML file."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Name the folder that your labelling tool exported.")
    if path.is_dir() and (export := read_mask_layout(path, default_classes)):
        return export
    folder = path if path.is_dir() else path.parent
    if path.is_file() and folder.name.casefold() == "annotations":
        folder = folder.parent
    files = sorted(files_under(folder), key=counting_order)
    described = files if path.is_dir() else [path]
    if names := next(filter(None, map(yolo_names, described)), None):
        return read_yolo(names, files)
    if path.is_dir() and (export := read_roboflow_masks(files)):
        return export
    export = _read_label_files([each for each in described if each.suffix.lower() in (".json", ".xml")], files)
    if not export.format:
        raise UserError(
            "\n  ".join(export.problems)
            or f"{path} is not a data set. These are read: the folders images/ and masks/, VOC, CVAT, Roboflow masks, "
            "COCO JSON, YOLO polygons, LabelMe and FoodSeg103."
        )
    return export


def _read_label_files(paths: Sequence[Path], files: Sequence[Path]) -> Export:
    export = Export("", ["background"])
    photos = PhotoIndex(photos_among(files))
    for path in paths:
        if path.stat().st_size > MAX_JSON_BYTES:
            raise UserError(f"{path} is over {MAX_JSON_BYTES >> 30} GB. Export it in parts.")
        try:
            is_xml = path.suffix.lower() == ".xml"
            content = ElementTree.parse(path).getroot() if is_xml else json.loads(path.read_bytes())
            if isinstance(content, ElementTree.Element) and content.find("image") is not None:
                add_cvat(export, path, content, photos)
                export.format = "CVAT"
            elif isinstance(content, dict) and "annotations" in content:
                add_coco(export, path, content, photos)
                export.format = "COCO"
            elif isinstance(content, dict) and "shapes" in content:
                add_labelme(export, path, content, photos)
                export.format = "LabelMe"
        except UserError as problem:
            export.problems.append(str(problem))
        except DAMAGE as error:
            export.problems.append(f"{path} is damaged: {describe_damage(error)}.")
    export.left_out += [f"{photo} has no labels." for photo in export.unlabelled(photos)]
    return export


def describe_damage(error: Exception) -> str:
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)
