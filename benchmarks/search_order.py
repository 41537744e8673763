"""Which order finds a last bite soonest: python -m benchmarks.search_order [time]

Policies learn on the training plates and are scored on the held-back ones, with 1 to 3 bites on each. `time` takes the
stored scores, and adds what each order costs; run that on an idle machine.
"""

import json
import sys
import timeit
from pathlib import Path

import numpy as np
import torch

from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.perception.close_look import CloseLook
from platewatch.deploy.perception.close_up import CloseUp
from platewatch.deploy.perception.last_bite import LastBiteSearch, cells_over, contrast_of
from platewatch.deploy.perception.outlines import find_outlines
from platewatch.deploy.perception.viewer import Viewer
from platewatch.training.active_search import (
    Grids,
    at_random,
    effective_success_rate,
    search,
    train_by_reinforce,
    train_classifier,
)
from platewatch.training.models.catalogue import load_network
from platewatch.training.starter.sources import SOURCES
from tests.support.last_bites import EmptyPlate, unseen_foods
from tests.support.running import DATA

SIDE = 3
BUDGETS = [1, 2, 4]
SCORES = Path("runs/search-order.json")
VIEWER = Viewer(Segmenter(STARTER_MODEL))


def cells_in(image):
    view = VIEWER.view(image)
    plate = next((outline for outline in find_outlines(view) if outline.is_plate), None)
    if plate is None:
        return view, None, []
    look = CloseLook(plate.mask, plate.mask, plate.share_in_cells(MealSettings.min_bite))
    return view, plate, list(cells_over(look, view))


@torch.no_grad()
def grids_of(paths, foods, repeats, rng):
    network, grids = load_network(STARTER_MODEL).eval(), []
    for plate in filter(None, (EmptyPlate.of(path, VIEWER) for path in paths)):
        for _ in range(repeats):
            image, places = plate.frame(rng, foods, rng.integers(1, 4))
            view, outline, cells = cells_in(image)
            dish = CloseUp.around(outline.mask, view) if cells else None
            if not dish or round(dish.side / cells[0].inner.side) != SIDE:
                continue
            detail = network(torch.from_numpy(VIEWER.segmenter.resize(image))[None])["detail"][0]
            features = torch.zeros(2 * len(detail) + 1, SIDE, SIDE)
            targets, valid = torch.zeros(2, SIDE, SIDE, dtype=bool)
            for cell, contrast in zip(cells, contrast_of(cells, view), strict=True):
                corner = np.array([cell.inner.left, cell.inner.top])
                column, row = np.rint((corner - (dish.left, dish.top)) / cell.inner.side).astype(int)
                within = detail[(slice(None), *cell.window(view))].flatten(1)
                features[:, row, column] = torch.cat([within.amax(dim=1), within.mean(dim=1), torch.tensor([contrast])])
                valid[row, column] = True
                targets[row, column] = bool(
                    ((places >= corner) & (places < corner + cell.inner.side)).all(axis=1).any()
                )
            grids += [(features, targets, valid)] * bool(targets.any())
    return Grids(*map(torch.stack, zip(*grids, strict=True)))


def score():
    torch.manual_seed(0)
    rng, plates = np.random.default_rng(0), SOURCES["empty-plates"]
    foods = [food for group in unseen_foods(DATA).values() for food in group]
    training = grids_of(plates.photos(DATA), foods[::2], 2, rng)
    test = grids_of(plates.held_back(DATA), foods[1::2], 5, rng)
    scorers = {
        "random": at_random,
        "contrast": lambda features, *_: features[:, -1],
        "greedy classification": train_classifier(training, 800),
        "greedy selection": train_by_reinforce(training, BUDGETS, 800, adapts=False),
        "VAS": train_by_reinforce(training, BUDGETS, 800, adapts=True),
    }
    queries = {}
    for name, scorer in scorers.items():
        queries[name] = float(1 + search(scorer, test, SIDE**2)[0].argmax(dim=1).float().mean())
        print(
            name,
            *(f"ESR at {k}: {effective_success_rate(scorer, test, k):.2f}," for k in BUDGETS),
            f"{queries[name]:.2f} cells to the first find, on {len(test.targets)}",
        )
    SCORES.write_text(json.dumps(queries))


def time():
    """A learned order needs the network's features, and so one more pass over the frame."""
    image = EmptyPlate.of(SOURCES["empty-plates"].held_back(DATA)[0], VIEWER).frame()[0]
    view, _, cells = cells_in(image)
    close_look = LastBiteSearch(VIEWER.segmenter)
    resized = VIEWER.segmenter.resize(image)
    works = (
        lambda: close_look.bite_in(image, cells[4], view),
        lambda: contrast_of(cells, view),
        lambda: VIEWER.segmenter.maps(resized),
    )
    cell_ms, contrast_ms, pass_ms = (1000 * np.median(timeit.repeat(work, number=1, repeat=200)) for work in works)
    print(f"a cell {cell_ms:.2f} ms, contrast {contrast_ms:.2f} ms, a pass {pass_ms:.2f} ms")
    for name, queries in json.loads(SCORES.read_text()).items():
        order_ms = {"random": 0, "contrast": contrast_ms}.get(name, contrast_ms + pass_ms)
        print(f"{name}: {order_ms + queries * cell_ms:.1f} ms to the first find")


if __name__ == "__main__":
    (time if sys.argv[1:] == ["time"] else score)()
