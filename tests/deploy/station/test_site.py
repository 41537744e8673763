"""Several cameras on a device, several devices on a broker, and what a station fits in with."""

import json
import os
import re
import signal
import socket
import subprocess
import threading
import time
from contextlib import closing

import jinja2
import pytest
from pytest import approx

from platewatch.deploy.cameras.devices import device_named
from platewatch.deploy.cameras.sources import open_source
from platewatch.deploy.errors import UserError
from platewatch.deploy.outputs.embedded_broker import is_listening
from platewatch.deploy.station.settings import load_settings
from tests.deploy.dashboard.test_server import get
from tests.support.brokers import free_port, wait_until, with_access_list
from tests.support.colour_model import flat_frame
from tests.support.running import RUN_CAMERA, platewatch, refusal, replay, stored
from tests.support.stream import StreamCamera


def latest_by_station(heard):
    return {reading["station"]: reading for reading in heard.on("state")}


def test_one_camera_that_fails_leaves_the_others_running(mosquitto, subscribe, colour_model, cleanup, tmp_path):
    cameras = {name: cleanup.enter_context(closing(StreamCamera(flat_frame(1)))) for name in ("a", "b", "late")}
    cameras["late"].mode, heard = "unplugged", subscribe(mosquitto.port)
    lines = [f'mqtt = "{mosquitto.url}"', f'model = "{colour_model}"', f'state_dir = "{tmp_path}"']
    lines += [f'[stations.{name}]\nsource = "{camera.url}"' for name, camera in cameras.items()]
    (tmp_path / "site.toml").write_text("\n".join(lines))
    device = subprocess.Popen([*RUN_CAMERA, "--config", tmp_path / "site.toml"], stderr=subprocess.PIPE, text=True)
    cleanup.callback(device.kill)

    def wait_for(**states):
        wait_until(lambda: {name: r["state"] for name, r in latest_by_station(heard).items()} == states)

    wait_for(a="eating", b="eating")
    cameras["a"].mode, cameras["b"].frame, cameras["late"].mode = "unplugged", flat_frame(0), "on"
    wait_for(a="camera_fault", b="empty", late="eating")
    device.terminate()
    assert "late: The source" in device.communicate(timeout=20)[1] and device.returncode == 0
    assert {meal["station"]: meal["remaining"] for meal in stored(tmp_path)} == {"a": 1, "b": 0, "late": 1}


def test_a_camera_that_hangs_does_not_hold_up_the_opening_of_another(camera, cleanup):
    silent = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    device = device_named(f"http://127.0.0.1:{silent.getsockname()[1]}/")
    hanging = threading.Thread(target=lambda: list(device.pictures()))
    hanging.start()
    with silent.accept()[0], open_source(camera.url, 10, None):
        assert hanging.is_alive()
    hanging.join()


def test_recordings_side_by_side(flat_meal, colour_model):
    cameras = ["--camera", f"a={flat_meal}", "--camera", f"b={flat_meal}", "--camera", "c=missing.mp4"]
    result = platewatch("run", *cameras, "--model", colour_model, "--mqtt", "off", "--jsonl", "-", check=False)
    readings = [json.loads(line) for line in result.stdout.splitlines()]
    first, second = ([r["remaining"] for r in readings if r["station"] == name] for name in "ab")
    assert first == second and first[-1] == 0
    assert "These stations failed: c." in result.stderr


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ('[stations.a]\nmodel = "x"', "cannot have its own 'model'"),
        ("source = 0\n[stations.a]", "for each"),
        ("[stations.a]\nfps = 0", "station 'a'. fps"),
    ],
)
def test_bad_stations(tmp_path, toml, cause):
    (tmp_path / "site.toml").write_text(toml)
    with pytest.raises(UserError, match=cause):
        load_settings({}, tmp_path / "site.toml").of_each_station()


def test_a_cameras_password_stays_out_of_errors():
    assert "hunter2" not in refusal("run", "--camera", "rtsp://me:hunter2@127.0.0.1:9/video?channel=1")


def test_the_documented_access_list_keeps_each_device_to_its_own_station(
    new_mosquitto, subscribe, start_station, camera, tmp_path
):
    broker = new_mosquitto(*with_access_list(tmp_path, "t", "other", "kitchen")).start()
    kitchen, other = (
        subscribe(broker.port, lambda c, u=user: c.username_pw_set(u, "secret")) for user in ("kitchen", "other")
    )
    camera.frame, environment = flat_frame(1), os.environ | {"PLATEWATCH_MQTT_PASSWORD": "secret"}
    for station, user in (("t", "t"), ("other", "other"), ("third", "other")):
        start_station(camera.url, broker.url, "--station", station, "--mqtt-username", user, env=environment)
    wait_until(lambda: len(kitchen.on("event")) == 2 and len(stored(tmp_path)) == 3)
    meal_id = wait_until(lambda: latest_by_station(kitchen)["t"]["meal_id"])
    forged = json.dumps({"id": 1, "command": "end_meal", "meal_id": meal_id})
    other.client.publish("platewatch/t/command", forged, qos=1).wait_for_publish(5)
    assert kitchen.ask("t", id=2, command="measure")["reading"]["meal_id"] == meal_id
    assert set(latest_by_station(kitchen)) == {"t", "other"}
    assert {message.topic for message in other.heard} == {"platewatch/other/availability", "platewatch/other/state"}
    assert "third" in {event["station"] for event in stored(tmp_path, "outbox")}


def test_home_assistant_discovery(start_station, camera, mosquitto, subscribe):
    heard = subscribe(mosquitto.port, topic="#")
    start_station(camera.url, mosquitto.url, "--home-assistant", "--station", "Table {{ 1 }}")
    (config,) = wait_until(lambda: heard.on("config"))
    assert re.fullmatch(
        r"homeassistant/device/[\w-]+/config", next(m.topic for m in heard.heard if "config" in m.topic)
    )
    assert config["device"]["identifiers"] and config["origin"]["name"]
    assert wait_until(lambda: {config["state_topic"], config["availability_topic"]} <= {m.topic for m in heard.heard})

    def shown(reading):
        return [jinja2.Template(c["value_template"]).render(value_json=reading) for c in config["components"].values()]

    assert shown(heard.latest()) == ["None", "None", "None", "waiting", "nothing"]
    eating = {"remaining": 0.625, "remaining_low": 0.5, "remaining_high": 0.7, "state": "eating", "flags": ["resumed"]}
    assert shown(eating) == ["62.5", "50.0", "70.0", "eating", "resumed"]
    heard.client.publish("homeassistant/status", "online")
    assert wait_until(lambda: len(heard.on("config")) == 2)


@pytest.mark.parametrize("name", ["clip.mp4", "frames"])
def test_a_recorded_clip_replays_to_the_same_readings(flat_meal, colour_model, tmp_path, name):
    first = replay(flat_meal, "--model", colour_model, "--record", tmp_path / name)
    again = replay(tmp_path / name, "--model", colour_model)
    assert [r["remaining"] for r in again[29::30]] == approx([r["remaining"] for r in first[29::30]], abs=0.02)
    assert "would be overwritten" in refusal("run", "--source", flat_meal, "--record", tmp_path / name)


def faults_on(port):
    wait_until(lambda: is_listening(port))
    return json.loads(get(f"http://127.0.0.1:{port}/health")[1])["faults"]


def test_denied_station_keeps_its_events_and_is_unhealthy(new_mosquitto, start_station, camera, tmp_path):
    pytest.importorskip("starlette")
    broker, port = new_mosquitto(*with_access_list(tmp_path, "table-1")).start(), free_port()
    camera.frame, url = flat_frame(1), f"mqtt://table-1:secret@127.0.0.1:{broker.port}"
    start_station(camera.url, url, "--station", "Table-1", "--dashboard", port)
    wait_until(lambda: faults_on(port) == {"Table-1": ["broker_denied"]} and stored(tmp_path))
    time.sleep(0.5)
    assert len(stored(tmp_path, "outbox")) == 1
    shown = json.loads(get(f"http://127.0.0.1:{port}/tables")[1])["table"]
    assert any("denies the topic" in note for note in shown["notes"])
    (tmp_path / "acl").write_text("user table-1\ntopic platewatch/Table-1/#\n")
    broker.send_signal(signal.SIGHUP)
    wait_until(lambda: faults_on(port) == {"Table-1": []} and not stored(tmp_path, "outbox"))
    assert (tmp_path / "log").read_text().count("denies the topic") == 1


def test_device_takes_over_from_a_killed_one_with_its_name(mosquitto, subscribe, start_station, camera, tmp_path):
    pytest.importorskip("starlette")
    camera.frame, heard, port = flat_frame(1), subscribe(mosquitto.port), free_port()
    first = start_station(camera.url, mosquitto.url)
    meal_id = wait_until(lambda: heard.latest().get("meal_id"))
    start_station(camera.url, mosquitto.url, "--state-dir", tmp_path / "clone", "--metrics", port)
    wait_until(lambda: faults_on(port) == {"t": ["name_clash"]} and len(heard.on("event")) == 2)
    assert {reading["meal_id"] for reading in heard.on("state")} <= {None, meal_id}
    first.kill()
    wait_until(lambda: heard.latest()["meal_id"] != meal_id)
    assert heard.on("availability")[-1] == "online"
    assert (tmp_path / "log").read_text().count("Another device uses") == 2
