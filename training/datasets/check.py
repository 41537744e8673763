"""Reading any export into a data set of photos and index masks, with every problem reported at once."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from platewatch.deploy.arrays import Array, ClassMap, Size
from platewatch.deploy.errors import UserError
from platewatch.deploy.files import cache_folder, replacing
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.media.photos import counting_order, open_as_stored, upright_pixels
from platewatch.deploy.progress import console, with_progress
from platewatch.training.datasets.class_list import STARTER_CLASSES, food_table
from platewatch.training.datasets.folder import Example, LabelledSet, read_mask
from platewatch.training.datasets.formats.detect import DAMAGE, describe_damage, read_export
from platewatch.training.datasets.formats.export import Item
from platewatch.training.datasets.renaming import choose_classes
from platewatch.training.datasets.split import Clues, Glimpse, meals_of

GLIMPSE_SIZE = (32, 32)
READERS, PHOTOS_AT_ONCE = 4, 64
SIDEWAYS = (5, 6, 7, 8)  # EXIF orientations


@dataclass(frozen=True)
class Checked:
    example: Example
    pixels: Array  # by mask value
    glimpse: Glimpse
    taken: str


def read_labelled_set(
    path: Path,
    default_classes: Sequence[SegmentClass] = STARTER_CLASSES,
    renaming: Path | None = None,
    skips_problems: bool = False,
) -> LabelledSet:
    export = read_export(path, default_classes)
    classes, labels = choose_classes(export, renaming, path)
    twice = Counter(item.photo for item in export.items)
    problems = export.problems + [f"{photo} is labelled {n} times. Keep one." for photo, n in twice.items() if n > 1]
    items = sorted((item for item in export.items if twice[item.photo] == 1), key=lambda i: counting_order(i.photo))
    examples = []
    clues = []
    pixels = np.zeros(256, np.int64)
    last = None
    for result in with_progress(_checked_all(items, labels, food_table(classes)), f"Checking {path.name}", len(items)):
        if isinstance(result, str):
            problems.append(result)
            continue
        fingerprint = hashlib.sha256(result.glimpse.picture.tobytes()).digest()[:8]
        clues.append(Clues(fingerprint, result.taken, bool(last and last.shows_the_same_meal(result.glimpse))))
        examples.append(result.example)
        pixels, last = pixels + result.pixels, result.glimpse
    if not examples or (problems and not skips_problems):
        advice = ["Mend these, or leave them out with --skip-problems."] if examples else ["No photo has labels."]
        raise UserError("\n  ".join([f"{path} cannot be used:", *problems, *export.left_out, *advice]))
    for line in problems + export.left_out:
        console.print(f"Left out: {line}", style="yellow")
    folder = path if path.is_dir() else path.parent
    meals = meals_of([example.photo for example in examples], clues, folder)
    return LabelledSet(folder, export.format, classes, examples, meals, pixels)


def read_labelled_sets(
    paths: Sequence[Path], renaming: Path | None = None, skips_problems: bool = False
) -> list[LabelledSet]:
    sets = [read_labelled_set(path, STARTER_CLASSES, renaming, skips_problems) for path in paths]
    for path, labelled in zip(paths, sets, strict=True):
        if labelled.classes != sets[0].classes:
            raise UserError(f"{path} and {paths[0]} have different classes. Give them the same ones, or use --rename.")
    return sets


def _checked_all(items: Sequence[Item], labels: Sequence[int], is_food: Array) -> Iterator[Checked | str]:
    def checked(item: Item) -> Checked | str:
        try:
            return _checked(item, labels, is_food)
        except UserError as problem:
            return str(problem)
        except DAMAGE as error:
            return f"{item.origin}, for {item.photo.name}: {describe_damage(error)}."

    with ThreadPoolExecutor(READERS) as readers:
        for start in range(0, len(items), PHOTOS_AT_ONCE):
            yield from readers.map(checked, items[start : start + PHOTOS_AT_ONCE])


def _checked(item: Item, labels: Sequence[int], is_food: Array) -> Checked:
    with open_as_stored(item.photo) as image:
        exif = image.getexif()
        orientation = exif.get(ExifTags.Base.Orientation, 1)
        taken = str(exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal, ""))
        size: Size = (image.height, image.width) if orientation in SIDEWAYS else image.size
        picture = cv2.resize(upright_pixels(image, 2 * GLIMPSE_SIZE[0]), GLIMPSE_SIZE, interpolation=cv2.INTER_AREA)
    mask = item.draw(size, labels)
    if orientation in SIDEWAYS and mask.shape == size != size[::-1]:  # the tool ignored the tag
        mask = _turned(mask, orientation)
    if mask.shape != size[::-1]:
        raise ValueError(f"the labels are {mask.shape[1]}x{mask.shape[0]} but the upright photo is {size[0]}x{size[1]}")
    food = cv2.resize(cv2.LUT(mask, is_food.view(np.uint8)), GLIMPSE_SIZE, interpolation=cv2.INTER_NEAREST_EXACT) > 0
    pixels = cv2.calcHist([mask], [0], None, [256], [0, 256]).ravel().astype(np.int64)
    return Checked(Example(item.photo, _as_file(mask, item.origin)), pixels, Glimpse(picture, food), taken)


def _turned(mask: ClassMap, orientation: int) -> ClassMap:
    image = Image.fromarray(mask)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


def _as_file(mask: ClassMap, origin: Path) -> Path:
    if origin.suffix.lower() == ".png" and np.array_equal(read_mask(origin), mask):
        return origin
    encoded = cv2.imencode(".png", mask)[1].tobytes()
    path = cache_folder("masks") / f"{hashlib.sha256(encoded).hexdigest()[:32]}.png"
    if not path.exists():
        with replacing(path) as partial:
            partial.write_bytes(encoded)
    return path
