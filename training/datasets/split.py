"""Holding photos out for scoring, by whole meals: a frame beside its twin in training would flatter the score."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from platewatch.deploy.arrays import Bgr, Mask
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.model_file import read_model
from platewatch.deploy.media.names import name_key
from platewatch.deploy.media.photo_index import PhotoIndex
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.media.spreadsheets import PHOTO_COLUMN, read_table
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.progress import with_progress
from platewatch.training.datasets.fingerprints import ENOUGH_PX, Fingerprints
from platewatch.training.datasets.folder import Example, LabelledSet

MEALS_FILE, SPLIT_FILE = "meals.csv", "split.json"
MIN_PHOTOS = 30  # with fewer, a score would say little and every photo is needed
SITTING_GAP_S = 45 * 60
SAME_COLOUR_LEVELS = 14
SET_FOLDERS = re.compile(r"(train|val|valid|validation|test)(ing|\d{4})?|images|jpegimages|img(_dir)?|default")
HELD_OUT_FOLDERS = re.compile(r"(val|valid|validation|test)(ing|\d{4})?")
ROBOFLOW_TAIL = re.compile(r"_[a-z]+\.rf\.\w+$")
STAGE_TAIL = re.compile(r"[-_ ]*(frame|before|after|leftovers?|(?<![a-z])(left|shot|view|pre|post))[-_ ]*\d*$")
COUNTER_TAIL = re.compile(r"(?<=\d)[-_ ]+\d+$")
MOMENT = re.compile(r"(?<!\d)(20\d\d)[-:]?(\d\d)[-:]?(\d\d)[-_ t]?(\d\d)[-:.]?(\d\d)")


@dataclass(frozen=True)
class Glimpse:
    """A labelled photo at a few pixels."""

    picture: Bgr
    food: Mask

    def shows_the_same_meal(self, other: "Glimpse") -> bool:
        """The same food in the same place, though one may hold less of it."""
        shared = self.food & other.food
        least = min(self.food.sum(), other.food.sum())
        if shared.sum() < 0.8 * least:
            return False
        where = shared if least else ~(self.food | other.food)
        difference = np.abs(self.picture.astype(int) - other.picture)[where]
        return bool(difference.size and difference.mean() < SAME_COLOUR_LEVELS * (1 if least else 0.3))


@dataclass(frozen=True, slots=True)
class Clues:
    """What a photo itself says of its meal."""

    fingerprint: bytes  # of its glimpse
    taken: str  # EXIF's date and time, or empty
    follows_on: bool  # it shows the same meal as the photo before it


def meals_of(photos: Sequence[Path], clues: Sequence[Clues], folder: Path) -> list[int]:
    """A number for each photo's meal. Where in doubt photos are put together, which can only make a score harder."""
    meals = DisjointSet(range(len(photos)))
    first_with = dict[object, int]()
    stated = _stated_meals(folder / MEALS_FILE, photos)
    for number, photo in enumerate(photos):
        guessed = [] if photo in stated else list(_name_keys(photo, folder))
        for key in (clues[number].fingerprint, ("stated", stated.get(photo, number)), *guessed):
            meals.merge(first_with.setdefault(key, number), number)
        if clues[number].follows_on and photo not in stated:
            meals.merge(number - 1, number)
    moments = [(_moment(f"{c.taken} {p.stem}"), n) for n, (p, c) in enumerate(zip(photos, clues, strict=True))]
    timed = sorted((moment, number) for moment, number in moments if moment and photos[number] not in stated)
    for (earlier, first), (later, second) in pairwise(timed):
        if (later - earlier).total_seconds() <= SITTING_GAP_S:
            meals.merge(first, second)
    return [int(meals[number]) for number in range(len(photos))]


def _name_keys(photo: Path, folder: Path) -> Iterator[tuple[str, str]]:
    name = ROBOFLOW_TAIL.sub("", photo.stem.casefold())
    yield "name", STAGE_TAIL.sub("", name) if STAGE_TAIL.search(name) else COUNTER_TAIL.sub("", name)
    parent = photo.parent
    if parent.parent != folder and parent != folder and not SET_FOLDERS.fullmatch(parent.name.casefold()):
        yield "folder", parent.name


def _moment(text: str) -> datetime | None:
    try:
        return datetime(*map(int, found.groups())) if (found := MOMENT.search(text.lower())) else None  # type: ignore[arg-type]
    except ValueError:
        return None


def _stated_meals(path: Path, photos: Sequence[Path]) -> dict[Path, str]:
    if not path.is_file():
        return {}
    index = PhotoIndex(photos)
    rows = read_table(path, {"image": PHOTO_COLUMN, "meal": []})
    return {photo: name_key(row["meal"]) for row in rows if row["meal"] and (photo := index.find(row["image"]))}


def split_by_meal(labelled: LabelledSet, share: float, seed: int = 0) -> tuple[list[Example], list[Example]]:
    """Those to train on, and those held out. An export's own val and test folders are held out, with their meals."""
    members = defaultdict(list)
    for example, meal in zip(labelled.examples, labelled.meals, strict=True):
        members[meal].append(example)
    held = {meal for meal, examples in members.items() if any(_is_set_aside(e, labelled.folder) for e in examples)}
    if not share or len(held) == len(members):
        held = set()
    if not held and len(labelled.examples) >= MIN_PHOTOS:
        wanted, count = share * len(labelled.examples), 0
        for meal in np.random.default_rng(seed).permutation(list(members)).tolist():
            if count < wanted and count + len(members[meal]) <= min(2 * wanted, 0.6 * len(labelled.examples)):
                held.add(meal)
                count += len(members[meal])
    trained, held_out = ([e for m, es in members.items() if (m in held) == side for e in es] for side in (False, True))
    return trained, held_out


def _is_set_aside(example: Example, folder: Path) -> bool:
    inside = example.photo.relative_to(folder).parts[:-1] if example.photo.is_relative_to(folder) else ()
    return any(HELD_OUT_FOLDERS.fullmatch(part.casefold()) for part in inside)


def content_key(photo: Path) -> str:
    return hashlib.sha256(photo.read_bytes()).hexdigest()[:16]


def write_split(folder: Path, trained: Sequence[Example], held_out: Sequence[Example]) -> None:
    parts = {"trained": trained, "held_out": held_out}
    named = {part: {content_key(e.photo): e.photo.name for e in examples} for part, examples in parts.items()}
    with OutputFolder(folder, "train").writing(folder / SPLIT_FILE) as partial:
        partial.write_text(json.dumps({"format_version": 1, **named}, indent=1) + "\n", encoding="utf-8")


def not_trained_on(examples: Sequence[Example], model: Path) -> list[Example]:
    """By the hashes in the model's file. One from release 0.2.0 has none, but may have its split beside it."""
    if seen := Fingerprints(read_model(model).info.trained_on):
        return [
            e for e in with_progress(examples, "Looking for seen photos") if read_photo(e.photo, ENOUGH_PX) not in seen
        ]
    path = model.with_name(SPLIT_FILE)
    if not path.is_file():
        return list(examples)
    try:
        trained = set(json.loads(path.read_bytes())["trained"])
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} is damaged. Remove it to score every photo.") from None
    return [example for example in examples if content_key(example.photo) not in trained]
