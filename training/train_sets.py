"""`platewatch train`: check, split, train, and score on what was held out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from platewatch.deploy.arrays import Size
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.classes import Role, SegmentClass, indices_with_role
from platewatch.deploy.inference.model_file import read_model
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.progress import console
from platewatch.training.datasets.completing import Completer, missing_tableware
from platewatch.training.datasets.crops import Pool
from platewatch.training.datasets.folder import Example, LabelledSet
from platewatch.training.datasets.overview import show_sets
from platewatch.training.datasets.split import MEALS_FILE, MIN_PHOTOS, SPLIT_FILE, split_by_meal, write_split
from platewatch.training.schedule import PAPER_EPOCHS, PaperSchedule, Schedule
from platewatch.training.scoring.evaluation import Evaluation, score_examples, shares_a_class
from platewatch.training.scoring.report import print_scores, require_room_for_report, write_report
from platewatch.training.start import Start
from platewatch.training.train import TrainingRun, contour_run, require_room_for_run, train
from platewatch.training.trainer import launch

WORSE_FROM = 0.01  # of food IoU


@dataclass(frozen=True)
class Choices:
    """What is None follows from the recipe and the network."""

    is_paper_recipe: bool = False
    steps: int | None = None
    size: Size | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    hold_out: float = 0.15
    composites: bool = True
    distils: bool = False
    saliency: str | None = None
    adds_plates: bool | None = None
    seed: int = 0

    def schedule(self, start: Start, photo_count: int) -> Schedule:
        if self.is_paper_recipe:
            batch_size = self.batch_size or PaperSchedule.batch_size
            steps = self.steps or -(-PAPER_EPOCHS * photo_count // batch_size)
            return PaperSchedule(steps, batch_size, self.learning_rate or PaperSchedule.learning_rate)
        batch_size = self.batch_size or (16 if start.network.name == "fpn" else 4)
        is_gentle = start.model or (start.pretrained and start.network.name != "fpn")
        return Schedule(self.steps or 1000, batch_size, self.learning_rate or (3e-4 if is_gentle else 1e-3))


def train_on_sets(
    sets: Sequence[LabelledSet], start: Start, choices: Choices, out: Path, devices: int = 1, nodes: int = 1
) -> None:
    # Before the other processes start, which a refusal would leave waiting.
    require_room_for_run(out, "train")
    OutputFolder(out, "train").require_room([out / SPLIT_FILE])
    require_room_for_report(out)
    fabric = launch(devices, nodes)
    splits = [split_by_meal(labelled, choices.hold_out) for labelled in sets]
    trained, held_out = ([example for split in splits for example in split[side]] for side in (0, 1))
    if fabric.is_global_zero:
        show_sets(sets, out)
    console.print(f"Training {start} on {len(trained)} photos, with {len(held_out)} held out.")
    if choices.hold_out and not held_out and len(trained) >= MIN_PHOTOS:
        console.print(f"The photos seem to be of too few meals to hold one out. Name their meals in {MEALS_FILE}.")
    added = _added_classes(sets[0], start, choices.adds_plates)
    classes = [*sets[0].classes, *added]
    run = TrainingRun(
        start,
        classes,
        # By the root of its size, so that a small set is not drowned by a large one.
        [Pool(examples, len(examples) ** 0.5) for examples, _ in splits],
        choices.size or ((480, 360) if choices.is_paper_recipe else (512, 384)),
        choices.schedule(start, len(trained)),
        held_out,
        choices.composites,
        distils=choices.distils,
        saliency=choices.saliency,
        seed=choices.seed,
    )
    model = train(run, out, fabric, Completer(start.model, classes, added) if start.model else None)
    if fabric.is_global_zero:
        write_split(out, trained, held_out)
        if held_out:
            evaluation = score_examples(model, sets[0], held_out)
            print_scores(evaluation)
            console.print(f"Wrote {write_report(evaluation, out)}.")
            if start.model:
                _compare_with_start(evaluation, start.model, sets[0], held_out)


def _compare_with_start(new: Evaluation, start: Path, labelled: LabelledSet, held_out: Sequence[Example]) -> None:
    """By food IoU, which `remaining` rests on, and which does not depend on the names of classes."""
    if (after := new.of_whole_masks.food_iou()) is None or not shares_a_class(labelled, read_model(start).info.classes):
        return
    with console.capture():  # that it lacks the new classes is no news
        before = score_examples(start, labelled, held_out).of_whole_masks.food_iou() or 0.0
    console.print(f"Food IoU on the held-out photos was {before:.3f} before training, and is now {after:.3f}.")
    if after < before - WORSE_FROM:
        advice = "Keep the one that it started from, or train with more --steps or photos."
        console.print(f"The new model is worse at finding food. {advice}", style="yellow")


def _added_classes(labelled: LabelledSet, start: Start, asked: bool | None) -> list[SegmentClass]:
    """The plates, cutlery and hands that the start model labels, where the set has no class for them."""
    if asked and not start.model:
        raise UserError("--add-plates takes them from the model that is fine-tuned, and this run has none.")
    # A folder with its own classes.json has said exactly which classes it wants.
    adds_plates = labelled.format != "masks" if asked is None else asked
    added = missing_tableware(labelled.classes, start.model) if start.model and adds_plates else []
    if added:
        console.print(f"The start model labels what nobody outlined: {', '.join(c.name for c in added)}.")
    if not indices_with_role([*labelled.classes, *added], Role.PLATE):
        console.print(
            "No class is a plate, so a plate taken away will read as eaten. See --add-plates.", style="yellow"
        )
    return added


def add_contours(model: Path, sets: Sequence[LabelledSet], steps: int, out: Path) -> None:
    source = read_model(model)
    if (out / "model.onnx").resolve() == model.resolve():
        raise UserError(f"--out {out} would overwrite {model}. Name another folder.")
    if [c.name for c in sets[0].classes] != [c.name for c in source.info.classes[: len(sets[0].classes)]]:
        raise UserError(f"{sets[0].folder} has other classes than {model}. Use the photos that it was trained on.")
    pools = [Pool(labelled.examples, len(labelled.examples) ** 0.5) for labelled in sets]
    train(contour_run(model, pools, steps), out, launch())
