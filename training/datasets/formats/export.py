"""A labelling tool's export, in the terms that every format shares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from platewatch.deploy.arrays import ClassMap, Size
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.media.names import name_key, tidy
from platewatch.deploy.media.photo_index import PhotoIndex

# From the photo's upright size, and the mask value of each of the export's names. A tool that states the size it
# worked at gives a mask of that size.
Draw = Callable[[Size, Sequence[int]], ClassMap]


@dataclass(frozen=True, slots=True)
class Item:
    photo: Path
    origin: Path  # the file that holds its labels
    draw: Draw


@dataclass
class Export:
    format: str
    names: list[str]
    items: list[Item] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # what has no partner, but loses no labelling work
    classes: list[SegmentClass] | None = None  # where the export says more of them than their names
    renaming: Path | None = None  # one that comes with the format

    def number_of(self, name: str) -> int:
        known = list(map(name_key, self.names))
        if name_key(name) in known:
            return known.index(name_key(name))
        self.names.append(tidy(name))
        return len(known)

    def add(self, index: PhotoIndex, stated: str, origin: Path, draw: Draw) -> None:
        try:
            if photo := index.find(stated, origin):
                self.items.append(Item(photo, origin, draw))
            else:
                self.problems.append(f"{origin} labels {stated}, and there is no such photo.")
        except UserError as problem:
            self.problems.append(str(problem))

    def unlabelled(self, index: PhotoIndex) -> list[Path]:
        labelled = {item.photo for item in self.items}
        return [photo for photo in index.photos if photo not in labelled]
