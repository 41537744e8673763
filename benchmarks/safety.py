"""False `empty` and false `obscured` on recordings built from real trays: python -m benchmarks.safety [DATA [EVERY]]"""

import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from rich.console import Console
from rich.table import Table

from platewatch.deploy.meal.comparison import compare_views
from platewatch.deploy.meal.record import State
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.progress import with_progress
from tests.support.player import Player
from tests.support.real_photos import Covers, moved, noisy, photos, relit, starter_viewer

MUST_OBSCURE = {
    "lights off": lambda c: relit(c, lambda image: image * 0.05),
    "glare": lambda c: relit(c, lambda image: image * 2 + 200),
    "heavy blur": lambda c: relit(c, lambda image: cv2.GaussianBlur(image, (0, 0), len(image) / 60)),
    "night mode": lambda c: relit(c, lambda image: image.mean(axis=2, keepdims=True).repeat(3, axis=2)),
    "bump": lambda c: moved(c, shift=(0.5, 0.2)),
}
MUST_STAY_CLEAR = {
    "still, with noise": lambda c: c,
    "a third of the light": lambda c: relit(c, lambda image: image / 3),
    "slid": lambda c: moved(c, shift=(0.06, -0.04)),
    "turned": lambda c: moved(c, turn_deg=35),
    "30% farther": lambda c: moved(c, 1 / 1.3),
    "30% nearer": lambda c: moved(c, 1 / 0.7),
}


def trial(viewer, tray, changed, rng):
    """What is said while a tray is disturbed for 4 s and then for 3 s more as it was. None if no meal starts."""
    player = Player(viewer)
    for _ in range(3):
        player.show(noisy(tray, rng), 1)
    if player.state is not State.EATING:
        return None
    during = [said for _ in range(4) for said in player.show(noisy(changed, rng), 1)]
    meals = [said.meal for said in during + player.show(tray, 3)]
    return during, max(abs(1 - meal.remaining) if meal else 1 for meal in meals)


def main(data, every=4):
    """Of the UNIMIB trays, one in `every` is played."""
    viewer = starter_viewer()
    covers = Covers(data)
    trays = [c for name, c in photos(data, "padova").items() if "before" in name]
    trays += list(photos(data, "unimib").values())[::every]
    results, compare_errors = defaultdict(list), defaultdict(list)
    for number, photo in enumerate(with_progress(trays, "Playing")):
        for turn, name in enumerate([*Covers.KINDS, *MUST_OBSCURE, *MUST_STAY_CLEAR]):
            rng = np.random.default_rng([number, turn])  # so that one trial can be played again by itself
            change = (MUST_OBSCURE | MUST_STAY_CLEAR).get(name, partial(covers.over, kind=name, rng=rng))
            tray = (
                moved(photo, 0.7)
                if name == "30% nearer"
                else moved(photo, 0.85)
                if name in ("slid", "turned")
                else photo
            )
            if result := trial(viewer, tray, change(tray), rng):
                results[name].append(result)
            if name in MUST_STAY_CLEAR:
                views = (viewer.view(canvas.image) for canvas in (tray, change(tray)))
                compare_errors[name].append(1 - (compare_views(*views, MealSettings()).remaining or 0))
    table = Table(
        "Disturbance", "Trays", "Obscured", "Empty", "Within 3 points", "Within 5", "Worst", "compare, within 5"
    )
    for name, trials in results.items():
        states = [said.state for during, _ in trials for said in during]
        errors = np.array([error for _, error in trials])
        shares = [states.count(state) / len(states) for state in (State.OBSCURED, State.EMPTY)]
        cells = [f"{share:.1%}" for share in [*shares, np.mean(errors <= 0.03), np.mean(errors <= 0.05)]]
        compared = f"{np.mean(np.array(compare_errors[name]) <= 0.05):.1%}" if name in compare_errors else ""
        table.add_row(name, f"{len(trials)} of {len(trays)}", *cells, f"{100 * errors.max():.1f}", compared)
    Console(width=130).print(table)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data"), *map(int, sys.argv[2:3]))
