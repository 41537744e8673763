"""A classifier cannot tell a tag on two photos from their tables. The recogniser knows such foods by name."""

import cv2
import numpy as np

from platewatch.deploy.arrays import Array, Bgr, size_of
from platewatch.deploy.assets import RECOGNISER, STARTER_MODEL
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.media.names import name_key
from platewatch.deploy.perception.items import Item, NameRequest
from platewatch.deploy.perception.recogniser import Choices, Recogniser
from platewatch.deploy.perception.viewer import Viewer
from platewatch.deploy.progress import console
from platewatch.training.labelling.cam.tags import TaggedSet
from platewatch.training.recogniser.siglip import embed_names


class Seeds:
    def __init__(self, tagged: TaggedSet) -> None:
        self._tagged, self._rare = tagged, set(tagged.rare_foods)
        self._viewer, self._recogniser = Viewer(Segmenter(STARTER_MODEL)), Recogniser(RECOGNISER)
        beside = {
            label for photo in tagged.tags if self.has_seeds_for(foods := tagged.foods_in(photo)) for label in foods
        }
        self._embeddings = self._embedded({label: name_key(tagged.classes[label].name) for label in sorted(beside)})

    def has_seeds_for(self, labels: list[int]) -> bool:
        return not self._rare.isdisjoint(labels)

    def sown(self, photo: Bgr, labels: list[int], maps: Array) -> Array:
        """The photo's tags are the menu, and a rare one's map is wherever the recogniser gives its name."""
        recogniser, view = self._recogniser, self._viewer.view(photo)
        known = {label: self._embeddings[label] for label in labels if label in self._embeddings}
        if not known:
            return maps
        items = [Item(name=str(label), group=recogniser.group_of(embedding)) for label, embedding in known.items()]
        request = NameRequest(view.food, tuple(items), may_be_new=False)
        named, maps = recogniser.name(photo, view, request, Choices(items, np.array(list(known.values())))), maps.copy()
        for number, item in enumerate(named.items, 1):
            if (label := int(item.name)) in self._rare:
                seed = cv2.resize((named.numbers == number).astype(np.float32), size_of(maps))
                maps *= 1 - seed[..., None]
                maps[..., labels.index(label)] = seed
        return maps

    def _embedded(self, names: dict[int, str]) -> dict[int, Array]:
        recogniser, vocabulary = self._recogniser, self._recogniser.vocabulary
        by_name = recogniser.group_embeddings | {
            key: recogniser.known.embeddings[row] for key, row in recogniser.rows.items()
        }
        if new := [name for name in names.values() if name not in by_name]:
            try:
                words = embed_names(new, vocabulary.prompts, vocabulary.text_encoder)
            except UserError as error:
                console.print(f"{error} Until then, rare tags are learned from their few photos alone.", style="yellow")
                return {}
            by_name |= dict(zip(new, map(vocabulary.projected, words), strict=True))
        return {label: by_name[name] for label, name in names.items()}
