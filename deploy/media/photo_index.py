"""Finding the photo that a label file or spreadsheet means, by a path that may be stale, partial or from Windows."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from platewatch.deploy.errors import UserError
from platewatch.deploy.media.names import name_key
from platewatch.deploy.media.photos import PHOTO_SUFFIXES


def _parts(path: str) -> list[str]:
    """From the name, without a photo's extension, up through the folders."""
    *folders, name = name_key(path).replace("\\", "/").split("/")
    stem, dot, suffix = name.rpartition(".")
    return [stem if dot + suffix in PHOTO_SUFFIXES else name, *reversed(folders)]


class PhotoIndex:
    def __init__(self, photos: Iterable[Path]) -> None:
        self.photos = list(photos)
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for photo in self.photos:
            self._by_name[_parts(photo.name)[0]].append(photo)

    def find(self, stated: str, near: Path | None = None) -> Path | None:
        """Among photos of one name: the one that shares most folders with the stated path, then with `near`."""
        wanted = _parts(stated)

        def fit(photo: Path) -> tuple[int, int, bool]:
            folders = set(_parts(photo.as_posix())[1:])
            beside = len(set(near.parent.parts) & set(photo.parent.parts)) if near else 0
            return len(folders & set(wanted[1:])), beside, stated.casefold().endswith(photo.suffix.casefold())

        ranked = sorted(self._by_name.get(wanted[0], []), key=fit, reverse=True)
        if len(ranked) > 1 and fit(ranked[0]) == fit(ranked[1]):
            raise UserError(f"{stated} could be {ranked[0]} or {ranked[1]}, which have the same name. Rename one.")
        return ranked[0] if ranked else None
