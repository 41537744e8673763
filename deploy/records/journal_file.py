"""The journal's SQLite file. See docs/journal.md."""

import logging
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from platewatch.deploy.errors import UserError

FORMAT_VERSION = 4
LOCK_WAIT_S, PATIENT_WAIT_S = 0.5, 20.0  # a station's loop waits the shorter
FILE_NAME = re.compile(r"journal(?:-([1-9][0-9]{0,8}))?\.sqlite3")
STARTED_AT = "(CASE WHEN json_valid(message) THEN json_extract(message, '$.started_at') END)"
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
CREATE INDEX IF NOT EXISTS meals_by_start ON meals ({STARTED_AT}, station);
CREATE TABLE IF NOT EXISTS amendments (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, station TEXT, started_at TEXT,
    message TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS amendments_by_start ON amendments (started_at);
CREATE INDEX IF NOT EXISTS amendments_by_station ON amendments (station, number);
CREATE TABLE IF NOT EXISTS waiting (station TEXT PRIMARY KEY, subject TEXT NOT NULL, given_s REAL NOT NULL);
CREATE TABLE IF NOT EXISTS seats (station TEXT NOT NULL, from_s REAL NOT NULL, message TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS seats_by_station ON seats (station);
CREATE TABLE IF NOT EXISTS devices (station TEXT PRIMARY KEY, since TEXT, delivered INTEGER NOT NULL, removed_s REAL);
CREATE TABLE IF NOT EXISTS erased_meals (meal_id TEXT PRIMARY KEY);
CREATE TRIGGER IF NOT EXISTS meals_stay_erased BEFORE INSERT ON meals
    WHEN NEW.meal_id IN erased_meals BEGIN SELECT RAISE(IGNORE); END;
CREATE TRIGGER IF NOT EXISTS events_stay_erased BEFORE INSERT ON outbox
    WHEN CASE WHEN json_valid(NEW.message) THEN json_extract(NEW.message, '$.meal_id') IN erased_meals END
    BEGIN SELECT RAISE(IGNORE); END;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""

log = logging.getLogger(__name__)


def open_journal_file(folder: Path) -> sqlite3.Connection:
    """A damaged file is left just as it is, to be recovered, and the next name is used."""
    for number in count(max(map(_number_of, journal_files(folder)), default=1)):
        path = _numbered(folder, number)
        if not path.exists() or _is_sound(path):
            break
        log.error("The journal %s is damaged. It is left untouched, and meals go to the next file beside it.", path)
    path.touch(mode=0o600)  # SQLite gives its side files the same mode
    return _opened(path, LOCK_WAIT_S)


@contextmanager
def writing_to(folder: Path) -> Iterator[sqlite3.Connection]:
    """One transaction on the latest file, beside any station that is running."""
    try:
        if not journal_files(folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            open_journal_file(folder).close()
        with writing_to_file(journal_files(folder)[-1]) as database:
            yield database
    except sqlite3.Error as error:
        raise UserError(f"The journal in {folder} cannot be written ({error}). Run this as its owner.") from None


@contextmanager
def writing_to_file(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(_opened(path, PATIENT_WAIT_S)) as database, database:
        yield database


def journal_files(folder: Path) -> list[Path]:
    """The oldest first."""
    return sorted((path for path in folder.glob("journal*.sqlite3") if FILE_NAME.fullmatch(path.name)), key=_number_of)


def require_journal(folder: Path) -> list[Path]:
    if not (paths := journal_files(folder)):
        raise UserError(f"{folder} holds no meal journal. Set --state-dir to the station's state folder.")
    return paths


def open_read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=LOCK_WAIT_S)


def require_known_format(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise UserError(f"The journal {path} has format {version}. Upgrade platewatch, or use another --state-dir.")


def _opened(path: Path, wait_s: float) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=wait_s, check_same_thread=False)
    try:
        require_known_format(path, version := database.execute("PRAGMA user_version").fetchone()[0])
        database.execute("PRAGMA journal_mode = WAL")
        if version < FORMAT_VERSION:
            database.executescript(SCHEMA)  # it only adds tables; stored meals are read as they were written
    except (sqlite3.Error, UserError):
        database.close()
        raise
    return database


def _number_of(path: Path) -> int:
    return int(path.stem.partition("-")[2] or 1)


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
