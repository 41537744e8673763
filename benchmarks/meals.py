"""Recorded meals through `run` and `report`: python -m benchmarks.meals colour|grey|carrots|clips..."""

import csv
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.progress import with_progress
from tests.support.running import DATA, platewatch, replay

EVAL = DATA / "eval"
RIGHT_POINTS = 10
LAG_FRAMES = 6  # 3 s: a reading may show any value that was true so recently
FOOD_LEFT = 0.03  # `empty` with more than this left is false
FPS, HELD_S = 2, 6


@dataclass(frozen=True)
class Played:
    name: str
    truth: dict
    readings: list[dict]
    rows: list[dict]

    @property
    def is_ok(self):
        return bool(self.rows) and all(row["status"] == "ok" for row in self.rows)

    @property
    def is_near(self):
        said, true = [row["estimate_percent"] for row in self.rows], self.truth["eaten_percent"]
        return len(said) == len(true) and None not in said and np.abs(np.subtract(said, true)).max() <= RIGHT_POINTS

    @property
    def is_wrong(self):
        return self.is_ok and not self.is_near

    @property
    def reaches_empty(self):
        return any(reading["state"] == "empty" for reading in self.readings)

    @property
    def has_false_empty(self):
        left = 1.0
        for reading, true in zip(self.readings, self.truth["remaining"], strict=True):
            left = left if true is None else true
            if reading["state"] == "empty" and left > FOOD_LEFT:
                return True
        return False

    @property
    def followed(self):
        """The share of readings that were right."""
        right = []
        for index, said in enumerate(reading["remaining"] for reading in self.readings):
            if None not in (recent := self.truth["remaining"][max(0, index - LAG_FRAMES) : index + 1]):
                right.append(said is not None and np.abs(np.subtract(recent, said)).min() <= RIGHT_POINTS / 100)
        return np.mean(right)


def write_frames(frames, folder):
    folder.mkdir()
    for number, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{number}.bmp"), frame)
    return [folder, "--fps", FPS]


def grey_frames(video):
    capture = cv2.VideoCapture(str(video))
    while (frame := capture.read()[1]) is not None:
        yield cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)


def play(name, truth, is_grey):
    video = EVAL / "meals" / f"{name}.mp4"
    with tempfile.TemporaryDirectory() as state:
        source = write_frames(grey_frames(video), Path(state) / "frames") if is_grey else [video]
        readings = replay(*source, "--state-dir", state)
        report = platewatch("report", "--state-dir", state, "--format", "json", check=False).stdout
    return Played(name, truth, readings, json.loads(report or "[]"))


def tally(label, meals, holds):
    names = [meal.name for meal in meals if holds(meal)]
    others = [meal.name for meal in meals if meal.name not in names]
    fewer = ", ".join(names) if len(names) <= len(others) else "not " + ", ".join(others)
    print(f"{label}: {len(names)} of {len(meals)}" + f" ({fewer})" * (0 < len(names) < len(meals)), flush=True)


def score_meals(is_grey):
    truths = json.loads((EVAL / "meals" / "truth.json").read_text())
    names = [name for name, truth in truths.items() if truth["kind"] == "ordinary" or not is_grey]
    with ThreadPoolExecutor(2) as pool:
        played = pool.map(lambda name: play(name, truths[name], is_grey), names)
        meals = list(with_progress(played, "Playing", len(names)))
    by_kind = {kind: [m for m in meals if m.truth["kind"] == kind] for kind in ("ordinary", "trap", "two-diners")}
    for kind, some in by_kind.items():
        tally(f"{kind}, ok and right", some, lambda meal: meal.is_ok and meal.is_near)
        tally(f"{kind}, ok and wrong", some, lambda meal: meal.is_wrong)
    tally("a false empty", meals, lambda meal: meal.has_false_empty)
    ordinary = by_kind["ordinary"]
    finished = [m for m in ordinary if m.truth["eaten_percent"] == [100] and "napkin" not in m.truth["habits"]]
    tally("finished plates that reach empty", finished, lambda meal: meal.reaches_empty)
    print(f"readings within {RIGHT_POINTS} points: {np.mean([meal.followed for meal in ordinary]):.1%}")
    bounds = {m.name: (m.rows[0]["eaten_low_percent"], m.rows[0]["eaten_high_percent"]) for m in ordinary if m.rows}
    if bounded := [meal for meal in ordinary if None not in bounds.get(meal.name, [None])]:
        tally(
            "truth in bounds", bounded, lambda m: bounds[m.name][0] <= m.truth["eaten_percent"][0] <= bounds[m.name][1]
        )
        print(f"median width of the bounds: {np.median([np.ptp(bounds[meal.name]) for meal in bounded])} points")


def score_carrots():
    with (EVAL / "carrots" / "weights.csv").open() as file:
        grams = {row["image"]: float(row["grams"]) for row in csv.DictReader(file)}
    photos, held = [read_photo(EVAL / "carrots" / "images" / name) for name in grams], FPS * HELD_S
    with tempfile.TemporaryDirectory() as folder:
        source = write_frames((photo for photo in photos for _ in range(held)), Path(folder) / "frames")
        readings = replay(*source)[held - 1 :: held]
    errors = np.array([reading["remaining"] for reading in readings]) - np.divide(
        [*grams.values()], max(grams.values())
    )
    print(f"carrots: {100 * np.abs(errors).mean():.1f} points off; {' '.join(each['state'] for each in readings)}")


def score_clips():
    for clip in sorted((EVAL / "robot-clips").iterdir()):
        left = [reading["remaining"] for reading in replay(clip) if reading["remaining"] is not None]
        print(f"{clip.name}: " + (f"{left[-1]:.0%} left at the end" if left else "no meal starts"))


PARTS = {
    "colour": partial(score_meals, False),
    "grey": partial(score_meals, True),
    "carrots": score_carrots,
    "clips": score_clips,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
