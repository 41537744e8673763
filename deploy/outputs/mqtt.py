"""The link to the broker. Nothing that the loop calls here waits for the network."""

import logging
import socket
import ssl
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from deploy.errors import UserError
from deploy.outputs.broker_address import BrokerAddress
from deploy.outputs.commands import Inbox
from deploy.outputs.journal import Journal
from deploy.outputs.messages import Reading, Reply
from deploy.outputs.stamping import Stamper

KEEPALIVE_S = 5
REPEAT_EVERY_S = 0.45
RETRY_AFTER_S = (0.25, 3.0)  # the first and the longest wait
ACKNOWLEDGED_WITHIN_S = 10.0
BETWEEN_EVENTS_S = 0.005  # a backlog is paced, so that it swamps no subscriber
CLOSE_WITHIN_S = 3.0
MAX_UNSENT_READINGS, MAX_UNSENT_MESSAGES = 8, 100

log = logging.getLogger(__name__)


class ConnectionFailed(Exception):
    pass


class MqttLink:
    """Each connection gets a new paho client, so that nothing queued for an old one is ever sent late."""

    def __init__(self, address: BrokerAddress, client_id: str, stamper: Stamper, journal: Journal) -> None:
        self.inbox = Inbox(stamper, self._reply)
        self._refusal: str | None = None  # set while the broker turns down the login, or is not to be trusted
        self._address, self._client_id, self._journal = address, client_id, journal
        # A camera goes on recording meals whatever the broker says. A recording would be over before anyone noticed.
        self._gives_up = stamper.source != "live"
        self._prefix = f"platewatch/{stamper.station}/"
        self._client: Client | None = None  # only while connected
        self._unsent: deque[MQTTMessageInfo] = deque()
        self._last_sent: tuple[tuple[object, ...], float] = ((), 0.0)
        self._tried, self._wake, self._closing = threading.Event(), threading.Event(), threading.Event()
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
        wait_s, last_problem = RETRY_AFTER_S[0], None
        while not self._closing.is_set():
            started_s = time.monotonic()
            try:
                self._session(was_down=last_problem is not None)
            except Exception as error:  # whatever it is, this thread must not die
                problem = self._refusal or f"The broker {self._address} is out of reach ({error})."
                if self._refusal and self._gives_up and not self._tried.is_set():
                    self._closing.set()
                elif problem != last_problem:
                    log.warning("%s Trying again; events wait in the outbox.", problem)
                    last_problem = problem
            self._tried.set()
            wait_s = (
                RETRY_AFTER_S[0] if time.monotonic() - started_s > KEEPALIVE_S else min(2 * wait_s, RETRY_AFTER_S[1])
            )
            self._closing.wait(wait_s)

    def _session(self, was_down: bool) -> None:
        address, lost, answered = self._address, threading.Event(), threading.Event()
        client = Client(CallbackAPIVersion.VERSION2, self._client_id, reconnect_on_failure=False)
        client.suppress_exceptions = True
        client.max_queued_messages_set(MAX_UNSENT_MESSAGES)
        client.username_pw_set(address.username, address.password)
        client.will_set(self._prefix + "availability", "offline", qos=1, retain=True)
        if address.tls:
            client.tls_set_context(address.tls)

        def on_connect(_client: Client, _userdata: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
            if reason.is_failure:
                self._refusal = f"The broker {address} refused the login ({reason}). Check the user name and password."
            answered.set()

        def on_disconnect(*_details: Any) -> None:
            for event in (lost, answered, self._wake):
                event.set()

        client.on_connect, client.on_disconnect, client.on_message = on_connect, on_disconnect, self._on_message
        self._refusal = None
        try:
            client.connect(address.host, address.port, KEEPALIVE_S)
        except ssl.SSLCertVerificationError as error:
            self._refusal = (
                f"The certificate of {address} is not trusted ({error.verify_message}). Name its CA in --mqtt-ca."
            )
            raise
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # type: ignore[union-attr]
        client.loop_start()
        try:
            if not answered.wait(KEEPALIVE_S) or lost.is_set() or self._refusal:
                needs = "a client certificate" if address.tls else "mqtts://"
                raise ConnectionFailed(f"it did not accept the connection; it may need {needs}")
            client.subscribe(self._prefix + "command", qos=1)
            client.publish(self._prefix + "availability", "online", qos=1, retain=True)
            self._client = client
            self._tried.set()
            if was_down:
                log.warning("Connected to the broker %s.", address)
            self._deliver(client, lost)
        finally:
            self._client = None
            with suppress(RuntimeError, ValueError):  # a clean disconnect discards the will
                client.publish(self._prefix + "availability", "offline", qos=1, retain=True).wait_for_publish(1)
            client.disconnect()
            client.loop_stop()

    def _deliver(self, client: Client, lost: threading.Event) -> None:
        """One event at a time, in order, each cleared when the broker has acknowledged it."""
        close_by_s = float("inf")
        while not lost.is_set():
            self._wake.clear()
            is_closing = self._closing.is_set()
            if is_closing:
                close_by_s = min(close_by_s, time.monotonic() + CLOSE_WITHIN_S - 1)
            event = self._journal.next_owed()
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
                    raise ConnectionFailed("an event was not acknowledged")
                sent.wait_for_publish(0.1)
            self._journal.acknowledge(event.id)
            time.sleep(BETWEEN_EVENTS_S)
        raise ConnectionFailed("the connection was lost")

    def _on_message(self, _client: Client, _userdata: Any, message: MQTTMessage) -> None:
        # A retained command would be carried out again on every connection. An empty one only clears the topic.
        if not message.retain and message.payload:
            self.inbox.receive(message.payload)


def _is_done(sent: MQTTMessageInfo) -> bool:
    try:
        return sent.is_published()
    except (RuntimeError, ValueError):  # it failed, which is an end too
        return True
