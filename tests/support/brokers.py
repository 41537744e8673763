"""Real brokers on loopback, and a subscriber that keeps what it hears."""

import json
import os
import re
import shutil
import socket
import subprocess
import threading
import time

import paho.mqtt.client as mqtt

from platewatch.deploy.outputs.embedded_broker import is_listening
from tests.support.running import CHECKOUT

MOSQUITTO = shutil.which("mosquitto", path=os.environ.get("PATH", "") + ":/usr/sbin")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout_s=20):
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "timed out"
        time.sleep(0.02)
    return result


def with_access_list(folder, *users):
    """Mosquitto's settings for the list of docs/site.md, as folder/acl. Each user's password is `secret`."""
    (folder / "acl").write_text(
        re.search(r"```text\n(pattern.*?)```", (CHECKOUT / "docs/site.md").read_text(), re.S)[1]
    )
    (folder / "users").touch(0o600)
    for user in users:
        subprocess.run(["mosquitto_passwd", "-b", folder / "users", user, "secret"], check=True)
    return "allow_anonymous false", f"password_file {folder}/users", f"acl_file {folder}/acl"


class Mosquitto:
    def __init__(self, folder, *config, host="127.0.0.1"):
        self.port, self.host = free_port(), host
        self.url = f"mqtt://{host}:{self.port}"
        self._config = folder / f"mosquitto-{self.port}.conf"
        # Started as root it would drop to a user who cannot read the test's files.
        as_root = ["user root"] if os.geteuid() == 0 else []
        self._config.write_text(
            "\n".join([*as_root, f"listener {self.port} {host}", *(config or ["allow_anonymous true"]), ""])
        )
        self._process = None

    def start(self):
        self._process = subprocess.Popen(
            [MOSQUITTO, "-c", self._config], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        wait_until(lambda: is_listening(self.port, self.host))
        return self

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait()

    def send_signal(self, number):
        self._process.send_signal(number)


class Subscriber:
    def __init__(self, port, prepare=lambda client: None, client_id="", wait=True, topic="platewatch/#"):
        self.heard = []
        subscribed = threading.Event()
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, client_id, clean_session=not client_id)
        self.client.on_connect = lambda *_: self.client.subscribe(topic, qos=1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _client, _userdata, message: self.heard.append(message)
        self.client.reconnect_delay_set(0.05, 0.05)
        prepare(self.client)
        self.client.connect_async("127.0.0.1", port)
        self.client.loop_start()
        assert not wait or subscribed.wait(10)

    def on(self, leaf):
        payloads = [message.payload for message in list(self.heard) if message.topic.endswith("/" + leaf)]
        return [payload.decode() if leaf == "availability" else json.loads(payload) for payload in payloads]

    def latest(self):
        return [{}, *self.on("state")][-1]

    def ask(self, station, **command):
        earlier = len(self.on("reply"))
        self.client.publish(f"platewatch/{station}/command", json.dumps(command), qos=1)
        return wait_until(lambda: [reply for reply in self.on("reply")[earlier:] if reply["id"] == command["id"]])[0]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()
