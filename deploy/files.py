"""Where derived files are kept, and how to write one so that a crash leaves no half of it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path, user_state_path


def cache_folder(name: str) -> Path:
    folder = Path(os.environ.get("PLATEWATCH_CACHE") or user_cache_path("platewatch")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def default_state_folder() -> Path:
    return user_state_path("platewatch")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` once the block has finished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}-{threading.get_ident()}.{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
