"""Writing results without ever taking the place of someone else's file."""

import filecmp
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from platewatch.deploy.errors import UserError
from platewatch.deploy.files import replacing

LEDGER = ".platewatch-written"


class OutputFolder:
    """A file is replaced only if the same `maker` wrote it, and nobody has changed it since.

    The folder's ledger holds a fingerprint of each file's maker, place and content, so it holds when the folder moves.
    """

    def __init__(self, path: Path, maker: str) -> None:
        self.path, self._maker = path, maker
        ledger = path / LEDGER
        self._written = set(ledger.read_bytes().split()) if ledger.is_file() else set()

    def wrote(self, path: Path) -> bool:
        is_inside = path.parent.resolve().is_relative_to(self.path.resolve())
        return bool(self._written) and is_inside and path.is_file() and self._fingerprint(path, path) in self._written

    def require_room(self, paths: Iterable[Path]) -> None:
        """Called before the work starts, so that a refusal wastes no time and leaves nothing half done."""
        if taken := [path for path in paths if os.path.lexists(path) and not self.wrote(path)]:
            more = f" (and {len(taken) - 1} more)" if len(taken) > 1 else ""
            raise UserError(
                f"This would overwrite {taken[0]}{more}, which this command did not write, or which has been changed "
                "since. Move it away, or write to another place."
            )

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Yield a temporary path that takes the place of `path`."""
        with replacing(path) as partial:
            yield partial
            self.require_room([path])
            self._note(path, partial)  # before the file appears, so that a kill leaves none that is not noted

    def copy(self, source: Path, path: Path) -> None:
        if not is_copy(source, path):
            with self.writing(path) as partial:
                shutil.copyfile(source, partial)

    def adopt(self, path: Path) -> None:
        """For a file that the user has asked to have changed in place."""
        self._note(path, path)

    def _note(self, path: Path, content: Path) -> None:
        if (fingerprint := self._fingerprint(path, content)) not in self._written:
            with (self.path / LEDGER).open("ab") as ledger:
                ledger.write(fingerprint + b"\n")
            self._written.add(fingerprint)

    def _fingerprint(self, path: Path, content: Path) -> bytes:
        place = Path(os.path.relpath(path.parent.resolve() / path.name, self.path.resolve())).as_posix()
        digest = hashlib.sha256(os.fsencode(f"{self._maker}\0{place}\0"))
        digest.update(content.read_bytes())
        return digest.hexdigest()[:32].encode()


def is_copy(source: Path, path: Path) -> bool:
    return path.is_file() and filecmp.cmp(source, path, shallow=False)
