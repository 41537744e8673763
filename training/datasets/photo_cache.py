"""Photos at the size that training uses: all of them on the disk, and only the latest in memory."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from platewatch.deploy.arrays import Bgr, ClassMap, Size, size_of
from platewatch.deploy.files import replacing
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.media.pictures import fit_within
from platewatch.deploy.progress import with_progress
from platewatch.training.datasets.completing import Completer
from platewatch.training.datasets.folder import Example, read_mask

PHOTOS_IN_MEMORY = 250
READERS = 4


class PhotoCache:
    """A scaled JPEG is read in a fiftieth of the time of a phone's photo, which keeps the trainer busy."""

    def __init__(self, input_size: Size, folder: Path, complete: Completer | None = None) -> None:
        self._input_size, self._complete = input_size, complete
        self.input_px, self.folder = input_size[0] * input_size[1], folder
        self._long_side_px = int(1.25 * max(input_size))
        self.read = lru_cache(PHOTOS_IN_MEMORY)(self._read)

    def __reduce__(self) -> tuple[type["PhotoCache"], tuple[Size, Path, Completer | None]]:
        """A data loader's worker gets the files on the disk, and keeps photos in a memory of its own."""
        return PhotoCache, (self._input_size, self.folder, self._complete)

    def fill(self, examples: Sequence[Example]) -> None:
        with ThreadPoolExecutor(READERS) as readers:
            shares = [examples[start : start + 16] for start in range(0, len(examples), 16)]
            done = readers.map(lambda share: all(map(self._scaled, share)), shares)
            all(with_progress(done, "Scaling photos", len(shares)))

    def _read(self, example: Example) -> tuple[Bgr, ClassMap]:
        photo, mask = (
            cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED) for path in self._scaled(example)
        )
        return np.asarray(photo), np.asarray(mask)

    def _scaled(self, example: Example) -> tuple[Path, Path]:
        changed = [path.stat().st_mtime_ns for path in (example.photo, example.mask)]
        name = hashlib.sha256(repr((example, changed, self._long_side_px)).encode()).hexdigest()[:24]
        photo_path, mask_path = self.folder / f"{name}.jpg", self.folder / f"{name}.png"
        if not mask_path.exists():
            photo = fit_within(read_photo(example.photo, self._long_side_px), self._long_side_px)
            mask = cv2.resize(read_mask(example.mask), size_of(photo), interpolation=cv2.INTER_NEAREST_EXACT)
            mask = self._complete(photo, mask) if self._complete else mask
            for path, image in ((photo_path, photo), (mask_path, mask)):
                with replacing(path) as partial:
                    cv2.imencode(path.suffix, image)[1].tofile(partial)
        return photo_path, mask_path
