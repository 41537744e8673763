"""The stages that make the starter model. Each leaves a folder, and is skipped when that is complete."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from platewatch.calibration.int8 import calibrate
from platewatch.calibration.model_copy import write_calibrated
from platewatch.deploy.arrays import Bgr
from platewatch.deploy.inference.model_file import read_model
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.progress import console
from platewatch.deploy.sampling import spread
from platewatch.training.composites.compositor import Compositor
from platewatch.training.composites.cutouts import collect_cutouts, read_cutout
from platewatch.training.datasets.class_list import STARTER_CLASSES, STARTER_LABELS, food_table
from platewatch.training.datasets.crops import Pool
from platewatch.training.datasets.folder import LABEL_MAKER, Example, read_mask
from platewatch.training.drawing.sprite import Sprite
from platewatch.training.export import export_network
from platewatch.training.labelling.features import PatchFeatures
from platewatch.training.labelling.teacher import Teacher
from platewatch.training.labelling.teacher_file import export_teacher
from platewatch.training.models.catalogue import NETWORKS, load_network
from platewatch.training.models.light_fpn import LightFpn
from platewatch.training.schedule import Schedule
from platewatch.training.start import Start
from platewatch.training.starter.masks import first_teacher, label_sources, second_teacher
from platewatch.training.starter.portions import with_portions
from platewatch.training.starter.sources import HANDS, SOURCES
from platewatch.training.train import TrainingRun, contour_run, train
from platewatch.training.trainer import launch

INPUT_SIZE = (512, 384)
EARLIER_SHARE, CONTOUR_STEPS = 0.4, 5000
FOOD_LOG_ODDS = -0.6  # training crops hold far more food than a station's view does, which makes the model too ready
SHARE_WITHOUT_FOOD = 0.15  # a third of the everyday photos show only a drink


@dataclass(frozen=True)
class Stage:
    schedule: Schedule
    crop_px: int = 256


STAGES = [
    Stage(Schedule(steps=9000, learning_rate=1.2e-3, hold=0.5, final=0.3)),
    Stage(Schedule(steps=2500, learning_rate=7e-4, hold=0.5, final=0.5)),
    Stage(Schedule(steps=6800, batch_size=8, learning_rate=6e-4, hold=0.1), crop_px=384),
    Stage(Schedule(steps=5600, batch_size=8, learning_rate=5e-4, hold=0.15), crop_px=384),
]


def build_starter(data: Path, out: Path, stages: Sequence[Stage] = STAGES) -> Path:
    path = out / "starter.onnx"
    OutputFolder(out, "starter").require_room([path, path.with_suffix(".safetensors")])
    _label(data, out)
    models: list[Path] = []
    for number, stage in enumerate(stages, 1):
        folder = out / f"stage-{number}"
        if not (folder / "model.onnx").exists():
            console.print(f"Training stage {number} of {len(stages)}")
            run = TrainingRun(
                Start(NETWORKS["fpn"], models[-1] if models else None),
                STARTER_CLASSES,
                _pools(data, out / "labels-2"),
                INPUT_SIZE,
                stage.schedule,
                cut_out_of=sum(len(source.photos(data)) for source in SOURCES.values()),
                hands=_hands(data),
                distils=True,
                crop_px=stage.crop_px,
                seed=number,
            )
            train(run, folder, launch())
        models.append(folder / "model.onnx")
    photos = _calibration_photos(data)
    blended = out / "blend" / "model.onnx"
    with_contours = out / "contours" / "model.onnx"
    if not blended.exists():
        _blend(models[-2:], photos[:3], blended)
    if not with_contours.exists():
        pools = [
            replace(pool, examples=pool.examples[:: 1 if pool.any_colour else 3])
            for pool in _pools(data, out / "labels-2")
        ]
        train(replace(contour_run(blended, pools, CONTOUR_STEPS), cut_out_of=4000), with_contours.parent, launch())
    model = with_portions(read_model(with_contours), data)
    model = replace(model, info=model.info.model_copy(update={"groups_follow_names": True}))
    write_calibrated(calibrate(model, photos)[0], path, "starter")
    return path


def _blend(models: Sequence[Path], photos: Sequence[Bgr], path: Path) -> None:
    """The last stage is better on groups and the one before on outlines. Between their weights lies most of both."""
    earlier = load_network(models[0]).state_dict()
    network = load_network(models[-1])
    assert isinstance(network, LightFpn)
    for name, values in network.state_dict().items():
        if values.is_floating_point():
            values.lerp_(earlier[name], EARLIER_SHARE)
    network.shift_odds_of_food(FOOD_LOG_ODDS)
    export_network(network, read_model(models[-1]).info, path, photos)


def _calibration_photos(data: Path) -> list[Bgr]:
    """Trays first, since the first photo sets the aspect."""
    counts = {
        "school-lunch": 20,
        "plate-waste": 40,
        "nutrition5k": 20,
        "plate-outlines": 20,
        "meals": 40,
        "empty-plates": 10,
    }
    return [read_photo(path) for name, count in counts.items() for path in spread(SOURCES[name].photos(data), count)]


def build_teacher(data: Path, out: Path) -> Path:
    path = out / "teacher.onnx"
    OutputFolder(out, LABEL_MAKER).require_room([path])
    export_teacher(_label(data, out), path, [read_photo(photo) for photo in SOURCES["plate-waste"].photos(data)[:2]])
    return path


def _label(data: Path, out: Path) -> Teacher:
    features = PatchFeatures()

    def labelling_round(folder: Path, new_teacher: Callable[[], Teacher]) -> Teacher:
        weights = folder / "teacher.safetensors"  # written last, so it marks the round as complete
        if not weights.exists():
            console.print(f"Labelling into {folder}")
            torch.manual_seed(0)
            trained = new_teacher()
            label_sources(data, features, trained, folder)
            save_file(trained.state_dict(), weights)
        teacher = Teacher(STARTER_CLASSES)
        teacher.load_state_dict(load_file(weights))
        return teacher.eval()

    first = labelling_round(out / "labels-1", lambda: first_teacher(data, features))
    return labelling_round(
        out / "labels-2", lambda: second_teacher(data, features, first, _compositor(data, out / "labels-1"))
    )


def _hands(data: Path) -> list[Sprite]:
    return [read_cutout(path, STARTER_LABELS["hand"]) for path in HANDS.photos(data)]


def _compositor(data: Path, labels: Path) -> Compositor:
    examples = [example for pool in _pools(data, labels) for example in pool.examples[::3]]
    cutouts = collect_cutouts(examples, STARTER_CLASSES)
    cutouts.hands.extend(_hands(data))
    return Compositor(cutouts, STARTER_CLASSES, 100)


def _pools(data: Path, labels: Path) -> list[Pool]:
    is_food = food_table(STARTER_CLASSES)
    pools = []
    for source in SOURCES.values():
        examples = [
            Example(photo, labels / source.name / "masks" / f"{photo.stem}.png") for photo in source.photos(data)
        ]
        if source.name == "meals":
            holds_food = {example: is_food[read_mask(example.mask)].mean() > 0.03 for example in examples}
            for wanted, share in ((True, 1 - SHARE_WITHOUT_FOOD), (False, SHARE_WITHOUT_FOOD)):
                pools.append(Pool([e for e in examples if holds_food[e] == wanted], share * source.share, source.zoom))
        else:
            pools.append(Pool(examples, source.share, source.zoom, any_colour=source.food_free))
    return pools
