"""Commands that need the `train` extra."""

import json
from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.errors import UserError, require_extra
from platewatch.deploy.station.command_line import JsonOption, parse_size

SCORING_LIBRARIES = ("pycocotools", "yaml", "scipy")
TRAINING_LIBRARIES = ("torch", "timm", "lightning", "onnxscript", "sklearn", "matplotlib", *SCORING_LIBRARIES)
EXPORTS = "images/ and masks/, or an export: VOC, CVAT, COCO, YOLO, LabelMe, FoodSeg103."

RenameOption = Annotated[Path | None, Option(help="A CSV file, `from,to`, that renames and merges classes.")]
SkipOption = Annotated[
    bool, Option("--skip-problems", help="Go on without the photos that the check finds fault with.")
]


class Preset(str, Enum):
    DEFAULT = "default"
    PAPER = "paper"


class LabelMethod(str, Enum):
    TEACHER = "teacher"
    CAM = "cam"
    INFERCAM = "infercam"


def check(
    data: Annotated[list[Path], Argument(help=EXPORTS)],
    out: Annotated[Path, Option(help="The folder for the contact sheet.")] = Path(),
    rename: RenameOption = None,
    skip_problems: SkipOption = False,
) -> None:
    """List every problem in labelled photos, and draw their labels."""
    require_extra("train", *SCORING_LIBRARIES)
    from platewatch.training.datasets.check import read_labelled_sets
    from platewatch.training.datasets.overview import show_sets

    show_sets(read_labelled_sets(data, rename, skip_problems), out)


def train(
    data: Annotated[list[Path], Argument(help=EXPORTS)],
    out: Annotated[Path, Option(help="The folder for model.onnx. A run that was cut short resumes from it.")],
    model: Annotated[str | None, Option(help="fpn, fpn-paper, resseg-d5, segnet-vgg16...", show_default="fpn")] = None,
    backbone: Annotated[str | None, Option(help="Another timm backbone for an FPN.")] = None,
    start: Annotated[
        str | None, Option(help="`starter`, `backbone`, `scratch` or a model file.", show_default="the best there is")
    ] = None,
    preset: Annotated[Preset, Option(case_sensitive=False, help="`paper` is ResSeg's own recipe.")] = Preset.DEFAULT,
    steps: Annotated[int | None, Option(min=1, show_default="1000")] = None,
    size: Annotated[str | None, Option(help="Frames are scaled to about this.", show_default="512x384")] = None,
    batch_size: Annotated[int | None, Option(min=2, max=1024, show_default="16 for fpn, else 4")] = None,
    learning_rate: Annotated[float | None, Option(min=0, max=1, show_default="3e-4 or 1e-3")] = None,
    hold_out: Annotated[float, Option(min=0, max=0.5, help="The share of photos kept for scoring.")] = 0.15,
    rename: RenameOption = None,
    skip_problems: SkipOption = False,
    composites: Annotated[bool, Option(help="Also train on new scenes made from the photos' own food.")] = True,
    distil: Annotated[bool, Option(help="Also learn DINOv2's features of the photos. For long runs.")] = False,
    saliency: Annotated[
        str | None, Option(help="For masks from tags: a folder of saliency maps, or `starter`, to refine them by.")
    ] = None,
    add_plates: Annotated[
        bool | None, Option(help="Let the start model label plates, cutlery and hands.", show_default="for exports")
    ] = None,
    devices: Annotated[int, Option(min=1, max=64, help="GPUs, or CPU processes, on each machine.")] = 1,
    nodes: Annotated[int, Option(min=1, help="Machines. Set MASTER_ADDR, MASTER_PORT and NODE_RANK on each.")] = 1,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Train a model on labelled photos, and write it ready to run."""
    require_extra("train", *TRAINING_LIBRARIES)
    input_size = parse_size(size) if size else None
    from platewatch.training.datasets.check import read_labelled_sets

    sets = read_labelled_sets(data, rename, skip_problems)
    from platewatch.training.start import choose_start
    from platewatch.training.train_sets import Choices, train_on_sets

    choices = Choices(
        is_paper_recipe=preset is Preset.PAPER,
        steps=steps,
        size=input_size,
        batch_size=batch_size,
        learning_rate=learning_rate,
        hold_out=hold_out,
        composites=composites,
        distils=distil,
        saliency=saliency,
        adds_plates=add_plates,
        seed=seed,
    )
    train_on_sets(sets, choose_start(model, backbone, start), choices, out, devices, nodes)


def contours(
    model: Annotated[Path, Argument(help="An fpn that `train` wrote.")],
    data: Annotated[list[Path], Argument(help="The labelled photos that it was trained on.")],
    out: Annotated[Path, Option(help="The folder for the new model.onnx.")],
    steps: Annotated[int, Option(min=1)] = 2000,
    rename: RenameOption = None,
    skip_problems: SkipOption = False,
) -> None:
    """Add the output that parts touching pieces. The classes stay just as they are."""
    require_extra("train", *TRAINING_LIBRARIES)
    from platewatch.training.datasets.check import read_labelled_sets
    from platewatch.training.train_sets import add_contours

    add_contours(model, read_labelled_sets(data, rename, skip_problems), steps, out)


def evaluate(
    model: Annotated[Path, Argument(help="A model file, or `starter`.")],
    data: Annotated[Path, Argument(help=EXPORTS)],
    out: Annotated[Path, Option(help="The folder for report.html.")] = Path("evaluation"),
    rename: RenameOption = None,
    skip_problems: SkipOption = False,
    contours: Annotated[bool, Option("--contours", help="Also score the contour output: ODS, OIS and AP.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Score a model, and write a report with its confusions and worst photos."""
    require_extra("train", *SCORING_LIBRARIES)
    from platewatch.deploy.progress import console
    from platewatch.training.scoring.evaluation import evaluate_model
    from platewatch.training.scoring.report import print_scores, require_room_for_report, write_report

    require_room_for_report(out)
    path = STARTER_MODEL if model == Path("starter") else model
    evaluation = evaluate_model(path, data, renaming=rename, skips_problems=skip_problems, scores_contours=contours)
    report = write_report(evaluation, out)
    if as_json:
        print(json.dumps(evaluation.scores()))
    else:
        print_scores(evaluation)
    console.print(f"Wrote {report}.")


def label(
    images: Annotated[Path, Argument(help="A folder of photos.")],
    out: Annotated[Path, Option(help="The folder for the new data set.")],
    method: Annotated[
        LabelMethod | None, Option(case_sensitive=False, show_default="infercam with --tags, else teacher")
    ] = None,
    tags: Annotated[
        Path | None, Option(help="For cam and infercam: a CSV file with the columns image and tag.")
    ] = None,
    rename: RenameOption = None,
    threshold: Annotated[
        float | None, Option(min=0.05, max=0.95, help="Higher makes the CAM methods' masks tighter.")
    ] = None,
    masks: Annotated[list[Path] | None, Option(help="A data set to learn from. May be given more than once.")] = None,
    clusters: Annotated[
        int, Option(min=0, max=2000, help="Only draw this many clusters, to be named in clusters.csv.")
    ] = 0,
    like: Annotated[list[str] | None, Option(help="Only add a cluster like this spot: PHOTO@X,Y in percent.")] = None,
    classes: Annotated[
        Path | None, Option(help="A classes.json.", show_default="that of --masks, or the starter's")
    ] = None,
    export: Annotated[bool, Option(help="Also write the teacher as a model file, teacher.onnx.")] = False,
    serve: Annotated[bool, Option("--serve", help="Label by clicking, on a page in your browser.")] = False,
    port: Annotated[int, Option(min=0, max=65535, help="Of that page.", show_default="a free one")] = 0,
) -> None:
    """Make masks for photos that have none."""
    require_extra("train", *TRAINING_LIBRARIES)
    if serve:
        if method or tags or rename or threshold or masks or clusters or like or export:
            raise UserError("--serve takes only --out, --classes and --port.")
        require_extra("train", "transformers", "starlette", "uvicorn")
        from platewatch.training.labelling.clicks.routes import serve_page

        serve_page(images, out, classes, port)
        return
    method = method or (LabelMethod.INFERCAM if tags else LabelMethod.TEACHER)
    if method is LabelMethod.TEACHER and (tags or rename or threshold):
        raise UserError("--tags, --rename and --threshold are for --method cam or infercam.")
    if method is not LabelMethod.TEACHER and (not tags or masks or clusters or like or classes or export):
        raise UserError(f"--method {method.value} needs --tags FILE, and takes none of the teacher's options.")
    from platewatch.training.labelling.label_folder import label_by_tags, label_folder, propose_clusters

    if tags:
        label_by_tags(images, out, tags, rename, method.value, threshold)
    elif clusters or like:
        propose_clusters(images, out, clusters, like or [])
    else:
        label_folder(images, out, masks or [], classes, export)


def starter(
    data: Annotated[Path, Option(envvar="PLATEWATCH_DATA", help="The data folder.")] = Path("../shared/data"),
    out: Annotated[Path, Option(help="The folder for every stage. Run again to resume.")] = Path("runs/starter"),
    teacher: Annotated[bool, Option(help="Only write the teacher as a model file, teacher.onnx.")] = False,
    recogniser: Annotated[bool, Option(help="Only rebuild the recogniser, with the shipped segmenter.")] = False,
) -> None:
    """Rebuild the starter model and the recogniser from the data folder."""
    require_extra("train", *TRAINING_LIBRARIES, "transformers")
    from platewatch.training.recogniser.recipe import build_recogniser, training_photos
    from platewatch.training.starter.recipe import build_starter, build_teacher

    if teacher:
        print(build_teacher(data, out))
        return
    segmenter = STARTER_MODEL if recogniser else build_starter(data, out)
    print(segmenter, build_recogniser(training_photos(data), segmenter, out), sep="\n")
