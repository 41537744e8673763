import base64
import json
import os
import urllib.error
import urllib.request

import pytest

from platewatch.deploy.dashboard.aiming import aiming_advice
from platewatch.training.drawing.sprite import Canvas
from tests.support.brokers import wait_until
from tests.support.colour_model import flat_frame
from tests.support.running import refusal
from tests.support.scenes import exact_view, reframed, scene, served

START = json.dumps({"id": 1, "command": "start_meal"}).encode()


def get(url, body=None, **headers):
    request = urllib.request.Request(url, body, {name.replace("_", "-"): value for name, value in headers.items()})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=10) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read()


def test_metrics_and_health_follow_the_camera_and_show_no_picture(serve, camera):
    parser = pytest.importorskip("prometheus_client.parser")
    camera.frame = flat_frame(1)
    url, _ = serve(option="--metrics")

    def metrics():
        families = parser.text_string_to_metric_families(get(url + "metrics")[1].decode())
        return {(s.name, s.labels.get("state")): s.value for family in families for s in family.samples}

    wait_until(lambda: metrics().get(("platewatch_remaining_ratio", None)) == 1)
    assert metrics()["platewatch_state", "eating"] == 1
    assert [get(url + path)[0] for path in ("health", "view.jpg?table=t", "")] == [200, 404, 404]
    camera.mode = "unplugged"
    wait_until(lambda: get(url + "health")[0] == 503)
    assert json.loads(get(url + "health")[1])["faults"] == {"t": ["camera_fault"]}


def test_only_its_own_page_is_served(serve):
    url, _ = serve()
    command, as_json = url + "command?table=t", {"Content_Type": "application/json"}
    wait_until(lambda: get(url + "health")[0] == 200)
    assert get(url + "tables", Host="rebound.example")[0] == 403
    assert get(url + "view.jpg?table=t", Sec_Fetch_Site="same-site")[0] == 403
    assert get(command, START, Origin="http://other.example", **as_json)[0] == 403
    assert get(command, START, Content_Type="text/plain")[0] == 415
    assert json.loads(get(command, START, **as_json)[1])["ok"]


def test_password(serve, tmp_path):
    url, _ = serve(env=os.environ | {"PLATEWATCH_DASHBOARD_PASSWORD": "s\u00e9cret"})

    def status(password):
        return get(url + "tables", Authorization="Basic " + base64.b64encode(f"any:{password}".encode()).decode())[0]

    assert (get(url)[0], status("s\u00e9cret")) == (401, 200)
    assert [status("the old one") for _ in range(20)] + [status("s\u00e9cret")] == [401] * 20 + [200]
    assert [status(f"guess {number}") for number in range(10)][8:] == [401, 429]
    assert "cret" not in (tmp_path / "log").read_text()


def test_beyond_loopback_it_needs_a_password(serve, colour_model):
    assert "needs a password" in refusal("run", "--dashboard", "0.0.0.0:8080", "--mqtt", "off", "--model", colour_model)


@pytest.mark.parametrize(
    ("canvas", "advice"),
    [
        (served(), []),
        (Canvas(served().image // 20, served().labels), ["Too dark"]),
        (reframed(served(), shift=(220, 0)), ["A plate is cut off"]),
        (reframed(served(), 0.4), ["Too far away"]),
        (scene(), ["No plate is in view"]),
    ],
)
def test_aiming(canvas, advice):
    assert [text.partition(".")[0] for text in aiming_advice(exact_view(canvas))] == advice
