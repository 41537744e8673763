"""A menu file as choices for the recogniser, read again whenever it changes."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np

from platewatch.deploy.arrays import Array
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import Role
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.meal_times import EARLY_OR_LATE_S, MealTime
from platewatch.deploy.media.names import name_key
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.menu.entries import AMOUNTS, Entry, read_entries
from platewatch.deploy.menu.words import words_beside, words_for
from platewatch.deploy.perception.items import Item
from platewatch.deploy.perception.recogniser import Choices, Recogniser
from platewatch.deploy.perception.viewer import Viewer

DRINK = Role.DRINK.value

log = logging.getLogger(__name__)


def foods_on(path: Path, recogniser: Recogniser) -> list[Entry]:
    groups = [each.name for each in recogniser.classes]
    return [entry for entry in read_entries(path, [*groups, DRINK]) if entry.group != DRINK]


def new_words(entries: Iterable[Entry], recogniser: Recogniser) -> list[str]:
    keys = dict.fromkeys(name_key(entry.name) for entry in entries if not entry.photo)
    return [key for key in keys if key not in recogniser.rows]


class Menu:
    def __init__(
        self, path: Path, recogniser: Recogniser, segmenter: Segmenter, meal_times: Sequence[MealTime] = ()
    ) -> None:
        self._path, self._recogniser, self._meal_times = path, recogniser, meal_times
        self._viewer = Viewer(segmenter)
        self._empty_day: date | None = None
        self._version = self._version_on_disk()
        self._entries = self._read()

    def choices(self, now: datetime) -> Choices | None:
        """None while the menu has nothing for this day, or cannot be read: yesterday's would give wrong names."""
        if (version := self._version_on_disk()) != self._version:
            self._version, self._entries = version, []
            try:
                self._entries = self._read()
            except UserError as error:
                log.error("%s Until then, foods are named without the menu.", error)
        meals = self._meals_at(now)
        served = [each for each in self._entries if each[0].is_served(now.date(), meals)]
        if self._entries and not served and self._empty_day != now.date():
            self._empty_day = now.date()
            log.warning("The menu %s has nothing for %s, so foods are named without it.", self._path, now.date())
        return self._choices(served)

    @property
    def items(self) -> list[Item]:
        """Of all days."""
        choices = self._choices(self._entries)
        return list(dict.fromkeys(choices.items)) if choices else []

    def _choices(self, entries: Sequence[tuple[Entry, Array]]) -> Choices | None:
        by_name = defaultdict[str, list[tuple[Entry, Array]]](list)
        for entry, embedding in entries:
            by_name[name_key(entry.name)].append((entry, embedding))
        choices = [
            (self._item([entry for entry, _ in alike], alike[0][1]), embedding)
            for alike in by_name.values()
            for _, embedding in alike
        ]
        return Choices([item for item, _ in choices], np.array([each for _, each in choices])) if choices else None

    def _version_on_disk(self) -> object:
        files = [self._path, words_beside(self._path)]
        return [(file.stat().st_mtime_ns, file.stat().st_size) if file.exists() else None for file in files]

    def _read(self) -> list[tuple[Entry, Array]]:
        recogniser, vocabulary = self._recogniser, self._recogniser.vocabulary
        entries = foods_on(self._path, recogniser)
        words = words_for(new_words(entries, recogniser), self._path, recogniser.model.path, vocabulary)
        named = {key: vocabulary.projected(word) for key, word in words.items()}
        photos = {photo: self._of_photo(photo) for photo in {entry.photo for entry in entries} if photo}

        def embedding_of(entry: Entry) -> Array:
            key = name_key(entry.name)
            if entry.photo:
                return photos[entry.photo]
            return named[key] if key in named else np.asarray(recogniser.known.embeddings[recogniser.rows[key]])

        return [(entry, embedding_of(entry)) for entry in entries]

    def _of_photo(self, path: Path) -> Array:
        photo = read_photo(path)
        view = self._viewer.view(photo)
        if (embedding := self._recogniser.embedding_of_food(photo, view, view.food)) is None:
            raise UserError(f"No food is found in {path}, of the menu {self._path}. Take it from above, on a plate.")
        return embedding

    def _meals_at(self, now: datetime) -> set[str] | None:
        """None unless the station's meal times say which of the menu's meals this is."""
        meals = {
            name_key(meal.name)
            for meal in self._meal_times
            for start_s, end_s in (meal.on(now.date() - timedelta(days), now.tzinfo) for days in (0, 1))
            if start_s - EARLY_OR_LATE_S <= now.timestamp() <= end_s + EARLY_OR_LATE_S
        }
        return meals if any(entry.meal in meals for entry, _ in self._entries) else None

    def _item(self, entries: Sequence[Entry], embedding: Array) -> Item:
        """Rows with one name that could each be meant give only the amounts that they agree on."""
        given = {name: {entry.amounts[name] for entry in entries} - {None} for name in AMOUNTS}
        amounts = {name: values.pop() for name, values in given.items() if len(values) == 1}
        group = next((entry.group for entry in entries if entry.group), None)
        row = self._recogniser.rows.get(name_key(entries[0].name))
        usual = None if row is None else self._recogniser.known.items[row].action
        action = next((entry.action for entry in entries if entry.action), usual) or self._recogniser.action_of(
            embedding
        )
        return Item(name=entries[0].name, group=group or self._recogniser.group_of(embedding), action=action, **amounts)
