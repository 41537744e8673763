"""Reading what the journal holds, without changing it. A station may be writing at the same time."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from platewatch.deploy.errors import UserError
from platewatch.deploy.records.journal_file import journal_files, open_read_only, require_known_format

Course = dict[str, Any]  # a stored meal summary. Validating a year of them would take longer than the whole report.


@dataclass
class Records:
    courses: dict[str, Course] = field(default_factory=dict)  # by meal id; a later file's record replaces an earlier
    uptime: dict[str, list[tuple[float, float, str]]] = field(default_factory=lambda: defaultdict(list))
    damaged: list[Path] = field(default_factory=list)


def read_records(folders: list[Path]) -> Records:
    records = Records()
    for folder in folders:
        if not (paths := journal_files(folder)):
            raise UserError(f"{folder} holds no meal journal. Set --state-dir to the station's state folder.")
        for path in paths:
            try:
                _add_file(records, path)
            except sqlite3.OperationalError as error:
                raise UserError(
                    f"The journal {path} cannot be read ({error}). Run this as the station's user."
                ) from None
            except (sqlite3.DatabaseError, ValueError):
                records.damaged.append(path)
    return records


def _add_file(records: Records, path: Path) -> None:
    with closing(open_read_only(path)) as database:
        version = database.execute("PRAGMA user_version").fetchone()[0]
        require_known_format(path, version)
        for meal_id, message in database.execute("SELECT meal_id, message FROM meals") if version else ():
            records.courses[meal_id] = from_json(message, cache_strings="keys")
        for station, *span in database.execute("SELECT * FROM uptime ORDER BY from_s") if version >= 2 else ():
            records.uptime[station].append((span[0], span[1], span[2]))


def latest_courses(folder: Path, station: str, count: int) -> list[Course]:
    query = "SELECT message FROM meals WHERE station = ? ORDER BY rowid DESC LIMIT ?"
    try:
        with closing(open_read_only(journal_files(folder)[-1])) as database:
            return [from_json(message) for (message,) in database.execute(query, (station, count))]
    except (sqlite3.Error, ValueError, IndexError):  # the station itself reports a journal that fails
        return []
