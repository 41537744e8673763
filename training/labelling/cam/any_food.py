"""Food of whatever tag. A tag's map misses its rarer foods, and masks without them would teach a model to miss food."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from platewatch.deploy.arrays import Array
from platewatch.deploy.sampling import spread
from platewatch.training.labelling.cam.classifier import Classifier
from platewatch.training.labelling.cam.inference import normalised
from platewatch.training.labelling.cam.tags import TaggedSet
from platewatch.training.labelling.features import PatchFeatures

# Of a map's peak. The foods that it misses mostly lie between the two, and so teach nothing.
NOT_FOOD_BELOW, FOOD_FROM = 0.2, 0.6
MAX_PHOTOS, PATCHES_PER_PHOTO = 300, 400


class AnyFood:
    """One linear layer, taught by the patches that the maps are sure of in all the photos."""

    def __init__(self, tagged: TaggedSet, features: PatchFeatures, classifier: Classifier) -> None:
        rng = np.random.default_rng(0)
        vectors, strengths = [], []
        for photo in spread(list(tagged.tags), MAX_PHOTOS):
            grid = features.of_file(photo)
            foods = tagged.foods_in(photo)
            strength = normalised(classifier.activations(grid, foods)).max(axis=2, initial=0).ravel()
            sure = rng.permutation(np.flatnonzero((strength < NOT_FOOD_BELOW) | (strength >= FOOD_FROM)))
            vectors.append(classifier.reduced(grid).reshape(len(strength), -1)[sure[:PATCHES_PER_PHOTO]])
            strengths.append(strength[sure[:PATCHES_PER_PHOTO]])
        is_food = np.concatenate(strengths) >= FOOD_FROM
        has_both = is_food.any() and not is_food.all()
        self._layer = LogisticRegression(alpha=10).fit(np.concatenate(vectors), is_food) if has_both else None

    def probabilities(self, reduced: Array) -> Array:
        """From a grid of the classifier's reduced features to rows x columns x 1."""
        rows, columns, _ = reduced.shape
        if self._layer is None:
            return np.zeros((rows, columns, 1), np.float32)
        chances = self._layer.predict_proba(reduced.reshape(rows * columns, -1))[:, 1]
        return np.asarray(chances, np.float32).reshape(rows, columns, 1)
