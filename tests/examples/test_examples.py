import time

import numpy as np
import pytest

from examples import feeding_loop
from tests.support.brokers import wait_until
from tests.support.colour_model import COLOURS_BGR, with_bites
from tests.support.running import stored

PLACES = [(-0.5, 0), (0, 0.5), (0.5, 0), (0, -0.5)]


@pytest.fixture
def station(start_station, camera, mosquitto, subscribe, cleanup):
    heard, camera.frame = subscribe(mosquitto.port), with_bites(PLACES)
    start_station(camera.url, mosquitto.url, "--trigger", "request")
    wait_until(heard.latest)
    station = feeding_loop.Station("t", port=mosquitto.port)
    cleanup.callback(station.client.loop_stop)
    return station


def test_feeding_loop_takes_every_bite_and_stops(station, camera, tmp_path):
    left, failed = list(PLACES), []

    def take_bite(piece):
        if not failed:
            failed.append(piece["id"])
            return False
        assert piece["id"] != failed[0] or len(left) == 1
        x, y = piece["target_px"]
        assert tuple(camera.frame[y, x]) == COLOURS_BGR["porridge"]
        left.remove(min(left, key=lambda place: np.hypot(320 + 190 * place[0] - x, 240 + 190 * place[1] - y)))
        camera.frame = with_bites(left)
        time.sleep(1)  # the stream is a few frames behind, as an arm's way back is long
        return True

    assert (feeding_loop.feed(station, take_bite), left) == ("stop: the plate is empty", [])
    assert [(meal["remaining"], meal["end_reason"]) for meal in stored(tmp_path)] == [(0, "command")]
