"""The link to the broker. Nothing that the loop calls here waits for the network."""

import logging
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any, Protocol

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo

from platewatch.deploy.errors import UserError
from platewatch.deploy.outputs.broker_address import BrokerAddress
from platewatch.deploy.outputs.commands import Inbox
from platewatch.deploy.outputs.connection import KEEPALIVE_S, ConnectionFailed, Refused, connected, out_of_reach
from platewatch.deploy.outputs.home_assistant import STATUS_TOPIC, discovery_message
from platewatch.deploy.outputs.messages import Event, Pieces, Reading, Reply
from platewatch.deploy.outputs.stamping import Stamper

REPEAT_EVERY_S = 0.45
RETRY_AFTER_S = (0.25, 3.0)  # the first and the longest wait
ACKNOWLEDGED_WITHIN_S = 10.0
BETWEEN_EVENTS_S = 0.005  # a backlog is paced, so that it swamps no subscriber
CLOSE_WITHIN_S = 3.0
MAX_UNSENT_READINGS = 8

log = logging.getLogger(__name__)


class Outbox(Protocol):
    def next_owed(self) -> Event | None: ...

    def acknowledge(self, event_id: str) -> None: ...


class MqttLink:
    def __init__(
        self,
        address: BrokerAddress,
        client_id: str,
        stamper: Stamper,
        outbox: Outbox,
        inbox: Inbox,
        is_discoverable: bool = False,
    ) -> None:
        self._inbox = inbox
        self._discovery = discovery_message(stamper) if is_discoverable else None
        self._refusal: str | None = None
        self._problem: str | None = None
        self._address, self._client_id, self._outbox = address, client_id, outbox
        # A camera goes on recording meals whatever the broker says. A recording would be over before anyone noticed.
        self._gives_up = stamper.source != "live"
        self._prefix = f"platewatch/{stamper.station}/"
        self._client: Client | None = None  # only while connected
        self._unsent_pieces: tuple[Client, MQTTMessageInfo] | None = None
        self._unsent: deque[MQTTMessageInfo] = deque()
        self._last_sent: tuple[tuple[object, ...], float] = ((), 0.0)
        self._tried = threading.Event()
        self._wake = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._stay_connected, name="mqtt", daemon=True)
        self._thread.start()

    @property
    def is_connected(self) -> bool:
        return self._client is not None

    def wait_for_first_try(self, timeout_s: float) -> None:
        if self._tried.wait(timeout_s) and self._refusal:
            raise UserError(self._refusal)

    def publish(self, reading: Reading, time_s: float) -> None:
        client = self._client
        gist = (
            client,
            reading.state,
            reading.reason,
            reading.meal_id,
            reading.remaining,
            reading.flags,
            reading.drink_present,
        )
        if client is None or (gist == self._last_sent[0] and time_s - self._last_sent[1] < REPEAT_EVERY_S):
            return
        if self._last_sent[0][:1] != (client,):
            self._unsent.clear()
        while self._unsent and _is_done(self._unsent[0]):
            self._unsent.popleft()
        if len(self._unsent) < MAX_UNSENT_READINGS:
            self._unsent.append(client.publish(self._prefix + "state", reading.model_dump_json()))
            self._last_sent = (gist, time_s)

    def publish_pieces(self, pieces: Pieces) -> None:
        client, last = self._client, self._unsent_pieces
        if client and (last is None or last[0] is not client or _is_done(last[1])):
            self._unsent_pieces = (client, client.publish(self._prefix + "pieces", pieces.model_dump_json()))

    def deliver_outbox(self) -> None:
        self._wake.set()

    def close(self) -> None:
        """Sends what is owed if the broker is there to take it. The rest stays in the outbox."""
        was_connected = self.is_connected
        self._closing.set()
        self._wake.set()
        self._thread.join(CLOSE_WITHIN_S + 1 if was_connected else 0.2)

    def _reply(self, reply: Reply) -> None:
        if client := self._client:
            client.publish(self._prefix + "reply", reply.model_dump_json(), qos=1)

    def _stay_connected(self) -> None:
        wait_s = RETRY_AFTER_S[0]
        while not self._closing.is_set():
            started_s = time.monotonic()
            try:
                self._session()
            except Exception as error:  # whatever it is, this thread must not die
                problem = str(error if isinstance(error, ConnectionFailed) else out_of_reach(self._address, error))
                if isinstance(error, Refused) and self._gives_up and not self._tried.is_set():
                    self._refusal = problem
                    self._closing.set()
                elif problem != self._problem:
                    log.warning("%s Trying again; events wait in the outbox.", problem)
                self._problem = problem
            self._tried.set()
            has_lasted = time.monotonic() - started_s > KEEPALIVE_S
            wait_s = RETRY_AFTER_S[0] if has_lasted else min(2 * wait_s, RETRY_AFTER_S[1])
            self._closing.wait(wait_s)

    def _session(self) -> None:
        lost, availability = threading.Event(), self._prefix + "availability"

        def on_lost() -> None:
            lost.set()
            self._wake.set()

        with connected(self._address, self._client_id, availability, on_lost) as client:
            client.on_message = self._on_message
            client.subscribe(self._prefix + "command", qos=1)
            client.publish(availability, "online", qos=1, retain=True)
            if self._discovery:
                client.subscribe(STATUS_TOPIC)
                client.publish(*self._discovery, qos=1, retain=True)
            if self._problem:
                log.warning("Connected to the broker %s.", self._address)
            self._client, self._problem = client, None
            self._tried.set()
            try:
                self._deliver(client, lost)
            finally:
                self._client = None
                with suppress(RuntimeError, ValueError):  # a clean disconnect discards the will
                    client.publish(availability, "offline", qos=1, retain=True).wait_for_publish(1)

    def _deliver(self, client: Client, lost: threading.Event) -> None:
        """One event at a time, in order, each cleared when the broker has acknowledged it."""
        close_by_s = float("inf")
        while not lost.is_set():
            self._wake.clear()
            is_closing = self._closing.is_set()
            if is_closing:
                close_by_s = min(close_by_s, time.monotonic() + CLOSE_WITHIN_S - 1)
            event = self._outbox.next_owed()
            if is_closing and (event is None or time.monotonic() > close_by_s):
                return
            if event is None:
                self._wake.wait(KEEPALIVE_S)
                if not client.is_connected():
                    break
                continue
            sent = client.publish(self._prefix + "event", event.model_dump_json(), qos=1)
            give_up_s = time.monotonic() + ACKNOWLEDGED_WITHIN_S
            while not sent.is_published():
                if lost.is_set() or time.monotonic() > give_up_s:
                    raise out_of_reach(self._address, "an event was not acknowledged")
                sent.wait_for_publish(0.1)
            self._outbox.acknowledge(event.id)
            time.sleep(BETWEEN_EVENTS_S)
        raise out_of_reach(self._address, "the connection was lost")

    def _on_message(self, client: Client, _userdata: Any, message: MQTTMessage) -> None:
        if message.topic == STATUS_TOPIC:
            if self._discovery and message.payload == b"online":
                client.publish(*self._discovery, qos=1, retain=True)
        # A retained command would be carried out again on every connection. An empty one only clears the topic.
        elif not message.retain and message.payload:
            self._inbox.receive(bytes(message.payload), self._reply)


def _is_done(sent: MQTTMessageInfo) -> bool:
    try:
        return sent.is_published()
    except (RuntimeError, ValueError):  # it failed, which is an end too
        return True
