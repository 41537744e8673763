"""From labelled photos to a model file."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from deploy.arrays import Size
from deploy.errors import UserError
from deploy.inference.classes import SegmentClass
from deploy.inference.model_file import ModelInfo, ResizeRule, read_model
from deploy.progress import console
from training.composites.compositor import Compositor
from training.composites.cutouts import collect_cutouts
from training.datasets.crops import Crops, PhotoCache, Pool
from training.datasets.hints import Hints
from training.drawing.sprite import Sprite
from training.export import OUTPUTS, export_network
from training.loss import Learner
from training.models.catalogue import NetworkSpec
from training.models.fpn import LightFpn
from training.trainer import Schedule, fit


@dataclass(frozen=True)
class TrainingRun:
    network: NetworkSpec
    classes: list[SegmentClass]
    pools: Sequence[Pool]
    input_size: Size
    schedule: Schedule
    start: Path | None = None  # a model file to fine-tune; without one, the pretrained backbone
    composites: bool = True
    hands: Sequence[Sprite] = ()
    distils: bool = False
    crop_px: int = 256
    seed: int = 0


def train(run: TrainingRun, out: Path) -> Path:
    torch.manual_seed(run.seed)
    out.mkdir(parents=True, exist_ok=True)
    network = run.network.build(run.classes, pretrained=run.start is None)
    if run.start:
        _start_from(network, run.start, run)
    photos = PhotoCache(run.input_size)
    examples = [example for pool in run.pools for example in pool.examples]
    crops = Crops(
        run.pools, photos, (min(run.crop_px, run.input_size[0]), min(run.crop_px, run.input_size[1])), run.seed
    )
    crops.hints = Hints(examples, run.classes) if run.distils else None
    if run.composites:
        cutouts = collect_cutouts(examples, run.classes, photos.read, crops.hints)
        cutouts.hands.extend(run.hands)
        crops.compositor = Compositor(cutouts, run.classes, min(200, 20 + run.schedule.steps // 5))
    checkpoint = out / "checkpoint.safetensors"
    inputs = [(e.photo, e.mask.stat().st_mtime_ns) for e in examples]
    settings = (run.network, run.classes, run.input_size, run.start, run.composites, run.distils, run.crop_px, run.seed)
    run_key = hashlib.sha256(repr((inputs, settings)).encode()).hexdigest()
    fit(Learner(network, run.classes), crops, run.schedule, checkpoint, run_key)
    info = ModelInfo(
        classes=run.classes,
        strides=dict.fromkeys(OUTPUTS, network.stride),
        resize=ResizeRule(width=run.input_size[0], height=run.input_size[1]),
        network=run.network.model_dump(),
    )
    path = out / "model.onnx"
    agreement = export_network(network, info, path, [photos.read(example)[0] for example in examples[:3]])
    checkpoint.unlink()
    console.print(f"Wrote {path}. It agrees with PyTorch on {agreement:.2%} of pixels.")
    return path


def _start_from(network: LightFpn, model: Path, run: TrainingRun) -> None:
    """Take a model's weights. Classes are matched by name, and new ones start untrained."""
    info, weights_path = read_model(model).info, model.with_suffix(".safetensors")
    if info.network != run.network.model_dump():
        raise UserError(
            f"{model} is not a {run.network.name} network, so it cannot be the start. Use --start backbone."
        )
    try:
        weights = load_file(weights_path)
    except (OSError, SafetensorError) as error:
        raise UserError(f"Fine-tuning {model} needs {weights_path} beside it, which cannot be read: {error}") from None
    old_rows = network.head_rows(info.classes)
    for head, rows in network.head_rows(run.classes).items():
        for key, fresh in network.get_submodule(head).state_dict(prefix=f"{head}.").items():
            for index, name in enumerate(rows):
                if name in old_rows[head]:
                    fresh[index] = weights[key][old_rows[head].index(name)]
            weights[key] = fresh
    network.load_state_dict(weights)
