import cv2
import numpy as np
from pytest import approx

from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.cameras.preparing import Preparer
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.meal.rules import MealRules
from platewatch.deploy.perception.viewer import Viewer
from platewatch.deploy.station.reader import MealReader
from tests.support.colour_model import flat_frame
from tests.support.running import replay

SIZE = (1280, 720)


def looked_at(images, fps=30):
    prepare = Preparer(np.copy, skips_unchanged=True)
    inputs = [prepare(Frame(index, index / fps, image)).resized for index, image in enumerate(images)]
    return [index for index in range(1, len(inputs)) if inputs[index] is not inputs[index - 1]]


def test_sensor_noise_is_no_change_but_is_still_looked_at_now_and_then():
    noise, still = np.random.default_rng(0).normal(0, 4, (900, 1280, 3)), flat_frame(1, SIZE)
    late = [
        index
        for index in looked_at([(still + noise[i : i + 720]).clip(0, 255).astype(np.uint8) for i in range(150)])
        if index > 75
    ]
    assert 3 <= len(late) <= 5


def test_one_bite_is_a_change_at_once():
    still = flat_frame(0, SIZE)
    bite = cv2.circle(still.copy(), (700, 400), 13, (190, 200, 205), cv2.FILLED)
    assert 100 in looked_at([still] * 100 + [bite])


def test_motion_is_looked_at_from_its_first_frame_and_then_ten_times_a_second_or_on_request(colour_model):
    segmenter = Segmenter(colour_model)
    prepare, reader = Preparer(segmenter.resize, True), MealReader(Viewer(segmenter), MealRules(), skips_frames=True)
    images = [flat_frame(1)] * 2 + [np.roll(flat_frame(1), 9 * step, axis=1) for step in range(1, 9)]
    views = []
    for index, image in enumerate(images):
        reader.assess(frame := prepare(Frame(index, index / 30, image)))
        views.append(reader.view)
    assert [index for index in range(1, 10) if views[index] is not views[index - 1]] == [2, 5, 8]
    reader.measure(frame)
    assert reader.view is not views[-1]


def test_skipping_gives_the_same_readings(flat_meal, colour_model):
    skipping, every = (replay(flat_meal, "--model", colour_model, *flags)[29::30] for flags in ([], ["--every-frame"]))
    assert [r["remaining"] for r in skipping] == approx([r["remaining"] for r in every], abs=0.01)
    assert [(r["state"], r["age_ms"]) for r in skipping] == [(r["state"], r["age_ms"]) for r in every]
