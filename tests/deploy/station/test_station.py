"""The whole station as a process, on a real stream and a real broker, with the stand-in model."""

import json
import signal
import time

import pytest
from pytest import approx

from platewatch.deploy.outputs.messages import BY_TOPIC
from tests.support.brokers import wait_until
from tests.support.colour_model import flat_frame, write_meal
from tests.support.killing import kill_repeatedly
from tests.support.running import refusal, stored


@pytest.fixture
def live(camera, mosquitto, subscribe, start_station):
    heard = subscribe(mosquitto.port)
    process = start_station(camera.url, mosquitto.url)
    wait_until(lambda: heard.latest().get("state") == "waiting")
    return heard, process


def serve(camera, heard, *lefts):
    for left in lefts:
        camera.frame = flat_frame(left)
        wait_until(lambda left=left: heard.latest().get("remaining") == approx(left, abs=0.03))
    return heard.latest()["meal_id"]


def test_subscriber_sees_a_replayed_meal_go_down(flat_meal, mosquitto, subscribe, start_station, tmp_path):
    heard = subscribe(mosquitto.port)
    assert start_station(flat_meal, mosquitto.url).wait() == 0
    wait_until(lambda: heard.on("availability") == ["online", "offline"])
    first, *values = dict.fromkeys(reading["remaining"] for reading in heard.on("state"))
    stages = [round(value, 1) for value in values]
    assert first is None
    assert list(dict.fromkeys(stages)) == [1, 0.8, 0.6, 0.4, 0.2, 0]
    assert values == approx(stages, abs=0.03)
    assert values == sorted(values, reverse=True)
    for message in (*heard.on("event"), *(reading for reading in heard.on("state") if reading["meal_id"])):
        assert message["schema"] == 2
        assert message["remaining_low"] <= message["remaining"] <= message["remaining_high"]
    assert [event["type"] for event in heard.on("event")] == ["meal_started", "plate_empty", "meal_ended"]
    for leaf, qos in (("state", 0), ("event", 1)):
        assert {BY_TOPIC[leaf].model_validate(message).source for message in heard.on(leaf)} == {"replay"}
        assert {message.qos for message in heard.heard if message.topic == f"platewatch/t/{leaf}"} == {qos}
    assert [(meal["remaining"], meal["flags"]) for meal in stored(tmp_path)] == [(0, [])]
    assert stored(tmp_path, "outbox") == []
    late = subscribe(mosquitto.port)
    assert [(m.topic, m.payload) for m in wait_until(lambda: late.heard)] == [("platewatch/t/availability", b"offline")]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_stops_cleanly_and_keeps_the_meal(live, camera, number, tmp_path):
    heard, process = live
    serve(camera, heard, 1, 0.8)
    process.send_signal(number)
    assert process.wait(10) == 0
    wait_until(lambda: heard.on("availability")[-1] == "offline")
    [meal] = stored(tmp_path)
    assert (meal["remaining"], meal["end_reason"]) == (approx(0.8, abs=0.03), "interrupted")
    assert heard.on("event")[-1]["type"] == "meal_ended"
    assert "Traceback" not in (tmp_path / "log").read_text()


@pytest.mark.parametrize("mode", ["unplugged", "hung"])
def test_camera_fault_is_reported_within_3_s_and_the_meal_goes_on(live, camera, mode):
    heard, _ = live
    meal_id = serve(camera, heard, 1)
    camera.mode = mode
    wait_until(lambda: heard.latest()["state"] == "camera_fault", timeout_s=3)
    time.sleep(2)
    assert (heard.latest()["remaining"], heard.latest()["age_ms"] > 3000) == (1, True)
    assert max(b.timestamp - a.timestamp for a, b in zip(heard.heard, heard.heard[1:], strict=False)) <= 1
    camera.mode = "on"
    assert serve(camera, heard, 0.8) == meal_id


def test_commands(live, camera):
    heard, _ = live
    assert heard.ask("t", id="1", command="start_meal", subject="'; DROP TABLE meals; --")["ok"]
    meal_id = serve(camera, heard, 1)
    assert "in progress" in heard.ask("t", id="2", command="start_meal")["error"]
    frame_before = heard.latest()["frame"]
    reply = heard.ask("t", id=3, command="measure")
    assert (reply["reading"]["remaining"], reply["image_size"]) == (1, [320, 240])
    assert reply["reading"]["frame"] > frame_before
    assert heard.ask("t", id=3, command="measure") == reply
    assert not heard.ask("t", id="4", command="end_meal", meal_id="another")["ok"]
    assert heard.ask("t", id="5", command="end_meal", meal_id=meal_id)["reading"]["state"] == "waiting"
    assert heard.ask("t", id="1", command="start_meal")["ok"]  # a repeat: the first reply again, and nothing done
    time.sleep(2.5)
    assert [(e["type"], e["subject"]) for e in heard.on("event")] == [
        (kind, "'; DROP TABLE meals; --") for kind in ("meal_started", "meal_ended")
    ]


def test_bad_and_flooding_commands_harm_nothing(live, camera):
    heard, _ = live
    meal_id = serve(camera, heard, 1)
    for payload in [b"\xff\xfe", b"[]", b"[" * 4000, b"x" * 1_000_000, b'{"id": "a", "command": "explode"}']:
        heard.client.publish("platewatch/t/command", payload, qos=1)
    assert [reply["ok"] for reply in wait_until(lambda: len(heard.on("reply")) == 5 and heard.on("reply"))] == [
        False
    ] * 5
    assert heard.on("reply")[-1]["id"] == "a"
    for number in range(2000):
        heard.client.publish("platewatch/t/command", json.dumps({"id": number, "command": "measure"}))
    assert serve(camera, heard, 0.8) == meal_id
    assert any("too many" in (reply["error"] or "") for reply in heard.on("reply"))
    assert len(heard.on("reply")) < 300


def test_retained_command_is_ignored(camera, mosquitto, subscribe, start_station):
    heard = subscribe(mosquitto.port)
    old = json.dumps({"id": "old", "command": "start_meal", "subject": "yesterday"})
    heard.client.publish("platewatch/t/command", old, qos=1, retain=True).wait_for_publish()
    start_station(camera.url, mosquitto.url)
    serve(camera, heard, 1)
    assert (heard.on("reply"), wait_until(lambda: heard.on("event"))[0]["subject"]) == ([], None)


def test_broker_outage_loses_no_event_and_replays_no_reading(camera, new_mosquitto, subscribe, start_station, tmp_path):
    broker = new_mosquitto("allow_anonymous true", "persistence true", f"persistence_location {tmp_path}/").start()
    heard = subscribe(broker.port, client_id="chart")
    start_station(camera.url, broker.url)
    serve(camera, heard, 1)
    wait_until(lambda: not stored(tmp_path, "outbox"))
    broker.stop()
    camera.frame = flat_frame(0)
    wait_until(lambda: stored(tmp_path, "outbox"))
    earlier = len(heard.on("state"))
    broker.start()
    wait_until(
        lambda: [event["type"] for event in heard.on("event")][-1] == "plate_empty" and heard.on("state")[earlier:]
    )
    assert {reading["state"] for reading in heard.on("state")[earlier:]} == {"empty"}
    assert heard.on("availability")[-1] == "online"


def test_loop_does_not_wait_for_a_frozen_broker(camera, mosquitto, start_station, tmp_path):
    readings = tmp_path / "readings.jsonl"
    start_station(camera.url, mosquitto.url, "--jsonl", readings)
    wait_until(lambda: readings.exists() and readings.read_text())
    mosquitto.send_signal(signal.SIGSTOP)
    try:
        camera.frame = flat_frame(1)
        wait_until(lambda: '"eating"' in readings.read_text(), timeout_s=4)
        assert [event["type"] for event in stored(tmp_path, "outbox")] == ["meal_started"]
    finally:
        mosquitto.send_signal(signal.SIGCONT)
    wait_until(lambda: not stored(tmp_path, "outbox"))


def test_restart_sends_what_is_owed(flat_meal, new_mosquitto, subscribe, start_station, tmp_path):
    broker = new_mosquitto()
    assert start_station(flat_meal, broker.url).wait() == 0
    owed = stored(tmp_path, "outbox")
    heard = subscribe(broker.start().port)
    assert start_station(write_meal(tmp_path / "table.avi", [None], 1), broker.url).wait() == 0
    wait_until(lambda: heard.on("availability")[-1:] == ["offline"])
    assert (len(owed), heard.on("event")) == (3, owed)


def test_kill_leaves_a_will_and_the_meal_is_resumed(live, camera, mosquitto, start_station, tmp_path):
    heard, process = live
    meal_id = serve(camera, heard, 1, 0.8)
    wait_until(lambda: stored(tmp_path)[0]["remaining"] < 0.9)
    process.kill()
    wait_until(lambda: heard.on("availability")[-1] == "offline")
    heard.heard.clear()
    start_station(camera.url, mosquitto.url)
    assert serve(camera, heard, 0.8, 0.6) == meal_id
    assert "resumed" in heard.latest()["flags"]


@pytest.mark.slow
@pytest.mark.usefixtures("new_mosquitto")
def test_kills_at_random_moments_lose_no_event(tmp_path):
    counts = kill_repeatedly(tmp_path, rounds=8)
    assert (counts["meals"] >= 8, counts["lost"], counts["repeats that differ"]) == (True, 0, 0)


def test_second_process_for_one_station_is_refused(live, camera, colour_model, tmp_path):
    flags = [
        "--source",
        camera.url,
        "--model",
        colour_model,
        "--station",
        "t",
        "--state-dir",
        tmp_path,
        "--mqtt",
        "off",
    ]
    assert "already running" in refusal("run", *flags)
