"""Each command from its start to its exit, on a small and a large input: python -m benchmarks.commands"""

import os
import shutil
import tempfile
import time
from itertools import islice
from pathlib import Path

import cv2

from benchmarks.speed import meal_at_30_fps
from platewatch.deploy.media.photos import list_photos, read_photo
from platewatch.training.datasets.folder import read_mask
from tests.support.colour_model import write_video
from tests.support.geometry import Camera, write_board_views
from tests.support.running import DATA, platewatch

PHONE_SIZE = (4032, 3024)
COMMANDS = [
    "--help",
    "doctor --mqtt off",
    "run --source meal.avi --mqtt off",
    "segment small/0.jpg --out out",
    "segment phone/0.jpg --out out",
    "segment phone/0.jpg --pieces --out out",
    "segment {data}/plate-waste/images --out out",
    "segment {data}/plate-waste/images --pieces --out out",
    "compare small/0.jpg small/1.jpg",
    "compare phone/0.jpg phone/1.jpg",
    "calibrate camera views",
    "calibrate portions {data}/nutrition5k/images {data}/nutrition5k/ingredients.csv --out portions.onnx",
    "calibrate int8 {data}/plate-waste/images --out int8.onnx",
    "check {data}/hospital",
    "check {data}/school-lunch",
    "check phone-set",
    "evaluate starter {data}/hospital",
    "evaluate starter {data}/school-lunch",
    "evaluate starter phone-set",
    "train {data}/hospital --steps 2 --out short",
]


def write_inputs(folder):
    for name in ("small", "phone", "phone-set/masks"):
        (folder / name).mkdir(parents=True)
    for number, path in enumerate(list_photos(DATA / "train" / "school-lunch" / "images")[:20]):
        photo = read_photo(path)
        cv2.imwrite(str(folder / "small" / f"{number}.jpg"), photo)
        cv2.imwrite(str(folder / "phone" / f"{number}.jpg"), cv2.resize(photo, PHONE_SIZE))
        mask = cv2.resize(
            read_mask(path.parents[1] / "masks" / f"{path.stem}.png"), PHONE_SIZE, interpolation=cv2.INTER_NEAREST
        )
        cv2.imwrite(str(folder / "phone-set" / "masks" / f"{number}.png"), mask)
    shutil.copytree(folder / "phone", folder / "phone-set" / "images")
    write_board_views(folder / "views", Camera())
    write_video(folder / "meal.avi", list(islice(meal_at_30_fps(), 900)), fps=30)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["PLATEWATCH_CACHE"] = temporary
        write_inputs(Path(temporary))
        for command in COMMANDS:
            started_s = time.perf_counter()
            platewatch(*(word.format(data=DATA.resolve() / "train") for word in command.split()), cwd=temporary)
            print(f"{time.perf_counter() - started_s:5.1f} s  {command}", flush=True)
