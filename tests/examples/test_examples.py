import math
import time

import numpy as np
import pytest
from pytest import approx

from examples import feeding_loop, ros2_bridge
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
    left = list(PLACES)

    def take_bite(piece):
        x, y = piece["target_px"]
        assert tuple(camera.frame[y, x]) == COLOURS_BGR["porridge"]
        left.remove(min(left, key=lambda place: np.hypot(320 + 190 * place[0] - x, 240 + 190 * place[1] - y)))
        camera.frame = with_bites(left)
        time.sleep(1)  # the stream is a few frames behind, as an arm's way back is long

    assert (feeding_loop.feed(station, take_bite), left) == ("stop: the plate is empty", [])
    assert [(meal["remaining"], meal["end_reason"]) for meal in stored(tmp_path)] == [(0, "command")]


def test_ros_messages_from_a_real_reply(station):
    reply = station.ask("measure")
    piece = reply["pieces"][0] | {"angle_deg": 90, "box_px": [10, 20, 30, 40]}
    reply["reading"]["captured_at"] = "2027-01-02T12:03:11.240Z"
    array = ros2_bridge.detections(reply | {"pieces": [piece]}, "wrist")
    assert array["header"] == {"stamp": {"sec": 1798891391, "nanosec": 240_000_000}, "frame_id": "wrist"}
    (detection,) = array["detections"]
    assert detection["bbox"] == {"center": {"position": {"x": 25, "y": 40}}, "size_x": 30, "size_y": 40}
    (result,) = detection["results"]
    assert list(result["pose"]["pose"]["position"].values()) == piece["target_px"]
    assert result["pose"]["pose"]["orientation"] == approx({"z": 0.5**0.5, "w": 0.5**0.5})
    assert (detection["id"], result["hypothesis"]["class_id"]) == (str(piece["id"]), "porridge")
    assert ros2_bridge.detections(reply | {"pieces": None}, "wrist") is None
    assert math.isnan(ros2_bridge.remaining({"state": "obscured", "remaining": 0.4}))
