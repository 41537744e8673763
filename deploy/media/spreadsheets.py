"""Tables as spreadsheets export them: any usual separator, any letter case, a title above, and blank rows."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from platewatch.deploy.errors import UserError
from platewatch.deploy.media.names import name_key

MAX_TEXT_BYTES = 64 << 20
MAX_TITLE_LINES = 30
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx, and the old .xls, which gets its own message
PHOTO_COLUMN = ("photo", "picture", "file", "filename")  # other names for `image`


@dataclass(frozen=True)
class Row:
    place: str  # the file and line, for messages
    cells: dict[str, str]  # by column; empty for an optional column that the file lacks
    headings: Mapping[str, str]  # as written, which may name a unit
    others: Sequence[tuple[str, str]] = ()  # the heading and cell of each column that was not asked for

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


def read_text(path: Path) -> str:
    return _decoded(_read_bytes(path))


def _read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise UserError(f"{path} is over {MAX_TEXT_BYTES >> 20} MB. Check that it is the right file.")
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None


def _decoded(content: bytes) -> str:
    from bs4 import UnicodeDammit  # noqa: PLC0415  (slow to import)

    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup if content else ""
    return io.StringIO(text, newline=None).read()


def read_table(path: Path, columns: Mapping[str, Sequence[str]], optional: Sequence[str] = ()) -> list[Row]:
    """`columns` gives each column's other names. A heading may go on after its name, as in `weight (kg)`."""
    required = [column for column in columns if column not in optional]
    if (content := _read_bytes(path)).startswith(WORKBOOK_STARTS):
        from platewatch.deploy.media.workbooks import sheets_as_csv  # noqa: PLC0415  (slow to import)

        sheets = sheets_as_csv(path)
    else:
        sheets = {"": _decoded(content)}
    try:
        tables = {name: _table(path, text, columns, required) for name, text in sheets.items()}
    except csv.Error as error:
        raise UserError(f"{path} is not a CSV file ({error}). Export it again.") from None
    found = {name: rows for name, rows in tables.items() if rows is not None}
    if not found:
        raise UserError(f"{path} needs a header row with the columns {' and '.join(f'`{name}`' for name in required)}.")
    if len(filled := [name for name, rows in found.items() if rows]) > 1:
        raise UserError(f"{path} has several sheets that could be meant: {', '.join(filled)}. Hide all but one.")
    return found[filled[0]] if filled else []


def _table(path: Path, text: str, columns: Mapping[str, Sequence[str]], required: Sequence[str]) -> list[Row] | None:
    lines = io.StringIO(text).readlines()
    headers = [
        (start, separator, _split([line], separator)[0][1])
        for start, line in enumerate(lines[:MAX_TITLE_LINES])
        for separator in ",;\t|"
    ]
    fits = [(*each, places) for each in headers if set(required) <= (places := _places(each[2], columns)).keys()]
    if not fits:
        return None
    # A title, or a header split at the wrong mark, can pass for the one column that is required.
    start, separator, header, places = max(fits, key=lambda fit: _fitness(fit[2], fit[3]))
    return _rows(path, header, _only_places(path, header, places), start, _split(lines[start + 1 :], separator))


def _fitness(header: Sequence[str], places: Mapping[str, Sequence[int]]) -> tuple[int, int]:
    """The most columns, under the shortest headings."""
    return len(places), -sum(len(words_of(header[indices[0]])) for indices in places.values())


def _split(lines: Sequence[str], separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]


def words_of(text: str) -> list[str]:
    return "".join(c if c.isalnum() else " " for c in name_key(text)).split()


def _places(header: Sequence[str], columns: Mapping[str, Sequence[str]]) -> dict[str, list[int]]:
    """For each column, the headings that fit it best."""
    words = list(map(words_of, header))
    places: dict[str, list[int]] = {}
    for word_count in (None, 1):  # whole headings first, then their first words
        for column, others in columns.items():
            for name in (column, *others):
                taken = {index for indices in places.values() for index in indices}
                forms = (name.split(), f"{name}s".split())
                if fitting := [
                    i for i, heading in enumerate(words) if heading[:word_count] in forms and i not in taken
                ]:
                    places.setdefault(column, fitting)
    return places


def _only_places(path: Path, header: Sequence[str], places: Mapping[str, Sequence[int]]) -> dict[str, int]:
    for column, indices in places.items():
        if len(indices) > 1:
            raise ambiguous_columns(path, column, [header[index] for index in indices])
    return {column: indices[0] for column, indices in places.items()}


def ambiguous_columns(path: Path, column: str, headings: Sequence[str]) -> UserError:
    listed = ", ".join(f"`{heading}`" for heading in headings)
    return UserError(
        f"{path} has several columns that could be `{column}`: {listed}. Keep one, and name it `{column}`."
    )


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
            every = enumerate(zip_longest(header, cells[: len(header)], fillvalue=""))
            rows.append(Row(place, wanted, headings, [pair for index, pair in every if index not in places.values()]))
    return rows
