"""From labelled photos to a model file."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import torch
from lightning.fabric import Fabric

from platewatch.deploy.arrays import Size, size_of
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.inference.model_file import BITE_OUTPUT, ModelInfo, ResizeRule, read_model
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.media.pictures import enlarge
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.progress import console, with_progress
from platewatch.deploy.sampling import spread
from platewatch.training.checkpoint import Checkpoint
from platewatch.training.composites.compositor import Compositor
from platewatch.training.composites.cutouts import collect_cutouts
from platewatch.training.curves import PLOT_FILE, TABLE_FILE
from platewatch.training.datasets.class_list import food_table
from platewatch.training.datasets.completing import Completer
from platewatch.training.datasets.crops import Crops, Pool, WholePhotos, WithContours
from platewatch.training.datasets.fingerprints import ENOUGH_PX, Fingerprints
from platewatch.training.datasets.folder import Example
from platewatch.training.datasets.hints import Hints
from platewatch.training.datasets.photo_cache import PhotoCache
from platewatch.training.datasets.saliency import SaliencyMaps
from platewatch.training.drawing.sprite import Sprite
from platewatch.training.export import export_network
from platewatch.training.inheritance import inherit_close_up_heads, with_inherited_calibrations
from platewatch.training.learner import Learner
from platewatch.training.models.catalogue import CONTOUR_NETWORKS, network_of
from platewatch.training.models.light_fpn import LightFpn
from platewatch.training.models.network import Network
from platewatch.training.schedule import PaperSchedule, Schedule
from platewatch.training.scoring.scores import Confusion
from platewatch.training.start import Start
from platewatch.training.trainer import fit

PHOTOS_ON_THE_CURVE = CALIBRATION_PHOTOS = 24
CONTOUR_STEPS_KEPT = 150
MODEL_FILE, CHECKPOINT_FILE = "model.onnx", "checkpoint.safetensors"


@dataclass(frozen=True)
class TrainingRun:
    start: Start
    classes: list[SegmentClass]
    pools: Sequence[Pool]
    input_size: Size
    schedule: Schedule
    held_out: Sequence[Example] = ()
    composites: bool = True
    cut_out_of: int = 400  # photos at most, so that memory does not grow with the set
    hands: Sequence[Sprite] = ()
    distils: bool = False
    saliency: str | None = None  # a folder of maps, or "starter"
    adds_contours: bool = False  # to the start model, which is otherwise left as it is
    crop_px: int = 256
    seed: int = 0

    @property
    def examples(self) -> list[Example]:
        return [example for pool in self.pools for example in pool.examples]

    @property
    def key(self) -> str:
        changed = [path.stat().st_mtime_ns for example in self.examples for path in (example.photo, example.mask)]
        return hashlib.sha256(repr((replace(self, hands=()), changed)).encode()).hexdigest()


def contour_run(model: Path, pools: Sequence[Pool], steps: int) -> TrainingRun:
    info = read_model(model).info
    start = Start(network_of(model), model)
    size = (info.resize.width, info.resize.height)
    return TrainingRun(start, info.classes, pools, size, Schedule(steps, 12, 2e-3), adds_contours=True, crop_px=192)


def require_room_for_run(out: Path, maker: str) -> None:
    OutputFolder(out, maker).require_room([out / MODEL_FILE, (out / MODEL_FILE).with_suffix(".safetensors")])
    OutputFolder(out, "train").require_room(out / name for name in (CHECKPOINT_FILE, TABLE_FILE, PLOT_FILE))


def train(run: TrainingRun, out: Path, fabric: Fabric, complete: Completer | None = None) -> Path:
    maker = "contours" if run.adds_contours else "train"
    if fabric.is_global_zero:
        require_room_for_run(out, maker)
    torch.manual_seed(run.seed)
    out.mkdir(parents=True, exist_ok=True)
    network = run.start.build(run.classes)
    if run.adds_contours:
        if not isinstance(network, LightFpn):
            raise UserError(f"{run.start.model} is not an fpn. For contours on VGG-16, train --model cedn or td-cedn.")
        network.add_close_up_heads()
    rule = ResizeRule(width=run.input_size[0], height=run.input_size[1])
    photos = PhotoCache(run.input_size, out / ".platewatch-scaled" / run.key[:12], complete)
    with fabric.rank_zero_first():
        photos.fill(run.examples)
        plain = _crops(run, photos, rule)
    crops = _with_contours(plain, run) if network.further_outputs else plain
    learner = Learner(network, run.classes, run.distils, is_plain=isinstance(run.schedule, PaperSchedule))
    checkpoint = Checkpoint(out / CHECKPOINT_FILE, run.key)
    fit(fabric, learner, crops, run.schedule, checkpoint, lambda: _mean_iou(network, run, photos, rule))
    path = out / MODEL_FILE
    if fabric.is_global_zero:
        start = read_model(run.start.model) if run.start.model else None
        if start and start.offers(BITE_OUTPUT) and isinstance(network, LightFpn) and not run.adds_contours:
            steps = min(CONTOUR_STEPS_KEPT, run.schedule.steps // 2 + 1)
            inherit_close_up_heads(network, start, _with_contours(plain, run), steps)
        earlier = Fingerprints(start.info.trained_on if start else None)
        seen = earlier.stored_with(read_photo(e.photo, ENOUGH_PX) for e in with_progress(run.examples, "Noting photos"))
        network_spec = run.start.network.model_dump()
        info = ModelInfo(classes=run.classes, strides={}, resize=rule, network=network_spec, trained_on=seen)
        samples = [photos.read(example)[0] for example in run.examples[:3]]
        agreement = export_network(network, info, path, samples, maker)
        if start:
            frames = [photos.read(example)[0] for example in spread(run.examples, CALIBRATION_PHOTOS)]
            whole = with_inherited_calibrations(read_model(path), start, frames, is_same_trunk=run.adds_contours)
            with OutputFolder(out, maker).writing(path) as partial:
                whole.write(partial)
        checkpoint.path.unlink()
        shutil.rmtree(photos.folder.parent)
        console.print(f"Wrote {path}. It agrees with PyTorch on {agreement:.2%} of pixels.")
    return path


def _crops(run: TrainingRun, photos: PhotoCache, rule: ResizeRule) -> Crops | WholePhotos:
    if (run.distils or run.saliency) and run.start.network.name in CONTOUR_NETWORKS:
        raise UserError(f"{run.start.network.name} takes neither --distil nor --saliency.")
    if isinstance(run.schedule, PaperSchedule):
        if run.distils or run.saliency:
            raise UserError("--preset paper takes neither --distil nor --saliency.")
        return WholePhotos(run.examples, photos, run.input_size, rule.multiple, run.seed)
    width, height = (min(run.crop_px, side_px) // rule.multiple * rule.multiple for side_px in run.input_size)
    crops = Crops(run.pools, photos, (width, height), run.seed)
    crops.hints = Hints(run.examples, run.classes) if run.distils else None
    crops.saliency = SaliencyMaps(run.saliency, run.examples, photos) if run.saliency else None
    if run.composites:
        cutouts = collect_cutouts(spread(run.examples, run.cut_out_of), run.classes, photos.read, crops.hints)
        cutouts.hands.extend(run.hands)
        crops.compositor = Compositor(cutouts, run.classes, min(200, 20 + run.schedule.steps // 5), photos.input_px)
    return crops


def _with_contours(crops: Crops | WholePhotos, run: TrainingRun) -> WithContours:
    is_food = food_table(run.classes)
    compositor = crops.compositor if isinstance(crops, Crops) else None
    if run.adds_contours:
        return WithContours(crops, is_food, compositor, touching_share=0.25, last_bite_share=0.65)
    return WithContours(crops, is_food, compositor, touching_share=0.3, last_bite_share=0.0)


@torch.no_grad()
def _mean_iou(network: Network, run: TrainingRun, photos: PhotoCache, rule: ResizeRule) -> float | None:
    network.eval()
    confusion = Confusion.empty(run.classes)
    device = next(network.parameters()).device
    for example in spread(run.held_out, PHOTOS_ON_THE_CURVE):
        photo, mask = photos.read(example)
        size = size_of(photo)
        image = torch.from_numpy(cv2.resize(photo, rule.input_size(size)))[None].to(device)
        class_map = network(image)["scores"][0].argmax(dim=0).byte().cpu().numpy()
        confusion += Confusion.of(run.classes, mask, enlarge(class_map, size))
    network.train()
    return confusion.mean_iou()
