"""What the shipped models suggest: which photo to take first, a draft of its mask, and a class for an outline."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Bgr, ClassMap, Mask, size_of
from platewatch.deploy.inference.classes import Role, SegmentClass, indices_with_role
from platewatch.deploy.media.names import name_key
from platewatch.deploy.perception.items import Item, NameRequest
from platewatch.deploy.perception.masks import area
from platewatch.deploy.perception.observation import Observation
from platewatch.deploy.perception.recogniser import Choices
from platewatch.deploy.station.models import Models
from platewatch.deploy.station.stills import segment_photo
from platewatch.training.datasets.class_list import NOT_FOOD, SOME_FOOD


class Proposer:
    def __init__(self, models: Models) -> None:
        assert models.namer
        self._models, self._recogniser = models, models.namer.recogniser
        self._examples = defaultdict[str, list[Array]](list)  # of the user's own foods, by class

    def doubt(self, photo: Bgr) -> float:
        """The share of the food on which the segmenter changes its mind when the photo is turned round."""
        upright, turned = (self._models.viewer.view(each) for each in (photo, cv2.rotate(photo, cv2.ROTATE_180)))
        food = upright.food | turned.food[::-1, ::-1]
        return area(food & (upright.labels != turned.labels[::-1, ::-1])) / area(food) if food.any() else 1.0

    def draft(self, photo: Bgr, classes: Sequence[SegmentClass]) -> ClassMap:
        """What the user's classes have no word for is only food, or not food."""
        own = {name_key(each.name): label for label, each in enumerate(classes)}
        foods = indices_with_role(classes, Role.FOOD)
        some_food = foods[0] if len(foods) == 1 else SOME_FOOD
        labels = [
            own.get(name_key(each.name), some_food if each.role is Role.FOOD else NOT_FOOD)
            for each in self._models.viewer.segmenter.classes
        ]
        return np.asarray(np.array(labels, np.uint8)[segment_photo(self._models, photo).mask])

    def name(self, photo: Bgr, outline: Mask, classes: Sequence[SegmentClass]) -> tuple[str | None, int | None]:
        """The name of the food within an outline, and its class if the list has one for it."""
        view, cells = self._seen(photo, outline)
        named = self._recogniser.name(photo, view, NameRequest(cells), self._own_foods(classes))
        if not named.items:
            return None, None
        item = named.items[int(np.bincount(named.numbers.ravel())[1:].argmax())]
        own = {name_key(each.name): label for label, each in enumerate(classes)}
        return item.name, own.get(name_key(item.name), own.get(item.group))

    def learn(self, photo: Bgr, outline: Mask, food: SegmentClass) -> None:
        """A food of the user's own is known from then on by its looks."""
        if food.role is Role.FOOD and name_key(food.name) not in self._recogniser.groups:
            embedding = self._recogniser.embedding_of_food(photo, *self._seen(photo, outline))
            self._examples[food.name] += [] if embedding is None else [embedding]

    def _seen(self, photo: Bgr, outline: Mask) -> tuple[Observation, Mask]:
        view = self._models.viewer.view(photo)
        return view, cv2.resize(outline * np.uint8(255), size_of(view.labels), interpolation=cv2.INTER_AREA) > 127

    def _own_foods(self, classes: Sequence[SegmentClass]) -> Choices | None:
        recogniser, items, embeddings = self._recogniser, [], []
        for name in (each.name for each in classes if each.role is Role.FOOD):
            row = recogniser.rows.get(name_key(name))
            for embedding in [*self._examples[name], *([] if row is None else [recogniser.known.embeddings[row]])]:
                items.append(Item(name=name, group=recogniser.group_of(embedding)))
                embeddings.append(embedding)
        return Choices(items, np.array(embeddings)) if items else None
