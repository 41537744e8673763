"""From an export's names to the classes that are trained, through an optional file that renames and merges them."""

import re
from pathlib import Path

from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import Role, SegmentClass
from platewatch.deploy.media.names import name_key, tidy
from platewatch.deploy.media.spreadsheets import read_table
from platewatch.deploy.progress import console
from platewatch.training.datasets.class_list import (
    NOT_FOOD,
    STARTER_CLASSES,
    STARTER_LABELS,
    UNLABELLED,
    describe_class,
    require_usable,
    usual_role,
)
from platewatch.training.datasets.formats.export import Export

IGNORED = {"ignore", "__ignore__"}
COLUMNS = {"from": ["old", "source"], "to": ["new", "target", "group"], "role": []}


def choose_classes(export: Export, renaming: Path | None, source: Path) -> tuple[list[SegmentClass], list[int]]:
    """The classes, and the mask value of each of the export's names."""
    renaming = renaming or export.renaming
    if renaming is None and export.classes:
        return export.classes, list(range(len(export.classes)))
    roles = {segment_class.name.casefold(): segment_class.role for segment_class in export.classes or []}
    targets = _renamed(export.names, renaming, roles) if renaming else export.names
    kept: dict[str, str] = {}
    for target in sorted(targets, key=lambda name: roles.get(name.casefold(), usual_role(name)) is not Role.BACKGROUND):
        if target.casefold() not in IGNORED:
            kept.setdefault(target.casefold(), target)
    classes = [describe_class(index, name, roles.get(key)) for index, (key, name) in enumerate(kept.items())]
    require_usable(classes, renaming or source)
    labels = {key: index for index, key in enumerate(kept)}
    if renaming and all(c.name.casefold() in STARTER_LABELS and c.role is usual_role(c.name) for c in classes):
        # In the starter's own terms it keeps what it knows: a plate or hand that nobody outlined is just not food.
        classes = list(STARTER_CLASSES)
        labels = STARTER_LABELS | ({} if {"plate", "utensil", "hand"} <= kept.keys() else {"background": NOT_FOOD})
    return classes, [labels.get(target.casefold(), UNLABELLED) for target in targets]


def _renamed(names: list[str], path: Path, roles: dict[str, Role]) -> list[str]:
    """A name that the file does not list stays, unless a row for * takes all such food."""
    targets: dict[str, str] = {}
    for row in read_table(path, COLUMNS, optional=["role"]):
        old, new, role = name_key(row["from"]), tidy(row["to"]), name_key(row["role"])
        if not (old and new):
            raise UserError(f"{row.place} needs both a `from` and a `to`. Write `ignore` to leave a class unlabelled.")
        if targets.setdefault(old, new).casefold() != new.casefold():
            raise UserError(f"{row.place} gives {row['from']!r} a second new name. Keep one.")
        if role:
            if role not in set(Role):
                raise UserError(f"{row.place} has the role {row['role']!r}. Use one of: {', '.join(Role)}.")
            roles[new.casefold()] = Role(role)
    keys = set(map(name_key, names))
    unused = [old for old in targets if old not in {"*", *keys}]
    for old in unused:
        for key in keys - targets.keys():
            if re.sub(r"[\W_]", "", old) == re.sub(r"[\W_]", "", key):  # white_rice for white rice
                targets[key] = targets.pop(old)
                break
    if not targets.keys() & {"*", *keys}:
        raise UserError(f"{path} renames none of the classes, which are: {', '.join(names)}.")
    # One file may serve several sets, so a row for no class is no error. It may also be a slip.
    unused, unlisted = [old for old in unused if old in targets], sorted(keys - targets.keys() - {"background"})
    if unused and unlisted:
        console.print(
            f"{path} has rows for no class ({', '.join(unused[:10])}), and none for: {', '.join(unlisted[:10])}.",
            style="yellow",
        )
    return [
        targets.get(name_key(name)) or (targets.get("*", name) if usual_role(name) is Role.FOOD else name)
        for name in names
    ]
