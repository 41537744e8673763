"""One reading per frame, to a file or to standard output."""

import logging
import sys
from contextlib import suppress
from itertools import islice
from pathlib import Path

from platewatch.deploy.errors import UserError
from platewatch.deploy.outputs.messages import Reading

READING_START = b'{"schema":'
READING_KEYS = (b'"frame":', b'"state":', b'"source":')

log = logging.getLogger(__name__)


class JsonLines:
    def __init__(self, target: str, appends: bool) -> None:
        self._has_failed = False
        try:
            if target == "-":
                self._file = open(sys.stdout.fileno(), "wb", buffering=0, closefd=False)  # noqa: SIM115
            else:
                path = Path(target).expanduser()
                _require_own_readings(path, appends)
                path.parent.mkdir(parents=True, exist_ok=True)
                self._file = path.open("ab" if appends else "wb", buffering=0)
        except OSError as error:
            raise UserError(f"--jsonl {target} cannot be written: {error.strerror}.") from None

    def write(self, reading: Reading) -> bool:
        """False once the reader at the other end of a pipe has gone."""
        try:
            self._file.write(reading.model_dump_json().encode() + b"\n")
        except BrokenPipeError:
            return False
        except OSError as error:
            if not self._has_failed:
                log.error("--jsonl cannot be written (%s). Readings go on.", error.strerror)
            self._has_failed = True
        return True

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()


def _require_own_readings(path: Path, appends: bool) -> None:
    """A stream has no final content for a ledger to note, so it is known by its lines."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        for line in islice(file, 1 if appends else None):
            is_cut_short = not line.endswith((b"\n", b"}"))
            is_reading = line.startswith(READING_START) and (is_cut_short or all(key in line for key in READING_KEYS))
            if not is_reading:
                raise UserError(f"--jsonl {path} holds something other than readings. Name another file.")
            if not appends and b'"source":"live"' in line:
                raise UserError(
                    f"--jsonl {path} holds a camera's readings, which a replay would overwrite. Name another file."
                )
