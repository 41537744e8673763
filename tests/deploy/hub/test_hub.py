"""The hub, with real Mosquitto and real stations."""

import json
import subprocess
import sys
import urllib.request
from datetime import datetime, timedelta, timezone

import pytest

from platewatch.deploy.outputs.messages import Event
from platewatch.deploy.records.amending import Change, amend
from tests.support.brokers import free_port, wait_until, with_access_list
from tests.support.colour_model import flat_frame
from tests.support.journals import course, stored_rows, traces_of, write_journal
from tests.support.running import platewatch, stored

pytest.importorskip("starlette")
NOW = datetime.now(timezone.utc)


class Hub:
    def __init__(self, folder, url):
        self.folder, self.url, self.port, self.process = folder, url, free_port(), None

    def start(self, *flags):
        flags = ["--mqtt", self.url, "--state-dir", self.folder, "--dashboard", self.port, *flags]
        command = [sys.executable, "-m", "platewatch", "hub", *map(str, flags)]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert any("Connected" in line for line in iter(self.process.stderr.readline, ""))
        return self

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def ask(self, path, **fields):
        body = json.dumps(fields).encode() if fields else None
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}/{path}", body, {"Content-Type": "application/json"}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=20) as response:
            return json.load(response)


@pytest.fixture
def new_hub(tmp_path, cleanup):
    def start(url, *flags):
        hub = Hub(tmp_path / "hub", url).start(*flags)
        cleanup.callback(hub.kill)
        return hub

    return start


def event(meal, kind, **changes):
    return Event(**dict(meal) | changes, id=f"{meal.meal_id} {kind}", type=kind, at=NOW).model_dump_json()


def test_events_that_come_while_it_is_away_count_once(mosquitto, subscribe, new_hub):
    hub, device = new_hub(mosquitto.url), subscribe(mosquitto.port).client
    first, second = course(NOW - timedelta(hours=3)), course(NOW - timedelta(hours=1))
    wait_until(lambda: device.publish("platewatch/t/event", event(first, "meal_ended"), qos=1) and stored(hub.folder))
    hub.kill()
    started = event(first, "meal_started", ended_at=None, last_seen_at=first.started_at, remaining=1)
    for message in (
        started,
        "not JSON",
        event(course(NOW, station="u"), "meal_ended"),
        *[event(second, "meal_ended")] * 2,
    ):
        device.publish("platewatch/t/event", message, qos=1).wait_for_publish(5)
    hub.start()
    wait_until(lambda: len(stored(hub.folder)) > 1)
    assert [row["eaten_percent"] for row in stored_rows(hub.folder)] == [80, 80]


def test_history_commands_corrections_and_erasure(new_mosquitto, start_station, camera, new_hub, tmp_path):
    broker = new_mosquitto(*with_access_list(tmp_path, "t", "kitchen")).start()
    meals = [course(NOW - timedelta(hours=5 * n), subject="Zoë Quill" if n % 2 else None) for n in range(250, 0, -1)]
    write_journal(tmp_path, meals)
    amend(tmp_path, Change(meal_ids=[meals[0].meal_id], by="Sam", reason="seen", eaten_percent=5))
    station_url, hub_url = (broker.url.replace("//", f"//{user}:secret@") for user in ("t", "kitchen"))
    station, hub = start_station(camera.url, station_url), new_hub(hub_url)
    wait_until(lambda: stored_rows(hub.folder) == stored_rows(tmp_path), 60)
    assert len(stored(hub.folder)) == 250

    assert hub.ask("command?table=t", id="tap", command="name_next", subject="Bob")["ok"]
    broker.stop()
    camera.frame = flat_frame(1)
    wait_until(lambda: len(stored(tmp_path)) == 251)
    broker.start()
    wait_until(lambda: stored(hub.folder)[-1]["subject"] == "Bob", 60)
    wait_until(lambda: hub.ask("tables")["tables"][0]["resident"] == "Bob")

    amend(hub.folder, Change(meal_ids=[meals[-2].meal_id], by="Sam", reason="claimed", subject="Zoë Quill"))
    wait_until(lambda: stored_rows(tmp_path)[-3]["subject"] == "Zoë Quill")
    station.terminate()
    station.wait()
    assert "erased: 126." in platewatch("meals", "erase", "--subject", "Zoë Quill", "--state-dir", hub.folder).stdout
    station = start_station(camera.url, station_url)
    wait_until(lambda: len(stored(tmp_path)) == 125 and not traces_of("Quill", tmp_path), 60)
    assert traces_of("Quill", hub.folder) == []

    station.terminate()
    wait_until(lambda: hub.ask("tables")["table"]["words"].startswith("Not running since"))
    assert hub.ask("remove?table=t", now=True)["ok"]
    wait_until(lambda: hub.ask("tables")["tables"] == [])
