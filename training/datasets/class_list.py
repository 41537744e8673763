"""Class lists, and the partial labels that a mask may hold beside class indices."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, TypeAdapter, ValidationError

from platewatch.deploy.arrays import Array
from platewatch.deploy.errors import UserError, describe_invalid
from platewatch.deploy.inference.classes import MAX_CLASSES, Role, SegmentClass, distinct_colour, role_table
from platewatch.deploy.media.names import tidy

NOT_FOOD, SOME_FOOD, UNLABELLED = 253, 254, 255

STARTER_COLOURS = {
    "background": (0, 0, 0),
    "plate": (120, 140, 170),
    "utensil": (0, 200, 200),
    "hand": (255, 170, 150),
    "protein": (220, 50, 50),
    "vegetables": (50, 190, 60),
    "fruit": (220, 60, 210),
    "grains": (245, 200, 40),
    "legumes": (140, 85, 30),
    "rice": (255, 255, 255),
    "drink": (40, 110, 240),
    "other": (150, 90, 220),
}
USUAL_NAMES = {
    Role.BACKGROUND: {"background", "bg", "table", "tray", "napkin", "not food", "nonfood", "non food"},
    Role.PLATE: {"plate", "dish", "bowl", "cup", "mug", "glass"},
    Role.UTENSIL: {"utensil", "cutlery", "fork", "knife", "spoon", "chopstick"},
    Role.OCCLUDER: {"hand", "arm", "sleeve", "person", "robot", "gripper", "lid", "occluder"},
    Role.DRINK: {"drink", "beverage", "juice", "water", "milk", "tea", "coffee"},
}


class ListedClass(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    role: Annotated[Role, BeforeValidator(lambda role: str(role).strip().lower())] | None = None


def usual_role(name: str) -> Role:
    plain = name.casefold().replace("_", " ").replace("-", " ").strip()
    forms = {plain, plain.removesuffix("s"), plain.removesuffix("es")}
    return next((role for role, names in USUAL_NAMES.items() if forms & names), Role.FOOD)


def describe_class(index: int, name: str, role: Role | None = None) -> SegmentClass:
    if not name:
        raise UserError("A class has an empty name. Name it in the labelling tool.")
    colour = STARTER_COLOURS.get(name, distinct_colour(index))
    return SegmentClass(name=name, role=role or usual_role(name), colour_rgb=colour)


STARTER_CLASSES = [describe_class(index, name) for index, name in enumerate(STARTER_COLOURS)]
STARTER_LABELS = {name: index for index, name in enumerate(STARTER_COLOURS)}


def read_classes(path: Path) -> list[SegmentClass]:
    """A JSON list by index, or an object keyed by index. An entry is a name, or {"name": ..., "role": ...}."""
    try:
        listed = json.loads(path.read_bytes())
        if isinstance(listed, dict):
            listed = [listed[str(index)] for index in range(len(listed))]
        entries = TypeAdapter(list[ListedClass]).validate_python(
            [{"name": entry} if isinstance(entry, str) else entry for entry in listed]
        )
        classes = [describe_class(index, tidy(entry.name), entry.role) for index, entry in enumerate(entries)]
    except ValidationError as error:
        raise UserError(f"{path} has a bad entry ({describe_invalid(error)}).") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    except (UserError, ValueError, KeyError, TypeError, RecursionError):
        raise UserError(f'{path} is not a JSON list of names by index, such as ["background", "rice"].') from None
    require_usable(classes, path)
    return classes


def require_usable(classes: Sequence[SegmentClass], path: Path) -> None:
    if not all(c.name.isprintable() for c in classes):
        raise UserError(f"{path} has a name with an unprintable character. Type it again.")
    if len({c.name.casefold() for c in classes}) < len(classes):
        raise UserError(f"{path} lists a name twice. Give each class its own.")
    if len(classes) > MAX_CLASSES:
        raise UserError(f"{path} lists {len(classes)} classes; the limit is {MAX_CLASSES}. Merge some with --rename.")
    roles = {c.role for c in classes}
    if Role.FOOD not in roles or Role.BACKGROUND not in roles:
        raise UserError(
            f"{path} needs a food class and a background class. "
            'State a role that a name does not show: {"name": "worktop", "role": "background"}.'
        )


def write_classes(path: Path, classes: Sequence[SegmentClass]) -> None:
    entries = [c.name if c.role is usual_role(c.name) else {"name": c.name, "role": c.role.value} for c in classes]
    path.write_text(json.dumps(entries, ensure_ascii=False) + "\n", encoding="utf-8")


def allowed_classes(classes: Sequence[SegmentClass]) -> Array:
    """256 x classes booleans: for each mask value, the classes that agree with it."""
    is_food = role_table(classes, Role.FOOD)[: len(classes)]
    allowed = np.eye(256, len(classes), dtype=bool)
    allowed[NOT_FOOD], allowed[SOME_FOOD], allowed[UNLABELLED] = ~is_food, is_food, True
    return allowed


def food_table(classes: Sequence[SegmentClass]) -> Array:
    """256 booleans: the mask values that say food, of a known group or not."""
    table = role_table(classes, Role.FOOD)
    table[SOME_FOOD] = True
    return table
