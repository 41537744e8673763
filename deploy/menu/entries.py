"""The rows of a menu's spreadsheet."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.vocabulary import ACTIONS, Action
from platewatch.deploy.media.dates import Days, read_days
from platewatch.deploy.media.names import name_key, tidy
from platewatch.deploy.media.spreadsheets import Row, read_table, words_of

COLUMNS = {
    "item": ("dish", "food", "name"),
    "group": ("food group",),
    "action": (),
    "photo": ("image", "picture"),
    "date": ("day",),
    "meal": (),
    "protein_g": ("protein g", "protein"),
    "kcal": ("calories", "energy"),
    "grams": ("g", "weight", "portion"),
}
MAX_ROWS, MAX_NAME_LENGTH = 20_000, 120
# For each amount: the most that one portion can have, and the words that may go with the number.
AMOUNTS = {
    "grams": (3000, {"g", "gram", "grams", "weight", "portion", "size"}),
    "kcal": (5000, {"kcal", "calories", "energy"}),
    "protein_g": (300, {"g", "gram", "grams", "protein"}),
}
FILLERS = {"in", "per", "portion", "serving"}
AMOUNT = re.compile(r"(\d+(?:[.,]\d{1,2})?|\d+\.\d{4,})\s*([^\W\d]*)")  # 1,250 could be either of two numbers


@dataclass(frozen=True)
class Entry:
    name: str
    group: str | None
    action: Action | None
    photo: Path | None
    days: Days
    meal: str  # as a key, or empty for any
    amounts: dict[str, float | None]

    def is_served(self, day: date, meals: Collection[str] | None) -> bool:
        """`meals` is None if it is not known which one this is."""
        return day in self.days and (not self.meal or meals is None or self.meal in meals)


def read_entries(path: Path, groups: Sequence[str]) -> list[Entry]:
    rows = read_table(path, COLUMNS, optional=list(COLUMNS)[1:])
    if not 0 < len(rows) <= MAX_ROWS:
        raise UserError(f"The menu {path} has {len(rows)} items. It needs from 1 to {MAX_ROWS}.")
    return [_entry(row, days, path.parent, groups) for row, days in zip(rows, read_days(rows, "date"), strict=True)]


def _entry(row: Row, days: Days, folder: Path, groups: Sequence[str]) -> Entry:
    name = tidy(row["item"])
    if not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise UserError(f"{row.place} needs an `item` of 1 to {MAX_NAME_LENGTH} printable characters.")
    photo = folder / row["photo"].replace("\\", "/") if row["photo"] else None
    amounts = {column: _amount(row, column) for column in AMOUNTS}
    return Entry(name, _group(row, groups), _action(row), photo, days, name_key(row["meal"]), amounts)


def _group(row: Row, groups: Sequence[str]) -> str | None:
    if not row["group"]:
        return None
    for group in groups:
        if name_key(group).removesuffix("s") == name_key(row["group"]).removesuffix("s"):
            return group
    raise UserError(f"{row.place} has the group {row['group']!r}. Leave it empty, or use one of: {', '.join(groups)}.")


def _action(row: Row) -> Action | None:
    for action in ACTIONS:
        if words_of(action) == words_of(row["action"]):
            return action
    if row["action"]:
        raise UserError(f"{row.place} has the action {row['action']!r}. Leave it empty, or use: {', '.join(ACTIONS)}.")
    return None


def _amount(row: Row, column: str) -> float | None:
    if row[column] in ("", "-"):
        return None
    most, words = AMOUNTS[column]
    if not set(words_of(row.headings[column])) <= words | FILLERS:
        raise UserError(f"{row.place}: the column `{row.headings[column]}` is not plainly `{column}` for one portion.")
    written = AMOUNT.fullmatch(name_key(row[column]))
    if not written or written[2] not in {"", *words} or (amount := float(written[1].replace(",", "."))) > most:
        raise UserError(f"{row.place} has {row[column]!r} for `{column}`. Write a plain number, up to {most}.")
    return amount
