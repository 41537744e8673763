"""The spreadsheet that says what each photo holds."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import Role, SegmentClass
from platewatch.deploy.media.names import name_key
from platewatch.deploy.media.photo_index import PhotoIndex
from platewatch.deploy.media.photos import photos_under, require_distinct_names
from platewatch.deploy.media.spreadsheets import PHOTO_COLUMN, read_table
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.progress import console
from platewatch.training.datasets.formats.export import Export
from platewatch.training.datasets.renaming import choose_classes

RARE_BELOW, COMMON_ABOVE = 5, 0.9  # photos; a share of them


@dataclass(frozen=True)
class TaggedSet:
    classes: list[SegmentClass]
    tags: dict[Path, list[int]]  # class indices by photo; none for a photo without food
    rest: int = 0  # the mask value of all else: "not food" where the classes include plates and hands

    @property
    def rare_foods(self) -> list[int]:
        counts = Counter(label for photo in self.tags for label in self.foods_in(photo))
        return sorted(label for label, count in counts.items() if count < RARE_BELOW)

    def foods_in(self, photo: Path) -> list[int]:
        return [label for label in self.tags[photo] if self.classes[label].role is Role.FOOD]


def read_tags(path: Path, images: Path, renaming: Path | None = None, out: OutputFolder | None = None) -> TaggedSet:
    """A photo that the file does not name is left out: it may well hold food."""
    index = PhotoIndex(photos_under(images, out))
    export = Export("tags", ["background"])
    require_distinct_names({photo: photo for photo in index.photos})
    numbers: dict[Path, set[int]] = defaultdict(set)
    unknown = []
    for row in read_table(path, {"image": PHOTO_COLUMN, "tag": ["label", "class", "food", "ingredient"]}):
        if not row["image"]:
            raise UserError(f"{row.place} names no image. Repeat the image's name on each of its rows.")
        if photo := index.find(row["image"]):
            is_list = row.headings["tag"].casefold().endswith("s")
            names = re.split("[,;|]", row["tag"]) if is_list else [row["tag"]]
            numbers[photo] |= {export.number_of(tag) for tag in map(_plain, names) if tag}
        else:
            unknown.append(row["image"])
    if len(numbers) < 2:
        raise UserError(f"{path} names {len(numbers)} of the photos in {images}. Check its `image` column.")
    for missing, why in (
        (unknown, "that have no photo"),
        ([p.name for p in index.photos if p not in numbers], "without a row"),
    ):
        if missing:
            console.print(f"Left out, images {why}: {', '.join(dict.fromkeys(missing))}", style="yellow")
    # In one order, however the rows were sorted.
    in_order = Export("tags", ["background", *sorted(export.names[1:])])
    classes, labels = choose_classes(in_order, renaming, path)
    label_of = [labels[in_order.number_of(name)] for name in export.names]
    tags = {
        p: sorted({label_of[n] for n in numbers[p]} & set(range(1, len(classes)))) for p in index.photos if p in numbers
    }
    _say_what_is_hard(classes, tags)
    return TaggedSet(classes, tags, labels[0])


def _plain(tag: str) -> str:
    """Two spellings of one tag would be two classes, each taught that the other's photos lack it."""
    return name_key(tag).rstrip(".")


def _say_what_is_hard(classes: list[SegmentClass], tags: dict[Path, list[int]]) -> None:
    counts = sorted(Counter(label for labels in tags.values() for label in labels).items())
    hard = {
        "nearly every photo": [label for label, count in counts if count > COMMON_ABOVE * len(tags)],
        f"fewer than {RARE_BELOW} photos": [label for label, count in counts if count < RARE_BELOW],
    }
    for where, labels in hard.items():
        if labels:
            console.print(
                f"Hard to learn, being on {where}: {', '.join(classes[n].name for n in labels)}.", style="yellow"
            )
