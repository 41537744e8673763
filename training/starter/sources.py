"""The photo sets that the starter model learns from, and the part of each that is held back for checks."""

from dataclasses import dataclass
from pathlib import Path

from platewatch.deploy.media.photos import list_photos

# How much each kind of photo is scaled, to bring its plates to the sizes that a station sees.
CLOSE_UP, ONE_PLATE, TRAY = (0.24, 0.75), (0.42, 1.1), (0.6, 1.3)


@dataclass(frozen=True)
class Source:
    name: str
    share: float  # of the real photos drawn in training
    zoom: tuple[float, float]
    food_free: bool = False
    holds_back: bool = True

    def photos(self, data: Path) -> list[Path]:
        return self._split(data)[0]

    def held_back(self, data: Path) -> list[Path]:
        return self._split(data)[1]

    def _split(self, data: Path) -> tuple[list[Path], list[Path]]:
        # One run of neighbours in every eight: neighbours by name often show the same plate.
        photos = list_photos(data / "train" / self.name / "images")
        run = max(2, len(photos) // 40)
        parts: tuple[list[Path], list[Path]] = ([], [])
        for index, photo in enumerate(photos):
            parts[self.holds_back and index // run % 8 == 7].append(photo)
        return parts


SOURCES = {
    source.name: source
    for source in [
        Source("meals", 46, CLOSE_UP, holds_back=False),
        Source("plate-waste", 11, TRAY),
        Source("school-lunch", 7, TRAY),
        Source("clearplate", 6, CLOSE_UP, holds_back=False),
        Source("nutrition5k", 5, ONE_PLATE),
        Source("plate-outlines", 4, ONE_PLATE),
        Source("empty-plates", 9, ONE_PLATE, food_free=True),
        Source("robot-plates", 2.5, CLOSE_UP),
        Source("ecustfd", 2, ONE_PLATE, holds_back=False),
        Source("hospital", 1, (0.9, 1.7), holds_back=False),
        Source("hospital-large", 1, (0.9, 1.7), holds_back=False),
        Source("robot-views", 1, TRAY, holds_back=False),
        Source("tableware", 3, CLOSE_UP, holds_back=False),
        Source("textures", 1.5, ONE_PLATE, food_free=True, holds_back=False),
    ]
}
HANDS = Source("hands", 0, CLOSE_UP)
