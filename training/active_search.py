"""Visual active search (Sarkar et al., 2022): which cell of a grid to look at closely next, and its baselines."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

BATCH_SIZE = 64
Scorer = Callable[[Tensor, Tensor, float], Tensor]  # features, what was seen, the share of queries left


@dataclass(frozen=True)
class Grids:
    features: Tensor  # grids x channels x rows x columns, from a frozen backbone at low resolution
    targets: Tensor  # grids x rows x columns booleans
    valid: Tensor  # the same: the cells that may be queried

    def __getitem__(self, chosen: Tensor) -> "Grids":
        return Grids(self.features[chosen], self.targets[chosen], self.valid[chosen])


class Policy(nn.Module):
    """Scores cells. One that `adapts` also sees each cell's 0 (unseen), 1 (hit) or -1 (miss), and the queries left."""

    def __init__(self, channels: int, adapts: bool) -> None:
        super().__init__()
        self._adapts = adapts
        self.cells = nn.Sequential(nn.BatchNorm2d(channels), nn.Dropout(0.1), nn.Conv2d(channels, 32, 1), nn.ReLU())
        self.grid = nn.Sequential(nn.Conv2d(32 + 2, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 1, 1))
        self.direct = nn.Conv2d(32, 1, 1)

    def forward(self, features: Tensor, seen: Tensor, queries_left: float) -> Tensor:
        cells = self.cells(features)
        progress = torch.stack([seen, torch.full_like(seen, queries_left)], dim=1)
        scores: Tensor = self.direct(cells) + self.grid(torch.cat([cells, progress * self._adapts], dim=1))
        return scores[:, 0]


def search(scorer: Scorer, grids: Grids, budget: int, explores: bool = False) -> tuple[Tensor, Tensor]:
    """For each grid and query: whether it hit, and the log of the chance with which it was chosen."""
    seen = torch.zeros(grids.targets.shape)
    hits = []
    log_chances = []
    for query in range(budget):
        scores = scorer(grids.features, seen, 1 - query / budget).masked_fill((seen != 0) | ~grids.valid, -1e4)
        choice = torch.distributions.Categorical(logits=scores.flatten(1))
        cells = choice.sample() if explores else scores.flatten(1).argmax(dim=1)
        hits.append((grids.targets & (seen == 0)).flatten(1).gather(1, cells[:, None])[:, 0].float())
        log_chances.append(choice.log_prob(cells))
        seen = seen.flatten(1).scatter(1, cells[:, None], 2 * hits[-1][:, None] - 1).view_as(seen)
    return torch.stack(hits, dim=1), torch.stack(log_chances, dim=1)


@torch.no_grad()
def effective_success_rate(scorer: Scorer, grids: Grids, budget: int) -> float:
    """Targets found, over the most that could have been."""
    possible = grids.targets.flatten(1).sum(dim=1).clamp(1, budget)
    return float((search(scorer, grids, budget)[0].sum(dim=1) / possible).mean())


def at_random(_features: Tensor, seen: Tensor, _queries_left: float) -> Tensor:
    return torch.rand_like(seen)


def train_classifier(grids: Grids, steps: int) -> Policy:
    """Greedy classification: the cells most likely to hold a target, each judged before the search."""

    def loss(policy: Policy, batch: Grids) -> Tensor:
        logits = policy(batch.features, torch.zeros(batch.targets.shape), 1)
        return F.binary_cross_entropy_with_logits(logits, batch.targets.float(), batch.valid.float())

    return _trained(Policy(grids.features.shape[1], adapts=False), grids, steps, loss)


def train_by_reinforce(grids: Grids, budgets: list[int], steps: int, adapts: bool) -> Policy:
    """With a reward of 1 for each hit. VAS if it `adapts`, and otherwise greedy selection."""

    def loss(policy: Policy, batch: Grids) -> Tensor:
        hits, log_chances = search(policy, batch, budgets[int(torch.randint(len(budgets), ()))], explores=True)
        to_come = hits.flip(1).cumsum(dim=1).flip(1)
        return -((to_come - to_come.mean(dim=0)) * log_chances).mean()

    return _trained(Policy(grids.features.shape[1], adapts), grids, steps, loss)


def _trained(policy: Policy, grids: Grids, steps: int, loss: Callable[[Policy, Grids], Tensor]) -> Policy:
    optimiser = torch.optim.AdamW(policy.parameters(), 3e-3, weight_decay=0.05)
    for _ in range(steps):
        optimiser.zero_grad()
        loss(policy, grids[torch.randint(len(grids.targets), (BATCH_SIZE,))]).backward()
        optimiser.step()
    return policy.eval()
