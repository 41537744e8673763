"""The training loop, in one process or, through Lightning's DDP, in several."""

import logging
import os
import statistics
import sys
import time
from collections.abc import Callable
from datetime import timedelta

import cv2
import torch
from lightning.fabric import Fabric
from lightning.fabric.strategies.ddp import DDPStrategy
from torch import nn
from torch.utils.data import DataLoader, Dataset

from platewatch.deploy.arrays import Array
from platewatch.deploy.errors import UserError
from platewatch.deploy.progress import console, with_progress
from platewatch.training.checkpoint import Checkpoint
from platewatch.training.curves import Point, write_curves
from platewatch.training.precision import keep_slow_layers_in_float32, training_precision
from platewatch.training.schedule import Schedule

POINTS, POINTS_PER_SCORE = 50, 5  # on the curves
CHECKPOINT_EVERY_S = 60


def launch(devices: int = 1, nodes: int = 1) -> Fabric:
    """With several devices this starts the same command once more for each, and only the first one speaks."""
    for noisy in ("lightning.fabric", "lightning.pytorch.utilities.rank_zero", "lightning.fabric.utilities.rank_zero"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
    if devices > torch.cuda.device_count() > 0:
        raise UserError(f"--devices {devices} is more than this machine's {torch.cuda.device_count()} GPUs.")
    if nodes == 1 and sys.platform == "linux":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    # The first process may spend long on features or scores while the others wait for it.
    ddp = DDPStrategy(find_unused_parameters=True, timeout=timedelta(hours=6))
    accelerator = "cuda" if torch.cuda.is_available() else "cpu"
    fabric = Fabric(
        accelerator=accelerator,
        strategy=ddp if devices * nodes > 1 else "auto",
        devices=devices,
        num_nodes=nodes,
        precision=training_precision(),
    )
    fabric.launch()
    console.quiet = not fabric.is_global_zero
    return fabric


def fit(
    fabric: Fabric,
    learner: nn.Module,
    crops: Dataset[dict[str, Array]],
    schedule: Schedule,
    checkpoint: Checkpoint,
    score: Callable[[], float | None] = lambda: None,
) -> None:
    """Train a module that turns a batch into its loss. Each process takes a whole batch of crops of its own."""
    learner.to(memory_format=torch.channels_last).train()
    if fabric.device.type == "cpu":
        keep_slow_layers_in_float32(learner)
    wrapped, optimiser = fabric.setup(learner, schedule.optimiser(learner))
    curve = checkpoint.restore(learner, optimiser)
    first_step = curve[-1].step if curve else 0
    if fabric.broadcast(first_step) != first_step:
        raise UserError(f"The machines see different checkpoints. Put {checkpoint.path.parent} on a shared disk.")
    if curve:
        console.print(f"Resuming after step {first_step}.")
    per_step = schedule.batch_size * fabric.world_size
    indices = range(first_step * per_step + fabric.global_rank, schedule.steps * per_step, fabric.world_size)
    workers = _share_cores(fabric)
    batches = DataLoader(crops, schedule.batch_size, sampler=indices, num_workers=workers, worker_init_fn=_one_thread)
    started_s = saved_s = time.monotonic()
    busy_s, losses = 0.0, []
    # A log has the line that goes with each checkpoint.
    for done, batch in enumerate(
        with_progress(batches, "Training") if console.is_terminal else batches, first_step + 1
    ):
        batch_s = time.monotonic()
        for group in optimiser.param_groups:
            group["lr"] = schedule.rate_at(done - 1)
        loss = wrapped(**fabric.to_device(batch))
        if not loss.isfinite():
            raise UserError(f"Training diverged at step {done}. Try a lower --learning-rate.")
        optimiser.zero_grad()
        fabric.backward(loss)
        optimiser.step()
        losses.append(loss.item())
        is_due = time.monotonic() - saved_s > CHECKPOINT_EVERY_S or done == schedule.steps
        if fabric.is_global_zero and (is_due or len(losses) >= schedule.steps / POINTS):
            is_scored = done == schedule.steps or (len(curve) + 1) % POINTS_PER_SCORE == 0
            curve.append(Point(done, round(statistics.mean(losses), 4), score() if is_scored else None))
            losses.clear()
            if is_due:
                checkpoint.save(learner, optimiser, curve)
                write_curves(checkpoint.path.parent, curve)
                saved_s = time.monotonic()
                left_min = (saved_s - started_s) / (done - first_step) * (schedule.steps - done) / 60
                console.print(f"step {done} of {schedule.steps}: loss {curve[-1].loss:.3f}, {left_min:.0f} min left")
        busy_s += time.monotonic() - batch_s
    if busy_s:
        console.print(f"The trainer was busy {busy_s / (time.monotonic() - started_s):.0%} of the time.")
    fabric.barrier()


def _share_cores(fabric: Fabric) -> int:
    """Set the network's threads, and return how many processes prepare crops beside it."""
    cores = max(1, (os.process_cpu_count() or 1) // len(getattr(fabric.strategy, "parallel_devices", [0])))
    workers = min(cores - 1, 12) if fabric.device.type == "cuda" else (cores + 1) // 3
    torch.set_num_threads(max(1, cores - workers))
    return workers


def _one_thread(_worker: int) -> None:
    cv2.setNumThreads(0)
