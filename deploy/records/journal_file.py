"""The journal's SQLite file. See docs/journal.md."""

import logging
import sqlite3
from contextlib import closing
from itertools import count, takewhile
from pathlib import Path

from platewatch.deploy.errors import UserError

FORMAT_VERSION = 3
LOCK_WAIT_S = 0.5
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS meals (
    meal_id TEXT PRIMARY KEY, station TEXT NOT NULL, source TEXT NOT NULL, message TEXT NOT NULL,
    progress TEXT NOT NULL, clock_id TEXT NOT NULL, clock_offset_s REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS meals_by_station ON meals (station, source);
CREATE TABLE IF NOT EXISTS outbox (
    id TEXT PRIMARY KEY, station TEXT NOT NULL, message TEXT NOT NULL,
    clock_id TEXT NOT NULL, clock_offset_s REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS uptime (
    station TEXT NOT NULL, from_s REAL NOT NULL, until_s REAL NOT NULL, condition TEXT NOT NULL,
    PRIMARY KEY (station, from_s)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""

log = logging.getLogger(__name__)


def open_journal_file(folder: Path) -> sqlite3.Connection:
    """A damaged file is left just as it is, to be recovered, and the next name is used."""
    for number in count(1):
        path = _numbered(folder, number)
        if not path.exists() or _is_sound(path):
            break
        log.error("The journal %s is damaged. It is left untouched, and meals go to the next file beside it.", path)
    path.touch(mode=0o600)  # SQLite gives its side files the same mode
    database = sqlite3.connect(path, timeout=LOCK_WAIT_S, check_same_thread=False)
    try:
        database.execute("PRAGMA journal_mode = WAL")
        if database.execute("PRAGMA user_version").fetchone()[0] < FORMAT_VERSION:
            database.executescript(SCHEMA)  # format 1 lacks `uptime`; stored meals are read as they were written
    except sqlite3.Error:
        database.close()
        raise
    return database


def journal_files(folder: Path) -> list[Path]:
    """The oldest first."""
    return list(takewhile(Path.exists, (_numbered(folder, number) for number in count(1))))


def open_read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=LOCK_WAIT_S)


def require_known_format(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise UserError(f"The journal {path} has format {version}. Upgrade platewatch, or use another --state-dir.")


def _numbered(folder: Path, number: int) -> Path:
    return folder / ("journal.sqlite3" if number == 1 else f"journal-{number}.sqlite3")


def _is_sound(path: Path) -> bool:
    # Read-only, so that closing it folds no write-ahead log into a damaged file.
    with closing(open_read_only(path)) as database:
        try:
            version = database.execute("PRAGMA user_version").fetchone()[0]
            is_sound: bool = database.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok"
        except sqlite3.OperationalError:  # locked or out of space, which says nothing about the file
            raise
        except sqlite3.DatabaseError:
            return False
    if is_sound:
        require_known_format(path, version)
    return is_sound
