"""The teacher names what it sees in a patch, and a cook names the dish. Named spots teach the head the second."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss, nll_loss, normalize

from platewatch.deploy.arrays import Array
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.media.spreadsheets import read_table
from platewatch.deploy.perception.food_crops import INPUT_PX, PATCHES, food_crops
from platewatch.deploy.perception.recogniser import SAME_DISH, Recogniser
from platewatch.deploy.perception.viewer import Viewer
from platewatch.deploy.progress import with_progress
from platewatch.training.precision import best_device
from platewatch.training.recogniser.distilling import INPUT_DROPOUT, REGRESSION_WEIGHT
from platewatch.training.recogniser.samples import as_a_station_sees
from platewatch.training.recogniser.student import Backbone, Head

NAMED_SPOTS = Path(__file__).with_name("named_spots.csv")  # model-labelled
PATCHES_PER_SPOT = 5
BATCH, LEARNING_RATE = 256, 2e-4
NAME_WEIGHT = 0.5  # beside the group's


@dataclass(frozen=True)
class Spot:
    place: tuple[float, float]  # as shares of the photo
    dish: str  # empty if only its group is known
    group: str


Lesson = tuple[Tensor, Spot]  # the features of some patches, and their name


def read_spots(photos: Sequence[Path], path: Path = NAMED_SPOTS) -> dict[Path, list[Spot]]:
    """Only those of these photos."""
    by_name, spots = {f"{photo.parents[1].name}/{photo.stem}": photo for photo in photos}, defaultdict(list)
    for row in read_table(path, {"photo": (), "spots": (), "dish": (), "group": ()}):
        for written in row["spots"].split() if row["photo"] in by_name else ():
            x, y = (int(percent) / 100 for percent in written.split(":"))
            spots[by_name[row["photo"]]].append(Spot((x, y), row["dish"], row["group"]))
    return spots


@torch.inference_mode()
def lessons_in(path: Path, spots: Sequence[Spot], viewer: Viewer, backbone: Backbone) -> Iterator[Lesson]:
    photo, rng = read_photo(path), np.random.default_rng(list(path.name.encode()))
    view = viewer.view(photo)
    for crop in food_crops(view.food, view):
        square, coverage = crop.close_up, crop.coverage(view).ravel()
        places = np.multiply([spot.place for spot in spots], view.frame_size) - (square.left, square.top)
        cells = np.floor(places / square.side * PATCHES).astype(int)
        is_inside = ((cells >= 0) & (cells < PATCHES)).all(axis=1)
        inside = [(spots[number], int(cells[number] @ (1, PATCHES))) for number in np.flatnonzero(is_inside).tolist()]
        if own := [(spot, patch) for spot, patch in inside if coverage[patch] > 0.25]:
            seen = torch.from_numpy(as_a_station_sees(square.of_frame(photo, INPUT_PX), rng))[None]
            tokens = backbone.tokens(seen.to(best_device()))
            features = backbone.features(tokens)[0].half().cpu()
            for spot, patches in patches_like(own, tokens[0, -(PATCHES**2) :].float().cpu(), coverage, rng):
                yield features[patches], spot


def patches_like(
    spots: Sequence[tuple[Spot, int]], tokens: Tensor, coverage: Array, rng: np.random.Generator
) -> Iterator[tuple[Spot, list[int]]]:
    """Each spot's own patch, and others of the food that are most like it. Among several foods, only the surer half."""
    likeness = (normalize(tokens) @ normalize(tokens[[patch for _, patch in spots]]).T).numpy()
    is_mixed = len({(spot.dish, spot.group) for spot, _ in spots}) > 1
    for number, (spot, patch) in enumerate(spots):
        alike = np.flatnonzero((likeness.argmax(axis=1) == number) & (coverage > 0.5))
        if is_mixed and alike.size:
            alike = alike[likeness[alike, number] >= np.median(likeness[alike, number])]
        yield spot, [patch, *rng.permutation(alike)[: PATCHES_PER_SPOT - 1].tolist()]


def corrected_head(head: Head, lessons: Sequence[Lesson], recogniser: Recogniser, steps: int) -> Head:
    """`recogniser` is made of `head`. Staying near that keeps it right for the dishes that no spot names."""
    lessons = [(features, spot) for features, spot in lessons if spot.group in recogniser.groups]
    inputs = torch.cat([features for features, _ in lessons])
    spots = [spot for features, spot in lessons for _ in features]
    groups = torch.tensor([recogniser.groups.index(spot.group) for spot in spots])
    rows = torch.tensor([recogniser.rows.get(spot.dish, -1) for spot in spots])
    names, log_odds, in_group = (
        torch.from_numpy(each).float()
        for each in (recogniser.known.embeddings, recogniser.log_odds, recogniser.in_group)
    )
    is_alike = (normalize(names) @ normalize(names).T > SAME_DISH) * (in_group @ in_group.T)
    balance = torch.bincount(groups, minlength=len(recogniser.groups)).clamp(min=1).rsqrt()
    torch.manual_seed(0)
    tuned = copy.deepcopy(head).train()
    optimiser = torch.optim.Adam(tuned.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, steps)
    for _ in with_progress(range(steps), "Correcting"):
        batch = torch.randint(len(inputs), (BATCH,))
        with torch.no_grad():
            before = head(features := inputs[batch].float())
        found = tuned(torch.dropout(features, INPUT_DROPOUT, train=True))
        odds, has_name = (found @ names.T + log_odds).softmax(dim=1), rows[batch] >= 0
        named = -((odds * is_alike[rows[batch]]).sum(dim=1) + 1e-6).log()[has_name]
        loss = nll_loss((odds @ in_group + 1e-6).log(), groups[batch], balance)
        loss += NAME_WEIGHT * named.sum() / max(len(named), 1) + REGRESSION_WEIGHT * mse_loss(found, before)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return tuned.eval()
