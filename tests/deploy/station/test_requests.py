import base64

import cv2
import numpy as np
import pytest
from pytest import approx

from tests.support.brokers import wait_until
from tests.support.colour_model import COLOURS_BGR, with_bites
from tests.support.running import refusal
from tests.support.solids import INTRINSICS, Solid, rendered

PLACES = [(-0.4, 0), (0.4, 0)]


def jpeg(image):
    return base64.b64encode(cv2.imencode(".jpg", image)[1]).decode()


@pytest.fixture
def ask(start_station, mosquitto, subscribe):
    def start(*flags, source="none"):
        heard, ids = subscribe(mosquitto.port), iter(range(100))
        start_station(source, mosquitto.url, "--trigger", "request", *flags)
        wait_until(heard.latest)
        return lambda command, **more: heard.ask("t", id=next(ids), command=command, **more)

    return start


def test_images_sent_with_requests(ask):
    ask = ask()
    assert ask("start_meal")["reading"]["state"] == "serving"
    replies = [ask("measure", image=jpeg(with_bites(PLACES[:count]))) for count in (2, 1, 0, 0)]
    assert [reply["reading"]["remaining"] for reply in replies] == [1, approx(0.5, abs=0.05), 0.001, 0]
    assert [len(reply["pieces"]) for reply in replies] == [2, 1, 0, 0]
    assert [reply["nothing_to_pick"] for reply in replies] == [False, False, True, False]
    assert ask("measure", image=jpeg(with_bites(PLACES) // 20))["pieces"] is None
    bad = {
        "no camera": None,
        "not a whole JPEG": jpeg(with_bites([]))[:2000],
        "each side": jpeg(np.zeros((8, 5000, 3), np.uint8)),
        "over 4000000 bytes": "A" * 4_000_000,
    }
    for cause, image in bad.items():
        assert cause in ask("measure", image=image)["error"]


def test_mask_hides_the_robots_own_fork(ask, tmp_path):
    frame, mask = with_bites(PLACES[:1]), np.zeros((240, 320), np.uint8)
    frame[390:, 300:340], mask[190:, 145:175] = COLOURS_BGR["porridge"], 255
    cv2.imwrite(str(tmp_path / "fork.png"), mask)
    ask = ask("--mask", tmp_path / "fork.png")
    ask("start_meal")
    assert len(ask("measure", image=jpeg(frame))["pieces"]) == 1
    assert "another aspect" in ask("measure", image=jpeg(frame[:360]))["error"]
    frame[:380] = with_bites([])[:380]
    assert [ask("measure", image=jpeg(frame))["reading"]["state"] for _ in range(2)] == ["eating", "empty"]


def test_no_camera_needs_requests():
    assert "--trigger request" in refusal("run", "--source", "none")


def test_depth_and_a_failed_bite_over_mqtt(ask):
    ask, (frame, depth) = ask(), rendered([Solid(-35, 0, 20, 20), Solid(35, 0, 15, 10)])
    look = {"image": jpeg(frame), "depth": base64.b64encode(cv2.imencode(".png", depth)[1]).decode()}
    ask("start_meal")
    reply = ask("measure", **look, intrinsics=INTRINSICS)
    assert reply["reading"]["volume_ml"] == approx(32.2, rel=0.1)
    assert [piece["height_mm"] for piece in reply["pieces"]] == approx([20, 10], abs=1.5)
    assert ask("bite_failed", piece_id=reply["pieces"][0]["id"])["ok"]
    assert ask("measure", **look, intrinsics=INTRINSICS)["pieces"] == reply["pieces"][1:]
    assert "intrinsics" in ask("measure", **look)["error"]
    assert "not a whole PNG" in ask("measure", image=look["image"], depth=look["image"])["error"]
