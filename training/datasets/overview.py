"""What a data set holds, as a table on the terminal and as a contact sheet."""

from collections.abc import Sequence
from pathlib import Path

import cv2
from rich.table import Table

from platewatch.deploy.arrays import size_of
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.media.photos import read_photo, write_photo
from platewatch.deploy.media.pictures import contact_sheet, fit_within, overlay, with_legend
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.progress import console
from platewatch.deploy.sampling import spread
from platewatch.training.datasets.class_list import food_table
from platewatch.training.datasets.folder import Example, LabelledSet, read_mask

SHEET_PHOTOS, SHEET_CELL = 24, (320, 240)


def show_sets(sets: Sequence[LabelledSet], out: Path) -> None:
    classes = sets[0].classes
    pixels = sum((labelled.pixels for labelled in sets[1:]), sets[0].pixels)
    if not pixels[food_table(classes)].any():
        raise UserError(
            f"No mask of {sets[0].folder} marks any food. Masks hold class indices, and 255 means unlabelled: "
            "in a black and white mask, make food 1."
        )
    for each in sets:
        console.print(f"{each.folder} ({each.format}): {len(each.examples)} photos; meals: {len(set(each.meals))}")
    table = Table("class", "role", "of pixels", box=None)
    for segment_class, count in zip(classes, pixels, strict=False):
        table.add_row(segment_class.name, segment_class.role.value, f"{count / pixels.sum():.1%}")
    console.print(table)
    with OutputFolder(out, "check").writing(out / "data.jpg") as partial:
        write_sheet(partial, [example for labelled in sets for example in labelled.examples], classes)
    console.print(f"Check the labels in {out / 'data.jpg'}.")


def write_sheet(path: Path, examples: Sequence[Example], classes: Sequence[SegmentClass]) -> None:
    pictures = []
    for example in spread(examples, SHEET_PHOTOS):
        photo = fit_within(read_photo(example.photo, SHEET_CELL[0]), SHEET_CELL[0])
        mask = cv2.resize(read_mask(example.mask), size_of(photo), interpolation=cv2.INTER_NEAREST_EXACT)
        pictures.append(with_legend(overlay(photo, mask, classes), mask, classes))
    write_photo(path, contact_sheet(pictures, 4, SHEET_CELL))
