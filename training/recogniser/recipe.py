"""The steps that make the recogniser. Asking the teacher takes most of the time, and resumes."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from platewatch.deploy.inference.classes import Role
from platewatch.deploy.inference.model_file import EMBEDDING_OUTPUT, ModelInfo, ResizeRule
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.inference.vocabulary import Matrix, Vocabulary
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.media.spreadsheets import read_table
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.perception.food_crops import INPUT_PX, PATCHES
from platewatch.deploy.perception.recogniser import Recogniser
from platewatch.deploy.perception.viewer import Viewer
from platewatch.deploy.progress import with_progress
from platewatch.training.datasets.class_list import STARTER_CLASSES
from platewatch.training.labelling.features import BACKBONE
from platewatch.training.precision import best_device
from platewatch.training.recogniser import siglip
from platewatch.training.recogniser.correcting import corrected_head, lessons_in, read_spots
from platewatch.training.recogniser.distilling import NameSpace, distil
from platewatch.training.recogniser.export import export_recogniser
from platewatch.training.recogniser.samples import collect_samples
from platewatch.training.recogniser.student import Backbone
from platewatch.training.starter.sources import SOURCES

DISHES = Path(__file__).with_name("dishes.csv")  # model-labelled
STEPS, USUAL_PATCHES = 3000, 4096
DISTILLING_STEPS_PER_CORRECTING_STEP = 6
VAGUE_LOG_ODDS = -3.0  # the name of a texture or a sauce fits a part of almost any dish
CENTRING = 0.5  # of what all food has in common, which favours a few names whatever the picture
# One photo in so many of each set. Those that are thinned show the same few foods again and again.
EVERY = {
    "meals": 1,
    "plate-waste": 1,
    "school-lunch": 3,
    "clearplate": 1,
    "nutrition5k": 1,
    "plate-outlines": 1,
    "robot-plates": 1,
    "ecustfd": 2,
    "hospital-large": 1,
}


def training_photos(data: Path) -> list[Path]:
    photos = [photo for name, every in EVERY.items() for photo in SOURCES[name].photos(data)[::every]]
    return [photos[index] for index in np.random.default_rng(0).permutation(len(photos))]


def build_recogniser(
    photos: Sequence[Path], segmenter: Path, out: Path, dishes: Path = DISHES, steps: int = STEPS
) -> Path:
    """`segmenter` finds the food in the photos."""
    path = out / "recogniser.onnx"
    OutputFolder(out, "starter").require_room([path])
    rows = read_table(dishes, {"dish": (), "group": (), "action": (), "vague": ()})
    viewer = Viewer(Segmenter(segmenter))
    sampled = collect_samples(photos, viewer, out / "samples")
    features, embeddings = (each.reshape(-1, each.shape[-1]) for each in sampled)
    words = siglip.embed_names([row["dish"] for row in rows])
    space = NameSpace.of(words)
    targets, names = space.of_patches(embeddings), space.of_names(words)
    targets -= CENTRING * targets.mean(axis=0)
    vocabulary = Vocabulary(
        names=[row["dish"] for row in rows],
        groups=[row["group"] for row in rows],
        actions=[row["action"] or None for row in rows],
        embeddings=Matrix.of(names),
        log_odds=[VAGUE_LOG_ODDS if row["vague"] else 0.0 for row in rows],
        usual_patches=Matrix.of(np.random.default_rng(0).permutation(targets)[:USUAL_PATCHES]),
        step=float(np.abs(targets).max()) / 127,
        text_encoder=siglip.ENCODER,
        prompts=siglip.PROMPTS,
        centre=Matrix.of(space.centre),
        projection=Matrix.of(space.projection),
    )
    info = ModelInfo(
        classes=[each for each in STARTER_CLASSES if each.role is Role.FOOD],
        strides={EMBEDDING_OUTPUT: INPUT_PX // PATCHES},
        resize=ResizeRule(width=INPUT_PX, height=INPUT_PX),
        network={"backbone": BACKBONE},
        vocabulary=vocabulary,
    )
    crops = [cv2.resize(read_photo(photo), (INPUT_PX, INPUT_PX)) for photo in photos[:2]]
    backbone, head = Backbone().eval(), distil(features, targets, names, steps)
    export_recogniser(backbone, head, info, path, crops)
    spots = with_progress(list(read_spots(photos).items()), "Reading the named spots")
    backbone.to(best_device())
    if lessons := [lesson for photo, own in spots for lesson in lessons_in(photo, own, viewer, backbone)]:
        head = corrected_head(head, lessons, Recogniser(path), steps // DISTILLING_STEPS_PER_CORRECTING_STEP)
        export_recogniser(backbone.cpu(), head, info, path, crops)
    return path
