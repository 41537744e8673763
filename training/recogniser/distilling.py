"""Teaching the head to rank the vocabulary as the teacher does."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from platewatch.deploy.arrays import Array
from platewatch.deploy.progress import with_progress
from platewatch.training.precision import best_device, has_fast_bfloat16
from platewatch.training.recogniser.student import DIMENSIONS, Head

LOGIT_SCALE = 112.0  # SigLIP 2's own
BATCH, LEARNING_RATE, WEIGHT_DECAY = 512, 1.5e-3, 0.3
DROPOUT, INPUT_DROPOUT = 0.3, 0.15  # a few thousand crops are soon learned by heart
TEMPERATURE = 1.5
REGRESSION_WEIGHT = 0.3  # it keeps the embedding right for names that are not in the vocabulary


@dataclass(frozen=True)
class NameSpace:
    """The directions in which names of food differ. Nothing else of an embedding can change which name wins."""

    centre: Array
    projection: Array

    @classmethod
    def of(cls, names: Array) -> "NameSpace":
        centre = names.mean(axis=0)
        return cls(centre, np.linalg.svd(names - centre)[2][:DIMENSIONS].T)

    def of_names(self, names: Array) -> Array:
        return np.asarray((names - self.centre) @ self.projection)

    def of_patches(self, patches: Array) -> Array:
        return np.asarray(LOGIT_SCALE * patches.astype(np.float32) @ self.projection)


def distil(features: Array, targets: Array, names: Array, steps: int) -> Head:
    """`features` and `targets` have a row for each place. `targets` and `names` are in the space of names."""
    torch.manual_seed(0)
    device = best_device()
    inputs, wanted, vocabulary = (torch.from_numpy(each).to(device) for each in (features, targets, names))
    head = Head(DROPOUT).to(device)
    head.direct.bias.data = wanted.mean(dim=0)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps)
    for _ in with_progress(range(steps), "Distilling"):
        rows = torch.randint(len(inputs), (BATCH,), device=device)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16()):
            found = head(torch.dropout(inputs[rows].float(), INPUT_DROPOUT, train=True))
            loss = _loss(found, wanted[rows], vocabulary)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return head.cpu().eval()


def _loss(found: Tensor, wanted: Tensor, vocabulary: Tensor) -> Tensor:
    found_logits, wanted_logits = (each @ vocabulary.T / TEMPERATURE for each in (found, wanted))
    ranking = cross_entropy(found_logits.float(), wanted_logits.float().softmax(dim=1))
    return TEMPERATURE**2 * ranking + REGRESSION_WEIGHT * mse_loss(found.float(), wanted)
