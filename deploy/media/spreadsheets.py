"""Tables as spreadsheets export them: any usual separator, any letter case, a title above, and blank rows."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from platewatch.deploy.errors import UserError

MAX_TEXT_BYTES = 64 << 20
MAX_TITLE_LINES = 30
PHOTO_COLUMN = ("photo", "picture", "file", "filename")  # other names for `image`


@dataclass(frozen=True)
class Row:
    place: str  # the file and line, for messages
    cells: dict[str, str]  # by column; empty for an optional column that the file lacks
    headings: Mapping[str, str]  # as written, which may name a unit

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise UserError(f"{path} is over {MAX_TEXT_BYTES >> 20} MB. Check that it is the right file.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: CSV UTF-8).") from None


def read_table(path: Path, columns: Mapping[str, Sequence[str]], optional: Sequence[str] = ()) -> list[Row]:
    """`columns` gives each column's other names. A heading may go on after its name, as in `weight (kg)`."""
    lines = io.StringIO(read_text(path)).readlines()
    required = [column for column in columns if column not in optional]
    try:
        for start, line in enumerate(lines[:MAX_TITLE_LINES]):
            for separator in ",;\t|":
                header = _split([line], separator)[0][1]
                places = _places(header, columns)
                if all(column in places for column in required):
                    return _rows(path, header, places, start, _split(lines[start + 1 :], separator))
    except csv.Error as error:
        raise UserError(f"{path} is not a CSV file ({error}). Export it again.") from None
    raise UserError(f"{path} needs a header row with the columns {' and '.join(f'`{name}`' for name in required)}.")


def _split(lines: Sequence[str], separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]


def _places(header: Sequence[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    words = ["".join(c if c.isalnum() else " " for c in heading.casefold()).split() for heading in header]
    places: dict[str, int] = {}
    for word_count in (None, 1):  # whole headings first, then their first words
        for column, others in columns.items():
            for name, (index, heading) in product((column, *others), enumerate(words)):
                if heading[:word_count] in ([name], [f"{name}s"]) and index not in places.values():
                    places.setdefault(column, index)
    return places


def _rows(
    path: Path, header: list[str], places: dict[str, int], start: int, lines: list[tuple[int, list[str]]]
) -> list[Row]:
    rows = []
    headings = {column: header[index] for column, index in places.items()}
    for number, cells in lines:
        place = f"{path}, line {start + 1 + number}"
        if any(cells[len(header) :]):
            raise UserError(f"{place} has more cells than the header. Put quotes around a cell that holds a comma.")
        wanted = {column: cells[index] if index < len(cells) else "" for column, index in places.items()}
        if any(wanted.values()) and wanted != headings:
            rows.append(Row(place, wanted, headings))
    return rows
