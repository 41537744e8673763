"""The link on real brokers, with a thread in place of the camera's loop."""

import json
import signal
import socket
import threading
import time
import uuid
from contextlib import ExitStack, closing, suppress
from types import SimpleNamespace

import pytest
from amqtt.broker import Broker
from paho.mqtt.client import MQTTv5, MQTTv311

from platewatch.deploy.clock import Clock
from platewatch.deploy.outputs import mqtt, name_watch, session
from platewatch.deploy.outputs.broker_address import BrokerAddress
from platewatch.deploy.outputs.commands import Inbox
from platewatch.deploy.outputs.connection import ConnectionFailed, connected
from platewatch.deploy.outputs.embedded_broker import embedded_broker
from platewatch.deploy.outputs.messages import Reading, Reply
from platewatch.deploy.outputs.stamping import Stamper
from tests.support.brokers import free_port, wait_until, with_access_list


class Device:
    """Its readings carry its label as their `meal_id`, and its replies as their `error`."""

    def __init__(self, port, label="a", station="t", user=None, client_id=None, **options):
        self.owed, self._label, self._stop = [], label, threading.Event()
        self._stamper = Stamper(station, "live", Clock(is_live=True))
        self._inbox = Inbox(self._stamper)
        address = BrokerAddress("127.0.0.1", port, user, user and "secret")
        self.link = mqtt.MqttLink(address, client_id or label, self._stamper, self, self._inbox, **options)
        self._loop = threading.Thread(target=self._run)
        self._loop.start()

    def owe(self):
        event_id = str(uuid.uuid4())
        self.owed.append(SimpleNamespace(id=event_id, model_dump_json=lambda: json.dumps(event_id)))
        self.link.deliver_outbox()
        return event_id

    def next_owed(self):
        return next(iter(self.owed), None)

    def acknowledge(self, event_id):
        assert self.owed.pop(0).id == event_id

    def close(self):
        self._stop.set()
        self._loop.join()
        self.link.close()

    def _run(self):
        sender = {"station": self._stamper.station, "source": "live"}
        fields = {"state": "eating", "reason": None, "remaining": 1, "age_ms": 0, "foods": {}, "drink_present": False}
        frame = 0
        while not self._stop.wait(0.02):
            frame, now = frame + 1, self._stamper.clock.date(time.monotonic())
            unknown = dict.fromkeys(("covered_by", "remaining_low", "remaining_high"))
            reading = Reading(
                **sender, **fields, **unknown, frame=frame, captured_at=now, meal_id=self._label, flags=[]
            )
            self.link.publish(reading, time.monotonic())
            for request in self._inbox.take(float("inf")):
                self._inbox.answer(request, Reply(**sender, id=request.command.id, ok=True, error=self._label))


@pytest.fixture
def device(cleanup, monkeypatch):
    monkeypatch.setattr(mqtt, "CHECK_EVERY_S", 0.2)
    monkeypatch.setattr(session, "REPEAT_EVERY_S", 0.05)
    for name, value in {"SILENT_FOR_S": (0.6, 1.0), "TWIN_GONE_AFTER_S": 1.2, "ECHO_WITHIN_S": 0.3}.items():
        monkeypatch.setattr(name_watch, name, value)
    return lambda *arguments, **options: cleanup.enter_context(closing(Device(*arguments, **options)))


@pytest.fixture(params=["mosquitto", "embedded"])
def port(request, cleanup):
    if request.param == "mosquitto":
        return request.getfixturevalue("mosquitto").port
    cleanup.enter_context(embedded_broker(port := free_port()))
    return port


@pytest.fixture
def site(new_mosquitto, subscribe, tmp_path):
    broker = new_mosquitto(*with_access_list(tmp_path, "t", "kitchen")).start()
    documented = (tmp_path / "acl").read_text()

    def change_list(old="", new=""):
        (tmp_path / "acl").write_text(documented.replace(old, new))
        broker.send_signal(signal.SIGHUP)
        time.sleep(0.2)

    heard = subscribe(broker.port, lambda client: client.username_pw_set("kitchen", "secret"))
    return SimpleNamespace(port=broker.port, heard=heard, change_list=change_list)


def speakers(heard, count=8):
    """Who sends the next readings."""
    earlier = len(heard.on("state"))
    wait_until(lambda: len(heard.on("state")) >= earlier + count)
    return {reading["meal_id"] for reading in heard.on("state")[earlier:]}


def test_denied_events_wait_until_they_are_allowed(site, device, caplog):
    station = device(site.port, station="T", user="t")
    events = [station.owe(), station.owe()]
    wait_until(lambda: "broker_denied" in station.link.faults)
    time.sleep(1)
    assert len(station.owed) == 2
    (said,) = caplog.messages
    assert "denies the topic platewatch/T/" in said
    assert "secret" not in said
    site.change_list("%u", "T")
    wait_until(lambda: not station.link.faults and site.heard.on("event") == events)
    assert site.heard.on("availability")[-1] == "online"
    assert station.owed == []
    assert len(caplog.messages) == 2


@pytest.mark.parametrize("leaf", ["event", "state", "reply"])
def test_one_topic_denied_while_running(site, device, leaf):
    station = device(site.port, user="t")
    speakers(site.heard)
    site.change_list(f"%u/{leaf}", "%u/other")
    station.owe()
    site.heard.client.publish("platewatch/t/command", '{"id": 1, "command": "measure"}')
    assert f"platewatch/t/{leaf}" in wait_until(lambda: station.link.faults)["broker_denied"]
    assert len(station.owed) == (leaf == "event")
    site.change_list()
    site.heard.ask("t", id=2, command="measure")
    wait_until(lambda: not station.link.faults and not station.owed)


def test_denied_discovery_is_a_fault_that_holds_up_no_event(site, device):
    station = device(site.port, user="t", is_discoverable=True)
    station.owe()
    wait_until(lambda: not station.owed)
    assert "homeassistant/device" in station.link.faults["broker_denied"]
    site.change_list("user kitchen", "pattern write homeassistant/device/#\nuser kitchen")
    wait_until(lambda: not station.link.faults)


def test_station_that_may_only_write_works_and_says_what_it_lacks(site, device, caplog):
    site.change_list("readwrite", "write")
    first, second = device(site.port, user="t"), device(site.port, "b", user="t")
    first.owe()
    wait_until(lambda: caplog.text.count("let it read and write platewatch/t/state") == 2)
    assert (first.link.faults, first.owed) == ({}, [])
    second.close()
    wait_until(lambda: "offline" in site.heard.on("availability")[:-1])
    assert site.heard.on("availability")[-1] == "online"


def test_broker_that_hangs_up_on_a_denied_subscription_still_gets_events(device, monkeypatch):
    add_subscription = Broker.add_subscription

    async def commands_only(self, subscription, client):
        if not subscription[0].endswith("/command"):
            await self._get_handler(client).writer.close()
        return await add_subscription(self, subscription, client)

    monkeypatch.setattr(Broker, "add_subscription", commands_only)
    monkeypatch.setattr(mqtt, "RETRY_AFTER_S", (0.05, 0.05))
    with embedded_broker(port := free_port()), closing(device(port)) as station:
        station.owe()
        wait_until(lambda: not station.owed)


def test_station_alone_says_nothing_and_announces_itself_once(port, device, subscribe, caplog):
    heard, station = subscribe(port), device(port)
    station.owe()
    speakers(heard, 20)
    assert (station.link.faults, station.owed, caplog.messages) == ({}, [], [])
    assert heard.on("availability") == ["online"]


@pytest.mark.parametrize("stopping", "ab")
def test_second_device_with_a_name_holds_back(port, device, subscribe, caplog, stopping):
    heard, devices = subscribe(port), {"a": device(port)}
    speakers(heard, 1)
    devices["b"] = device(port, "b")
    wait_until(lambda: all("name_clash" in each.link.faults for each in devices.values()))
    event = devices["b"].owe()
    heard.ask("t", id=1, command="measure")
    speakers(heard)
    assert {reading["meal_id"] for reading in heard.on("state")} == {"a"}
    assert [reply["error"] for reply in heard.on("reply")] == ["a"]
    assert heard.on("event") == [event]
    assert caplog.text.count("Another device uses the station name 't'") == 2
    devices.pop(stopping).close()
    ((label, survivor),) = devices.items()
    wait_until(lambda: not survivor.link.faults)
    assert speakers(heard) == {label}
    late = subscribe(port)
    assert wait_until(lambda: late.on("availability")) == ["online"]


@pytest.mark.parametrize("client_id", [None, "cloned"])
def test_clones_that_start_together_settle_on_one(site, device, client_id):
    clones = [device(site.port, label, user="t", client_id=client_id) for label in "ab"]
    wait_until(lambda: all("name_clash" in each.link.faults for each in clones))
    wait_until(lambda: len(speakers(site.heard, 20)) == 1)
    assert all(each.link.is_connected for each in clones)
    assert site.heard.on("availability")[-1] == "online"


def test_what_an_earlier_run_left_on_the_broker_is_no_clash(mosquitto, device, subscribe, caplog):
    heard = subscribe(mosquitto.port)
    for leaf, payload in (("availability", "online"), ("state", '{"meal_id": "a"}')):
        heard.client.publish(f"platewatch/t/{leaf}", payload, qos=1, retain=True).wait_for_publish()
    station = device(mosquitto.port)
    speakers(heard)
    assert (station.link.faults, caplog.messages) == ({}, [])


def test_command_retained_while_connected_is_ignored(port, device, subscribe, caplog):
    heard = subscribe(port)
    device(port)
    speakers(heard, 1)
    heard.client.publish("platewatch/t/command", '{"id": 1, "command": "start_meal"}', qos=1, retain=True)
    heard.ask("t", id=2, command="measure")
    assert [reply["id"] for reply in heard.on("reply")] == [2]
    assert "retained command" in caplog.text


@pytest.mark.parametrize("user", [None, "t"])
def test_newest_protocol_is_found_at_once(port, user, request):
    started_s = time.monotonic()
    with connected(BrokerAddress("127.0.0.1", port, user, user), "id", "platewatch/t/availability") as client:
        assert time.monotonic() - started_s < 0.9
        assert client.protocol == (MQTTv311 if "embedded" in request.node.name else MQTTv5)


@pytest.mark.parametrize("is_starting", [False, True])
def test_hanging_up_means_an_old_broker_only_if_it_lasts(is_starting):
    def serve():
        has_started = False
        with suppress(OSError), ExitStack() as accepted:
            while channel := accepted.enter_context(listener.accept()[0]):
                if b"MQTT\x04" in channel.recv(1000):
                    has_started = is_starting
                    channel.sendall(b"\x20\x02\x00\x00")
                elif has_started:
                    channel.sendall(b"\x20\x03\x00\x00\x00")
                else:
                    channel.close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        protocol = None
        with suppress(ConnectionFailed), connected(BrokerAddress(*listener.getsockname()), "id") as client:
            protocol = client.protocol
        listener.shutdown(socket.SHUT_RDWR)
    assert protocol == (None if is_starting else MQTTv311)
