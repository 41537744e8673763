"""How long, and at what rate, a network is trained."""

from dataclasses import dataclass

import torch
from timm.optim.muon import Muon
from torch import nn

from platewatch.training.precision import keep_muon_in_a_fast_format

WARM_UP_STEPS = 60
MUON_UP_TO = 5_000_000  # parameters; for wider layers its step takes longer than the gradient
PAPER_EPOCHS, PAPER_HALVES_EVERY = 400, 150


@dataclass(frozen=True)
class Schedule:
    """The rate holds for `hold` of the steps and then falls in a line to `final` of itself."""

    steps: int
    batch_size: int = 16
    learning_rate: float = 1e-3
    hold: float = 0.3
    final: float = 0.01

    def optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        if sum(parameter.numel() for parameter in _trained(network)) > MUON_UP_TO:
            return torch.optim.AdamW(_trained(network), self.learning_rate, weight_decay=0.02, fused=True)
        keep_muon_in_a_fast_format()
        return Muon(_trained(network), self.learning_rate, weight_decay=0.02, nesterov=True)

    def rate_at(self, step: int) -> float:
        warmed = min(1, (step + 1) / min(WARM_UP_STEPS, self.steps / 10))
        fallen = max(0.0, step / self.steps - self.hold) / (1 - self.hold)
        return self.learning_rate * warmed * (1 - (1 - self.final) * fallen)


@dataclass(frozen=True)
class PaperSchedule(Schedule):
    """ResSeg's: halved every 150 of 400 epochs, which other numbers of steps follow in proportion."""

    batch_size: int = 2

    def optimiser(self, network: nn.Module) -> torch.optim.Optimizer:
        return torch.optim.SGD(_trained(network), self.learning_rate, momentum=0.9)

    def rate_at(self, step: int) -> float:
        return float(self.learning_rate * 0.5 ** (step * PAPER_EPOCHS // (self.steps * PAPER_HALVES_EVERY)))


def _trained(network: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]
