"""How often `compare` says `different_meal`: python -m benchmarks.different_meals"""

import csv

import numpy as np

import platewatch
from tests.support.running import DATA

EVAL = DATA / "eval"


def photos(name):
    return sorted((EVAL / name).rglob("images/*.webp")) or sorted((EVAL / name).rglob("*.webp"))


def pairs():
    padova, table, carrots = photos("padova"), photos("dining-table"), photos("carrots")
    trays = [(before, after) for before in padova if "before" in before.stem for after in padova if after != before]
    with (EVAL / "nutrition5k" / "pairs.csv").open() as file:
        weighed = [
            [EVAL / "nutrition5k" / "images" / f"{row[c]}.webp" for c in ("before", "after")]
            for row in csv.DictReader(file)
        ]
    unimib = list(np.random.default_rng(1).permutation(photos("unimib")))
    unimib.sort(key=lambda photo: photo.stem[:8])
    return {
        "one meal, Padova": [pair for pair in trays if pair[0].stem[:5] == pair[1].stem[:5]],
        "one meal, Nutrition5k": weighed,
        "one meal, the dining table and the carrots": [
            (each[0], after) for each in (table, carrots) for after in each[1:]
        ],
        "two meals, Padova": [pair for pair in trays if pair[0].stem[:5] != pair[1].stem[:5]],
        "two meals, UNIMIB on one day": [(a, b) for a, b in zip(unimib[::2], unimib[1::2]) if a.stem[:8] == b.stem[:8]],  # noqa: B905
    }


if __name__ == "__main__":
    for name, own in pairs().items():
        flagged = sum("different_meal" in platewatch.compare(*pair).flags for pair in own)
        print(f"{name}: {flagged} of {len(own)} flagged", flush=True)
