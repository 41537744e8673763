"""From 20 unlabelled trays to a model, by simulated clicks: python -m benchmarks.clicks [OPTIONS OF TRAIN]

The simulated user knows UNIMIB's masks, clicks into the largest wrong part, and takes back what did not help.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import Request, urlopen

import cv2
import numpy as np

from platewatch.deploy.perception.masks import area, pieces, thick_parts
from platewatch.training.datasets.class_list import STARTER_CLASSES
from platewatch.training.datasets.folder import read_mask
from tests.support.labelling_page import labelling_page
from tests.support.real_photos import IS_FOOD
from tests.support.running import DATA, platewatch

UNIMIB = DATA / "eval" / "unimib"
TRAYS, MAX_TRIES, MIN_WRONG_SHARE = 20, 8, 0.002
ACTION_S = 3  # a guess, for a look and a click


class User:
    def __init__(self, url, out):
        self.url, self.out, self.actions, self.waited_s, self.page = url, out, 0, 0.0, {"next": 0}

    def send(self, action, counts=True, **change):
        request = Request(f"{self.url}photos/{self.number}/{action}", json.dumps(change).encode())
        request.add_header("Content-Type", "application/json")
        start_s = time.perf_counter()
        self.page = json.load(urlopen(request))
        self.actions += counts
        self.waited_s += counts * (time.perf_counter() - start_s)

    def wrong(self, truth):
        """A person sees the draft on the page. Here it is accepted, read and taken back."""
        self.send("finish", counts=False)
        shown = read_mask(self.out / "masks" / f"{self.stem}.png")
        self.send("undo", counts=False)
        return np.where(IS_FOOD[truth], shown != truth, IS_FOOD[shown])

    def label_next(self):
        self.number = self.page["next"]
        self.send("outline")
        self.stem = Path(self.page["name"]).stem
        truth = read_mask(UNIMIB / "masks" / f"{self.stem}.png")
        wrong, given_up = self.wrong(truth), np.zeros(truth.shape, bool)
        for _ in range(MAX_TRIES):
            part = max(pieces(thick_parts(wrong & ~given_up, 4), MIN_WRONG_SHARE * truth.size), key=area, default=None)
            if part is None:
                break
            depth = cv2.distanceTransform(part.view(np.uint8), cv2.DIST_L2, 3)
            y, x = np.unravel_index(depth.argmax(), depth.shape)
            name = STARTER_CLASSES[truth[y, x]].name if IS_FOOD[truth[y, x]] else "background"
            for choice in range(3):
                self.send("outline", points=[{"x": x / truth.shape[1], "y": y / truth.shape[0]}], choice=choice)
                self.send("paint", counts=False, name=name)
                if area(after := self.wrong(truth)) < area(wrong):
                    wrong, self.actions = after, self.actions + 1
                    break
                self.send("undo", counts=False)
            else:
                given_up |= part
        self.send("finish")


def main(folder):
    trays = sorted((UNIMIB / "images").iterdir())
    labelled = trays[:: len(trays) // 2 // TRAYS][:TRAYS]
    days = {tray.name[:8] for tray in labelled}
    for place, paths in (("photos", labelled), ("later/images", [t for t in trays if t.name[:8] not in days])):
        (folder / place).mkdir(parents=True)
        for path in paths:
            shutil.copy(path, folder / place)
    (folder / "later" / "masks").mkdir()
    for path in (folder / "later" / "images").iterdir():
        shutil.copy(UNIMIB / "masks" / f"{path.stem}.png", folder / "later" / "masks")
    with labelling_page(folder / "photos", folder / "set") as url:
        user = User(url, folder / "set")
        while user.page["next"] is not None:
            user.label_next()
    shutil.copy(folder / "set" / "classes.json", folder / "later")
    print(
        f"{user.actions} clicks, {user.actions * ACTION_S / 60:.1f} min; waited {user.waited_s / 60:.1f} min",
        flush=True,
    )
    start_s = time.perf_counter()
    platewatch("train", folder / "set", "--out", folder / "run", *sys.argv[1:], timeout=None)
    print(f"trained in {(time.perf_counter() - start_s) / 60:.1f} min")
    for model in ("starter", folder / "run" / "model.onnx"):
        scores = json.loads(
            platewatch("evaluate", model, folder / "later", "--json", "--out", folder / "report").stdout
        )
        print(Path(model).name, scores)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
