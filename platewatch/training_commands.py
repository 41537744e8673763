"""Commands that need the `train` extra."""

import importlib.util
import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from deploy.command_line import JsonOption, parse_size
from deploy.errors import UserError

TRAINING_LIBRARIES = ("torch", "timm", "lightning", "onnxscript", "safetensors", "sklearn", "jinja2")


def _require(*libraries: str) -> None:
    if missing := [name for name in libraries if importlib.util.find_spec(name) is None]:
        raise UserError(f"This command needs {missing[0]}. In the platewatch folder, run: pip install '.[train]'")


def train(
    data: Annotated[list[Path], Argument(help="Folders with images/, masks/ and classes.json.")],
    out: Annotated[Path, Option(help="The folder for model.onnx. A run that was cut short resumes from it.")],
    model: Annotated[str, Option(help="The network.")] = "fpn",
    steps: Annotated[int, Option(min=1)] = 1000,
    size: Annotated[str, Option(help="Frames are scaled to about this many pixels.")] = "512x384",
    start: Annotated[str, Option(help="`starter`, `backbone` (ImageNet weights only), or a model file.")] = "starter",
    batch_size: Annotated[int, Option(min=2, max=1024)] = 16,
    learning_rate: Annotated[float | None, Option(min=0, max=1, show_default="3e-4; 1e-3 from `backbone`")] = None,
    composites: Annotated[bool, Option(help="Also train on new scenes made from the photos' own food.")] = True,
    distil: Annotated[bool, Option(help="Also learn DINOv2's features of the photos. For long runs.")] = False,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Train a model on labelled photos, and write it ready to run."""
    _require(*TRAINING_LIBRARIES)
    input_size = parse_size(size)
    from deploy.assets import STARTER_MODEL
    from training.datasets.folder import read_labelled_sets

    sets = read_labelled_sets(data)
    from training.datasets.crops import Pool
    from training.models.catalogue import network_named
    from training.train import TrainingRun
    from training.train import train as run_training
    from training.trainer import Schedule

    first = {"starter": STARTER_MODEL, "backbone": None}.get(start, Path(start))
    # By the root of its size, so that a small set is not drowned by a large one.
    pools = [Pool(labelled.examples, len(labelled.examples) ** 0.5) for labelled in sets]
    schedule = Schedule(steps, batch_size, learning_rate or (3e-4 if first else 1e-3))
    run_training(
        TrainingRun(
            network_named(model),
            sets[0].classes,
            pools,
            input_size,
            schedule,
            first,
            composites,
            distils=distil,
            seed=seed,
        ),
        out,
    )


def evaluate(
    model: Annotated[Path, Argument(help="A model file, or `starter`.")],
    data: Annotated[Path, Argument(help="A folder with images/ and masks/ that the model was not trained on.")],
    out: Annotated[Path, Option(help="The folder for report.html.")] = Path("evaluation"),
    as_json: JsonOption = False,
) -> None:
    """Score a model, and write a report with its worst photos."""
    _require("jinja2")
    from deploy.assets import STARTER_MODEL
    from deploy.progress import console
    from training.evaluation import evaluate_model
    from training.report import print_scores, write_report

    evaluation = evaluate_model(STARTER_MODEL if model == Path("starter") else model, data)
    report = write_report(evaluation, out)
    if as_json:
        print(json.dumps(evaluation.scores()))
    else:
        print_scores(evaluation)
    console.print(f"Wrote {report}.")


def label(
    images: Annotated[Path, Argument(help="A folder of photos.")],
    out: Annotated[Path, Option(help="The folder for the new data set.")],
    method: Annotated[str, Option(help="`teacher`: a head on frozen DINOv2 features.")] = "teacher",
    masks: Annotated[list[Path] | None, Option(help="A data set to learn from. May be given more than once.")] = None,
    clusters: Annotated[
        int, Option(min=0, max=2000, help="Only draw this many clusters, to be named in clusters.csv.")
    ] = 0,
    like: Annotated[list[str] | None, Option(help="Only add a cluster like this spot: PHOTO@X,Y in percent.")] = None,
    classes: Annotated[
        Path | None, Option(help="A classes.json.", show_default="that of --masks, or the starter's")
    ] = None,
    export: Annotated[bool, Option(help="Also write the teacher as a model file, teacher.onnx.")] = False,
) -> None:
    """Make masks for photos that have none."""
    _require(*TRAINING_LIBRARIES)
    if method.casefold() != "teacher":
        raise UserError(f"There is no labelling method {method!r}. Use --method teacher.")
    from training.labelling.label_folder import label_folder, propose_clusters

    if clusters or like:
        propose_clusters(images, out, clusters, like or [])
    else:
        label_folder(images, out, masks or [], classes, export)


def starter(
    data: Annotated[Path, Option(envvar="PLATEWATCH_DATA", help="The data folder.")] = Path("../shared/data"),
    out: Annotated[Path, Option(help="The folder for every stage. Run again to resume.")] = Path("runs/starter"),
    teacher: Annotated[bool, Option(help="Only write the teacher as a model file, teacher.onnx.")] = False,
) -> None:
    """Rebuild the starter model from the data folder."""
    _require(*TRAINING_LIBRARIES)
    from training.starter.recipe import build_starter, build_teacher

    print(build_teacher(data, out) if teacher else build_starter(data, out))
