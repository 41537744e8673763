"""`segment` and `compare` for programs."""

import atexit
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from platewatch.arguments import Image, pixels_of, settings_of
from platewatch.deploy.meal.comparison import Comparison
from platewatch.deploy.station.models import Models, open_models
from platewatch.deploy.station.settings import Settings
from platewatch.deploy.station.stills import Segmentation, compare_photos, segment_photo

KEYS = "model recogniser menu backend precision basis calibration region mask min_bite".split()


class LastModels:
    """Loading takes longer than a photo does, so the models stay while the settings and their files are the same."""

    def __init__(self) -> None:
        self._lock, self._parts = threading.Lock(), ExitStack()
        self._held: tuple[object, Models] | None = None

    @contextmanager
    def opened(self, keywords: Mapping[str, Any], taker: str) -> Iterator[tuple[Models, Settings]]:
        settings = settings_of({"backend": "onnxruntime", **keywords}, KEYS, taker)
        files = [path.stat() for _, path in settings if isinstance(path, Path) and path.exists()]
        key = (settings, [(file.st_ino, file.st_mtime_ns, file.st_size) for file in files])
        with self._lock:
            if self._held is None or self._held[0] != key:
                self._held = None
                self._parts.close()
                self._held = (key, self._parts.enter_context(open_models(settings)))
                # Registered after CUDA's own, so that the engines go before its context does.
                atexit.unregister(self._parts.close)
                atexit.register(self._parts.close)
            yield self._held[1], settings


_models = LastModels()


def segment(image: Image, *, pieces: bool = False, **settings: Any) -> Segmentation:
    """Where the dishes and foods are in one photo, and what each food is.

    `image` is a uint8 BGR array or a path. The keywords are the options of `platewatch segment`.
    """
    with _models.opened(settings, "segment") as (models, chosen):
        return segment_photo(models, pixels_of(image), chosen.min_bite if pieces else None)


def compare(before: Image, after: Image, **settings: Any) -> Comparison:
    """How much of a meal is left, from a photo as it was served and one of what remains.

    Each is a uint8 BGR array or a path. The keywords are the options of `platewatch compare`.
    """
    with _models.opened(settings, "compare") as (models, chosen):
        return compare_photos(models, pixels_of(before), pixels_of(after), chosen.rules)
