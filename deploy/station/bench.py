"""Timing the path from a frame in memory to its reading as JSON."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from platewatch.deploy.arrays import Bgr, Size
from platewatch.deploy.assets.demo import demo_frames
from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.cameras.skipping import Pace
from platewatch.deploy.clock import Clock
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.outputs.stamping import Stamper
from platewatch.deploy.perception.viewer import Viewer
from platewatch.deploy.progress import with_progress
from platewatch.deploy.station.pipeline import Pipeline

FRAME_SIZE = (1280, 720)
DEMO_FPS = 10
MEAL_FRAMES = slice(25, 175)  # from the plate standing served to the middle of the meal
WARM_UP_FRAMES = 20  # by then the meal has started
NOISE_LEVELS = 5


@dataclass(frozen=True)
class Timing:
    median_ms: float
    p99_ms: float
    input_size: Size
    backend: str
    precision: str


def meal_in_progress(frame_size: Size = FRAME_SIZE) -> Iterator[Bgr]:
    """The demo's meal, each frame with sensor noise of its own."""
    noise = np.random.default_rng(0).integers(
        0, NOISE_LEVELS, (frame_size[1] + MEAL_FRAMES.stop, frame_size[0], 3), np.uint8
    )
    for index, frame in enumerate(demo_frames()):
        if MEAL_FRAMES.start <= index < MEAL_FRAMES.stop:
            yield cv2.add(cv2.resize(frame, frame_size), noise[index : index + frame_size[1]])


def time_readings(segmenter: Segmenter, count: int, frame_size: Size = FRAME_SIZE) -> Timing:
    timed_ms = (spent_ms for _ in range(count) for spent_ms in _time_one_meal(segmenter, frame_size))
    times_ms = [spent_ms for _, spent_ms in zip(with_progress(range(count), "Timing"), timed_ms, strict=False)]
    median_ms, p99_ms = (round(float(value), 2) for value in np.percentile(times_ms, [50, 99]))
    return Timing(
        median_ms,
        p99_ms,
        segmenter.model.info.resize.input_size(frame_size),
        segmenter.backend.value,
        segmenter.precision.value,
    )


def _time_one_meal(segmenter: Segmenter, frame_size: Size) -> Iterator[float]:
    stamper = Stamper("bench", "demo", Clock(is_live=False))
    pipeline = Pipeline(Viewer(segmenter), MealSettings(), stamper, Pace.EVERY_FRAME)
    for index, image in enumerate(meal_in_progress(frame_size)):
        frame = Frame(index, index / DEMO_FPS, image)
        start_s = time.perf_counter()
        pipeline.step(frame).reading.model_dump_json()
        if index >= WARM_UP_FRAMES:
            yield 1000 * (time.perf_counter() - start_s)
