"""The hub's connection. Its session outlasts it, so the broker keeps the events that come while it is away."""

import logging
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from platewatch.deploy.outputs.broker_address import BrokerAddress
from platewatch.deploy.outputs.connection import out_of_reach

# Only events are worth keeping for a hub that is away.
TOPICS = [(f"platewatch/+/{leaf}", int(leaf == "event")) for leaf in ("event", "state", "availability", "reply")]
KEEPALIVE_S, RETRY_AFTER_S = 15, (1, 5)

log = logging.getLogger(__name__)


class HubLink:
    """`hear` is given the station, the last part of the topic and the message. It must acknowledge each."""

    def __init__(self, address: BrokerAddress, client_id: str, hear: Callable[[str, str, MQTTMessage], None]) -> None:
        self._address, self._hear = address, hear
        self.problem: str | None = "The MQTT broker has not answered yet."
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id, clean_session=False, manual_ack=True)
        client.suppress_exceptions = True
        client.username_pw_set(address.username, address.password)
        if address.tls:
            client.tls_set_context(address.tls)
        client.reconnect_delay_set(*RETRY_AFTER_S)
        client.on_connect = self._on_connect
        client.on_connect_fail = lambda *_: self._note(str(out_of_reach(address, "no connection, or an untrusted one")))
        client.on_disconnect = self._on_disconnect
        client.on_message = self._on_message

    @property
    def faults(self) -> dict[str, str]:
        return {"broker_down": self.problem} if self.problem else {}

    def open(self) -> None:
        self._client.connect_async(self._address.host, self._address.port, KEEPALIVE_S)
        self._client.loop_start()

    def acknowledge(self, message: MQTTMessage) -> None:
        self._client.ack(message.mid, message.qos)

    def send(self, station: str, command: bytes) -> None:
        """At QoS 0: the hub asks again by itself, and a tap on End must not arrive minutes later."""
        self._client.publish(f"platewatch/{station}/command", command)

    def close(self) -> None:
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(self, client: Client, _userdata: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        if reason.is_failure:
            self._note(f"The broker {self._address} refused the login ({reason}). Check the user name and password.")
            return
        client.subscribe(TOPICS)
        self.problem = None
        log.info("Connected to the broker %s.", self._address)

    def _on_message(self, _client: Client, _userdata: Any, message: MQTTMessage) -> None:
        _, station, leaf = message.topic.split("/")
        self._hear(station, leaf, message)

    def _on_disconnect(self, *_details: Any) -> None:
        self._note(self.problem or str(out_of_reach(self._address, "the connection was lost")))

    def _note(self, problem: str) -> None:
        if problem != self.problem:
            log.warning("%s Trying again.", problem)
        self.problem = problem
