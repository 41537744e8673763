"""Groups and names through `platewatch segment`: python -m benchmarks.naming [OPTIONS OF SEGMENT]"""

import csv
import json
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from platewatch.deploy.assets import RECOGNISER
from platewatch.deploy.media.photos import read_photo
from platewatch.deploy.perception.items import NameRequest
from platewatch.deploy.perception.recogniser import Recogniser
from platewatch.training.datasets.class_list import STARTER_CLASSES
from platewatch.training.datasets.folder import read_mask
from platewatch.training.scoring.scores import Confusion
from tests.support.real_photos import photos, starter_viewer
from tests.support.running import DATA, platewatch

UNIMIB = DATA / "eval" / "unimib"


def points_by_day():
    by_day = defaultdict(list)
    with (UNIMIB / "items.csv").open() as file:
        for point in csv.DictReader(file):
            by_day[point["image"][:8]].append(point)
    return by_day


def name_at(point, out):
    numbers = np.asarray(Image.open(out / f"{point['image']}.items.png"))
    row, column = (np.array([point["y_percent"], point["x_percent"]], float) / 100 * numbers.shape).astype(int)
    return json.loads((out / "items.json").read_bytes())[numbers[row, column]]


def score_groups(name, out, options):
    platewatch("segment", DATA / "eval" / name / "images", "--out", out, *options)
    confusion = Confusion.empty(STARTER_CLASSES)
    for stem, canvas in photos(DATA, name).items():
        confusion += Confusion.of(STARTER_CLASSES, canvas.labels, read_mask(out / f"{stem}.png"))
    groups = ", ".join(f"{group} {score:.2f}" for group, score in confusion.iou_by_class().items())
    print(f"{name}: food IoU {confusion.food_iou():.3f}, mean IoU {confusion.mean_iou():.3f} ({groups})", flush=True)


def score_menus(out, options):
    """Each day's menu is the items of that day's trays, by name alone."""
    right = []
    for day, points in points_by_day().items():
        menu = out / f"{day}.csv"
        menu.write_text("\n".join(["item", *sorted({point["item"] for point in points})]))
        trays = sorted({UNIMIB / "images" / f"{point['image']}.webp" for point in points})
        platewatch("segment", *trays, "--menu", menu, "--out", out / day, *options)
        right += [name_at(point, out / day) == point["item"] for point in points]
    print(f"right name from the day's menu: {sum(right)} of {len(right)} ({np.mean(right):.1%})")


def list_names_without_a_menu(out):
    """No rule can score them, so they are listed to be read."""
    said = defaultdict(Counter)
    for point in (point for points in points_by_day().values() for point in points):
        said[point["item"]][name_at(point, out)] += 1
    for item, names in sorted(said.items()):
        print(f"  {item}: " + ", ".join(f"{name} {count}" for name, count in names.most_common()))


def time_naming():
    viewer, recogniser, times_s = starter_viewer(), Recogniser(RECOGNISER), []
    recogniser.prepare()
    for photo in map(read_photo, sorted((UNIMIB / "images").iterdir())[::5]):
        view, start_s = viewer.view(photo), time.perf_counter()
        recogniser.name(photo, view, NameRequest(view.food))
        times_s.append(time.perf_counter() - start_s)
    print(f"naming a tray: median {np.median(times_s):.2f} s, longest {max(times_s):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name in ("padova", "unimib"):
            score_groups(name, Path(folder) / name, sys.argv[1:])
        list_names_without_a_menu(Path(folder) / "unimib")
        score_menus(Path(folder), sys.argv[1:])
    time_naming()
