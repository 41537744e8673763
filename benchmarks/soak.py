"""Memory over a million frames with faults: python -m benchmarks.soak [FRAMES]

The real station runs with the starter model, default settings, a journal and Mosquitto. Only the camera is replaced,
by rendered meals at 30 fps that come as fast as the loop takes them.
"""

import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import psutil
from paho.mqtt import publish

from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.cameras.sources import Source
from platewatch.deploy.progress import with_progress
from platewatch.deploy.station import startup
from platewatch.deploy.station.device import run_device
from platewatch.deploy.station.settings import load_settings
from platewatch.training.drawing.meal import RenderedMeal
from tests.support.brokers import Mosquitto
from tests.support.running import stored

FPS = 30
SIZE = (640, 360)


def scenes(rng):
    """Images with their seconds, without end. None is a camera that has stopped."""
    meal = RenderedMeal(SIZE)
    plates = [meal.after(bites) for bites in range(meal.bites + 1)]
    while True:
        yield meal.table.image, rng.choice([5, 40])
        for canvas in plates[: rng.integers(3, len(plates) + 1)]:
            plate = canvas.image
            yield plate, rng.uniform(20, 90)
            yield from ((meal.with_hand(canvas, (-0.3, -0.1), reach).image, 0.3) for reach in (0.6, 0.8, 1))
            faults = [
                None,
                plate // 20,
                cv2.GaussianBlur(plate, (0, 0), 9),
                np.roll(plate, 250, axis=1),
                plate[:, 80:560],
            ]
            yield faults[rng.integers(len(faults))], rng.uniform(1, 5)


def main(count, folder):
    rng = np.random.default_rng(0)
    broker = Mosquitto(folder).start()
    memory_mb = []

    def frames(prepare):
        images = (image for image, seconds in scenes(rng) for _ in range(int(seconds * FPS)))
        for index, image in zip(with_progress(range(count), "Soaking"), images, strict=False):
            if index % (count // 100) == 0:
                memory_mb.append(psutil.Process().memory_info().rss / 1e6)
                if len(memory_mb) % 10 in (3, 5):
                    (broker.stop if len(memory_mb) % 10 == 3 else broker.start)()
                command = str(rng.choice(["{", f'{{"id": {index}, "command": "measure"}}']))
                with suppress(ConnectionError):
                    publish.single("platewatch/replay/command", command, hostname="127.0.0.1", port=broker.port)
            yield prepare(Frame(index, index / FPS, image, "stalled" if image is None else None))

    @contextmanager
    def rendered_source(_source, _fps, _realtime, prepare):
        yield Source("replay", "rendered meals", next(scenes(rng))[0], frames(prepare))

    try:
        with mock.patch.object(startup, "open_source", rendered_source):
            run_device(load_settings({"mqtt": broker.url, "state_dir": folder}))
    finally:
        broker.stop()
    warm_mb, last_mb = np.median(memory_mb[10:15]), np.median(memory_mb[-5:])
    print(f"{count} frames, {len(stored(folder))} meals, {len(stored(folder, 'outbox'))} events unsent")
    print(f"{warm_mb:.0f} MB when warm, {last_mb / warm_mb - 1:+.1%} at the end, {max(memory_mb):.0f} MB at most")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000, Path(temporary))
