"""Saying what each food is, by the names that lie nearest to its patches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from platewatch.deploy.arrays import Array, Bgr, Mask
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.backend import Backend, Precision
from platewatch.deploy.inference.loaded_model import LoadedModel
from platewatch.deploy.inference.model_file import EMBEDDING_OUTPUT, read_model
from platewatch.deploy.inference.vocabulary import ACTIONS, WASTE, Action
from platewatch.deploy.media.names import name_key
from platewatch.deploy.perception.food_crops import INPUT_PX, PATCHES, FoodCrop, food_crops
from platewatch.deploy.perception.items import UNKNOWN, Item, NamedFood, NameRequest
from platewatch.deploy.perception.observation import Observation

HUB_PENALTY = 0.5  # querybank normalisation (Bogolin et al., 2022); at 1, rare dishes win too often
WINDOW_PATCHES = 0.8  # the sigma by which cells take their patches' odds
MIN_PART = 0.1  # of a crop's food; a smaller part is the edge between two foods, or a garnish
SEGMENTER_LOG_ODDS = 0.5  # for the group that the segmenter sees
SAME_DISH = 0.5  # the cosine between two names for much the same thing
SAME_FOOD = 0.7  # the cosine between patches of one food, before and after it was eaten from
MIN_NAME_ODDS = 0.5  # for a name with those like it; below that, only the group is said
OFF_MENU_ODDS = 0.02  # for an item's group, when all known dishes compete


@dataclass(frozen=True, eq=False)
class Choices:
    items: Sequence[Item]
    embeddings: Array


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


class Recogniser(LoadedModel):
    def __init__(self, model: Path, backend: Backend = Backend.ONNXRUNTIME, cameras: int = 1) -> None:
        super().__init__(read_model(model, EMBEDDING_OUTPUT), backend, Precision.AUTO, cameras)
        if (vocabulary := self.model.info.vocabulary) is None:
            raise UserError(f"The recogniser {model} has no vocabulary. Use the shipped one.")
        self.vocabulary, self.groups = vocabulary, [*(each.name for each in self.classes), WASTE]
        dishes = zip(vocabulary.names, vocabulary.groups, vocabulary.actions, strict=True)
        items = [Item(name=name, group=group, action=action) for name, group, action in dishes]
        self._with_action = np.array([[item.action == each for each in ACTIONS] for item in items], np.float32)
        self.known = Choices(items, vocabulary.embeddings.array())
        self.in_group = np.equal.outer(vocabulary.groups, self.groups).astype(np.float32)
        self._usual_patches = vocabulary.usual_patches.array()
        self.log_odds = np.array(vocabulary.log_odds, np.float32) - self._hubness(self.known)
        self._directions = _unit(self.known.embeddings)
        self.rows = {name_key(name): row for row, name in enumerate(vocabulary.names)}

    def prepare(self) -> None:
        self.load((INPUT_PX, INPUT_PX))

    def name(self, frame: Bgr, view: Observation, request: NameRequest, menu: Choices | None = None) -> NamedFood:
        numbers, labels, items = np.zeros_like(view.labels), view.labels.copy(), dict[Item, int]()
        classes, seen = view.roles.names, []
        served = self._choices_for(request.served, menu) if request.served else None
        for crop in food_crops(request.food, view):
            cells = np.flatnonzero(crop.food)
            patches, weights = self._embedded(frame, view, crop)
            seen.append(patches)
            if served and not request.may_be_new:
                parts = self._nearest(served, patches, weights)
            else:
                parts = self._parts(patches, weights, np.equal.outer(classes, self.groups)[labels.take(cells)], menu)
            for item, part in parts:
                item = self._as_served(item, served) if served and not menu else item
                numbers.put(cells[part], items.setdefault(item, len(items) + 1))
                if view.roles.groups_follow_names and item.group in classes:
                    labels.put(cells[part], classes.index(item.group))
        return NamedFood(list(items), numbers, labels, seen)

    def unfamiliar_cells(self, frame: Bgr, view: Observation, familiar: Sequence[Array]) -> float:
        """How much of the food looks like none of these patches."""
        known, cells = _unit(np.concatenate(familiar)), 0.0
        for crop in food_crops(view.food, view):
            patches, weights = self._embedded(frame, view, crop)
            cells += float(weights.sum(axis=0) @ ((_unit(patches) @ known.T).max(axis=1) < SAME_FOOD))
        return cells

    def _as_served(self, item: Item, served: Choices) -> Item:
        """A second helping keeps the first one's name, though another for much the same thing may come out."""
        if item in served.items or (row := self.rows.get(name_key(item.name))) is None:
            return item
        cosines = _unit(served.embeddings) @ self._directions[row] * [each.group == item.group for each in served.items]
        return served.items[int(cosines.argmax())] if cosines.max() > SAME_DISH else item

    def embedding_of_food(self, frame: Bgr, view: Observation, food: Mask) -> Array | None:
        """Its largest piece, as if that were a name."""
        if not (crops := food_crops(food, view)):
            return None
        patches, weights = self._embedded(frame, view, crops[0])
        logits = weights.mean(axis=0) @ patches @ self.known.embeddings.T
        mixed = softmax(logits / 2) @ self.known.embeddings
        return np.asarray(mixed * np.linalg.norm(self.known.embeddings, axis=1).mean() / np.linalg.norm(mixed))

    @cached_property
    def group_embeddings(self) -> dict[str, Array]:
        groups = self.in_group.T @ self.known.embeddings
        groups *= np.linalg.norm(self.known.embeddings, axis=1).mean() / np.linalg.norm(groups, axis=1, keepdims=True)
        return dict(zip(self.groups, groups, strict=True))

    def group_of(self, embedding: Array) -> str:
        return self.groups[int((self._near(embedding) @ self.in_group)[:-1].argmax())]

    def action_of(self, embedding: Array) -> Action:
        return self._likeliest_action(self._near(embedding))

    def _near(self, embedding: Array) -> Array:
        """Odds for the known dishes with the nearest names."""
        return softmax(20 * self._directions @ embedding / np.linalg.norm(embedding))

    def _likeliest_action(self, odds: Array) -> Action:
        return ACTIONS[int((odds @ self._with_action).argmax())]

    def _choices_for(self, items: Sequence[Item], menu: Choices | None) -> Choices:
        """An item that is only a group stands for all of that group's dishes."""
        by_name = {
            item.name: embedding
            for choices in (self.known, menu)
            if choices
            for item, embedding in zip(choices.items, choices.embeddings, strict=True)
        }
        by_group = self.group_embeddings
        return Choices(items, np.array([by_name.get(i.name, by_group.get(i.group, by_group[WASTE])) for i in items]))

    def _embedded(self, frame: Bgr, view: Observation, crop: FoodCrop) -> tuple[Array, Array]:
        """The embeddings of the patches with food, and each food cell's weights for them."""
        levels = self.maps(crop.close_up.of_frame(frame, INPUT_PX))[EMBEDDING_OUTPUT]
        coverage = crop.coverage(view).ravel()
        kept = np.flatnonzero(coverage >= coverage.max() / 4)
        close_up, cell_px = crop.close_up, np.divide(view.frame_size, view.labels.shape[::-1])
        cells = ((np.argwhere(crop.food)[:, ::-1] + 0.5) * cell_px - (close_up.left, close_up.top)) / close_up.side
        apart = np.square(cells[:, None] * PATCHES - 0.5 - np.c_[kept % PATCHES, kept // PATCHES]).sum(axis=2)
        weights = softmax(-apart / (2 * WINDOW_PATCHES**2) + np.log(coverage[kept] + 1e-6)).astype(np.float32)
        return (levels[kept] - np.float32(128)) * np.float32(self.vocabulary.step), weights

    def _parts(self, patches: Array, weights: Array, seen_as: Array, menu: Choices | None) -> list[tuple[Item, Array]]:
        """Each item in a crop, with the indices of its cells."""
        odds = softmax(patches @ self.known.embeddings.T + self.log_odds)
        group_odds = weights @ (odds @ self.in_group) * np.exp(SEGMENTER_LOG_ODDS * seen_as)
        group_odds /= group_odds.sum(axis=1, keepdims=True)
        unnamed, parts = np.arange(len(weights)), []
        if menu:
            unnamed = unnamed[:0]
            for item, part in self._nearest(menu, patches, weights):
                if group_odds[part, self.groups.index(item.group)].mean() < OFF_MENU_ODDS:
                    unnamed = np.append(unnamed, part)
                else:
                    parts.append((item, part))
        for group, part in _winners(group_odds[unnamed]) if len(unnamed) else ():
            cells = unnamed[part]
            named = self._named(weights[cells], odds * self.in_group[:, group], self.groups[group])
            parts += [(item, cells[within]) for item, within in named]
        return parts

    def _nearest(self, choices: Choices, patches: Array, weights: Array) -> list[tuple[Item, Array]]:
        odds = weights @ softmax(patches @ choices.embeddings.T - self._hubness(choices))
        return [(choices.items[column], rows) for column, rows in _winners(odds)]

    def _hubness(self, choices: Choices) -> Array:
        """A common name lies near all its kind: "pasta with tomato sauce" would win over every other pasta."""
        logits = self._usual_patches @ choices.embeddings.T
        most = logits.max(axis=0)
        return np.asarray(HUB_PENALTY * (most + np.log(np.exp(logits - most).sum(axis=0))))

    def _named(self, weights: Array, odds: Array, group: str) -> list[tuple[Item, Array]]:
        """The dishes of one group. Names for much the same thing share their odds, and the likeliest speaks for all."""
        if group == WASTE:
            return [(Item(name=UNKNOWN, group=WASTE), np.arange(len(weights)))]
        odds = odds / odds.sum(axis=1, keepdims=True)
        left, leaders, shared = weights.mean(axis=0) @ odds, list[int](), []
        while not leaders or left.max() > MIN_PART / 2:
            leaders.append(int(left.argmax()))
            alike = (self._directions @ self._directions[leaders[-1]] > SAME_DISH) & (left > 0)
            shared.append(weights @ odds[:, alike].sum(axis=1))
            left = left * ~alike
        by_cell = np.stack(shared, axis=1)
        return [
            (
                self.known.items[leaders[n]]
                if by_cell[part, n].mean() >= MIN_NAME_ODDS
                else Item(name=group, group=group, action=self._likeliest_action(weights[part].mean(axis=0) @ odds)),
                part,
            )
            for n, part in _winners(by_cell)
        ]


def _unit(rows: Array) -> Array:
    return np.asarray(rows / np.linalg.norm(rows, axis=-1, keepdims=True))


def _winners(odds: Array) -> list[tuple[int, Array]]:
    """The columns that win a fair share of the rows, each with its rows. The rest go to the best of those."""
    wins = np.bincount(odds.argmax(axis=1))
    columns = np.flatnonzero(wins >= min(MIN_PART * len(odds), float(wins.max())))
    best = odds[:, columns].argmax(axis=1)
    return [(column, np.flatnonzero(best == n)) for n, column in enumerate(columns.tolist())]
