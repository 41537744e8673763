"""The training loop."""

import json
import logging
import os
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import torch
from lightning.fabric import Fabric
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from timm.optim.muon import Muon
from torch import nn
from torch.utils.data import DataLoader

from deploy.errors import UserError
from deploy.files import replacing
from deploy.progress import console, with_progress
from training.datasets.crops import Crops
from training.precision import has_fast_bfloat16, keep_slow_layers_in_float32

CHECKPOINT_EVERY_S = 120
WARM_UP_STEPS = 60


@dataclass(frozen=True)
class Schedule:
    """The rate holds for `hold` of the steps and then falls in a line to `final` of itself."""

    steps: int
    batch_size: int = 16
    learning_rate: float = 1e-3
    hold: float = 0.3
    final: float = 0.01

    def rate_at(self, step: int) -> float:
        fallen = max(0.0, step / self.steps - self.hold) / (1 - self.hold)
        return self.learning_rate * (1 - (1 - self.final) * fallen)


def fit(network: nn.Module, crops: Crops, schedule: Schedule, checkpoint: Path, run_key: str) -> None:
    """Train a module that turns a batch into its loss. A checkpoint of the same `run_key` and schedule is picked up."""
    run_key = json.dumps([run_key, asdict(schedule)])
    first_step = _resume(network, checkpoint, run_key)
    logging.getLogger("lightning.fabric.utilities.rank_zero").setLevel(logging.ERROR)
    fabric = Fabric(devices=1, precision="bf16-mixed" if has_fast_bfloat16() else "32-true")
    network.to(memory_format=torch.channels_last).train()
    if fabric.device.type == "cpu":
        keep_slow_layers_in_float32(network)
    muon = Muon(network.parameters(), schedule.learning_rate, weight_decay=0.02, nesterov=True)
    wrapped, optimiser = fabric.setup(network, muon)
    indices = range(first_step * schedule.batch_size, schedule.steps * schedule.batch_size)
    batches = DataLoader(crops, schedule.batch_size, sampler=indices, num_workers=_share_cores(fabric.device))
    saved_at, recent_losses = time.monotonic(), []
    for step, batch in enumerate(with_progress(batches, "Training"), first_step):
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate_at(step) * min(
                1, (step - first_step + 1) / min(WARM_UP_STEPS, schedule.steps / 10)
            )
        value = wrapped(*fabric.to_device(batch))
        if not value.isfinite():
            raise UserError(f"Training diverged at step {step}. Try a lower --learning-rate.")
        optimiser.zero_grad()
        fabric.backward(value)
        optimiser.step()
        recent_losses.append(value.item())
        if time.monotonic() - saved_at > CHECKPOINT_EVERY_S or step + 1 == schedule.steps:
            console.print(f"step {step + 1} of {schedule.steps}: loss {sum(recent_losses) / len(recent_losses):.3f}")
            with replacing(checkpoint) as partial:
                weights = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
                save_file(weights, partial, {"run": run_key, "steps_done": str(step + 1)})
            saved_at, recent_losses = time.monotonic(), []


def _share_cores(device: torch.device) -> int:
    """Set the network's threads, and return how many processes prepare crops beside it."""
    if sys.platform != "linux":  # without fork, each worker would need its own copy of the photos
        return 0
    cores = len(os.sched_getaffinity(0))
    workers = min(cores - 1, 12) if device.type == "cuda" else (cores + 1) // 3
    torch.set_num_threads(max(1, cores - workers))
    cv2.setNumThreads(0)
    return workers


def _resume(network: nn.Module, checkpoint: Path, run_key: str) -> int:
    if not checkpoint.exists():
        return 0
    with safe_open(checkpoint, "pt") as file:
        saved = file.metadata()
    if saved["run"] != run_key:
        return 0
    network.load_state_dict(load_file(checkpoint))
    console.print(f"Resuming after step {saved['steps_done']}.")
    return int(saved["steps_done"])
