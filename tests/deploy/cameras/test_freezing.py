import numpy as np
import pytest

from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.cameras.freezing import with_freezes_as_faults
from tests.support.colour_model import flat_frame

STILL = flat_frame(1, (64, 48))
BLACK = np.zeros_like(STILL)


def noisy(count):
    return list(STILL + np.random.default_rng(0).integers(0, 4, (count, *STILL.shape), np.uint8))


def faulty_s(images, is_live=True):
    """At 5 frames a second."""
    frames = (Frame(index, index / 5, image) for index, image in enumerate(images))
    return [
        frame.time_s for frame in with_freezes_as_faults(frames, (lambda: None) if is_live else None) if frame.fault
    ]


@pytest.mark.parametrize("is_live", [True, False])
def test_sensor_whose_noise_stops_is_frozen_until_it_is_back(is_live):
    times_s = faulty_s(noisy(50) + [STILL] * 100 + noisy(50), is_live)
    assert times_s[0] == pytest.approx(15.2)
    assert times_s[-1] == pytest.approx(29.8)


def test_codec_that_repeats_a_still_scene_between_keyframes_is_not():
    assert faulty_s([image for image in noisy(6) for _ in range(100)]) == []


def test_camera_that_never_changes_is_frozen_after_a_minute():
    assert faulty_s([STILL] * 400)[0] == pytest.approx(60.2)


def test_slide_show_and_darkness_are_no_fault():
    assert faulty_s([STILL] * 400, is_live=False) == []
    assert faulty_s(noisy(50) + [BLACK] * 400) == []
