"""A multi-label classifier: one linear layer on frozen DINOv2 features."""

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.decomposition import PCA

from platewatch.deploy.arrays import Array
from platewatch.deploy.progress import with_progress
from platewatch.training.labelling.cam.tags import TaggedSet
from platewatch.training.labelling.features import MIN_PATCHES, PatchFeatures

COMPONENTS = 96  # a few hundred photos cannot pin more down
PATCHES_KEPT, PHOTOS_FOR_BASIS = 2 * MIN_PATCHES, 300
# A food covers a small part of a tray. Averaged over all patches, tray and table would learn to vote for it too.
POOLED_SHARE = 0.03
STEPS, BATCH_SIZE, LEARNING_RATE = 150, 128, 0.3
WEIGHT_DECAY = 0.5  # over the number of photos; with less, a few photos are told apart by their tables


class Classifier:
    def __init__(self, tagged: TaggedSet, features: PatchFeatures) -> None:
        rng, photos = np.random.default_rng(0), list(tagged.tags)
        grids = (
            features.of_file(photo)
            for photo in with_progress(photos[:: 1 + len(photos) // PHOTOS_FOR_BASIS], "Reading features")
        )
        sample = np.concatenate([_some_patches(grid, 100, rng) for grid in grids])
        pca = PCA(COMPONENTS, random_state=0).fit(sample)
        basis = pca.components_.T / np.linalg.norm(pca.transform(sample), axis=1).mean()
        patches = torch.empty(len(photos), PATCHES_KEPT, COMPONENTS, dtype=torch.half)
        present = torch.zeros(len(photos), len(tagged.classes))
        for number, photo in enumerate(with_progress(photos, "Reading features")):
            patches[number] = torch.from_numpy(
                (_some_patches(features.of_file(photo), PATCHES_KEPT, rng) - pca.mean_) @ basis
            )
            present[number, tagged.tags[photo]] = 1
        self._mean, self._basis = pca.mean_, basis
        self.weights: Array = basis @ _fit(patches, present, rng)

    def reduced(self, grid: Array) -> Array:
        """rows x columns x COMPONENTS."""
        return np.asarray((grid - self._mean) @ self._basis, np.float32)

    def activations(self, grid: Array, labels: list[int]) -> Array:
        """rows x columns x labels, from 0 up."""
        return np.asarray(np.maximum((grid - self._mean) @ self.weights[:, labels], 0), np.float32)


def _some_patches(grid: Array, count: int, rng: np.random.Generator) -> Array:
    patches = grid.reshape(-1, grid.shape[-1])
    return np.asarray(patches[np.resize(rng.permutation(len(patches)), count)], np.float32)


def _fit(patches: torch.Tensor, present: torch.Tensor, rng: np.random.Generator) -> Array:
    layer = torch.nn.Linear(COMPONENTS, present.shape[1])
    for parameter in layer.parameters():
        torch.nn.init.zeros_(parameter)
    balance = (len(present) + 1 - present.sum(dim=0)) / (present.sum(dim=0) + 1)
    optimiser = torch.optim.Adam(layer.parameters(), LEARNING_RATE)
    steps = max(STEPS, 10 * len(present) // BATCH_SIZE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for step in with_progress(range(steps), "Training the classifier"):
        batch = torch.from_numpy(rng.permutation(len(present))[:BATCH_SIZE])
        scores = layer(patches[batch].float()).transpose(1, 2)
        # From all patches down to the strongest: at first those would be any at all, and would stay so.
        share = POOLED_SHARE ** min(1, 4 * step / steps)
        pooled = scores.topk(round(share * PATCHES_KEPT), sorted=False).values.mean(dim=2)
        loss = F.binary_cross_entropy_with_logits(pooled, present[batch], pos_weight=balance)
        optimiser.zero_grad()
        (loss + WEIGHT_DECAY / len(present) * layer.weight.square().sum(dim=1).mean()).backward()
        optimiser.step()
        schedule.step()
    return np.asarray(layer.weight.detach().numpy().T)
