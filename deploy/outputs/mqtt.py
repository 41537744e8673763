"""The link to the broker. Nothing that the loop calls here waits for the network."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from typing import Protocol

from platewatch.deploy.errors import UserError
from platewatch.deploy.outputs.broker_address import BrokerAddress
from platewatch.deploy.outputs.commands import Inbox
from platewatch.deploy.outputs.connection import KEEPALIVE_S, ConnectionFailed, Refused, connected, out_of_reach
from platewatch.deploy.outputs.denials import Denials
from platewatch.deploy.outputs.home_assistant import discovery_message
from platewatch.deploy.outputs.messages import Event, Pieces, Reading, Reply
from platewatch.deploy.outputs.name_watch import NameWatch
from platewatch.deploy.outputs.session import Session
from platewatch.deploy.outputs.stamping import Stamper

RETRY_AFTER_S = (0.25, 3.0)  # the first and the longest wait
CHECK_EVERY_S = 2.0
BETWEEN_EVENTS_S = 0.005  # a backlog is paced, so that it swamps no subscriber
CLOSE_WITHIN_S = 3.0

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
        self._own_id = "platewatch" + secrets.token_hex(6)
        self._denials, self._name = Denials(address), NameWatch(stamper.station)
        self._session: Session | None = None  # only while connected
        self._tried = threading.Event()
        self._wake = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._stay_connected, name="mqtt", daemon=True)
        self._thread.start()

    @property
    def is_connected(self) -> bool:
        session = self._session
        return session is not None and session.has_begun

    @property
    def faults(self) -> dict[str, str]:
        """By name, each with words for the user."""
        if not self.is_connected:
            return {"broker_down": "The MQTT broker cannot be reached."}
        problems = {"broker_denied": self._denials.problem, "name_clash": self._name.problem}
        return {name: words for name, words in problems.items() if words}

    def wait_for_first_try(self, timeout_s: float) -> None:
        if self._tried.wait(timeout_s) and self._refusal:
            raise UserError(self._refusal)

    def publish(self, reading: Reading, time_s: float) -> None:
        if session := self._session:
            session.publish(reading, time_s)

    def publish_pieces(self, pieces: Pieces) -> None:
        if session := self._session:
            session.publish_pieces(pieces)

    def deliver_outbox(self) -> None:
        self._wake.set()

    def close(self) -> None:
        """Sends what is owed if the broker is there to take it. The rest stays in the outbox."""
        was_connected = self._session is not None
        self._closing.set()
        self._wake.set()
        self._thread.join(CLOSE_WITHIN_S + 1 if was_connected else 0.2)

    def _receive(self, command: bytes) -> None:
        self._inbox.receive(command, self._reply)

    def _reply(self, reply: Reply) -> None:
        if session := self._session:
            session.publish_reply(reply)

    def _stay_connected(self) -> None:
        wait_s = RETRY_AFTER_S[0]
        while not self._closing.is_set():
            started_s = time.monotonic()
            try:
                self._connect_and_deliver()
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

    def _connect_and_deliver(self) -> None:
        lost = threading.Event()

        def on_lost() -> None:
            lost.set()
            self._wake.set()

        with connected(self._address, self._client_id, self._prefix + "availability", on_lost) as client:
            # The given id has ended the last run's connection. Clones may share it, and would oust each other for ever.
            self._client_id = self._own_id
            session = Session(
                client, self._prefix, self._receive, self._discovery, self._denials, self._name, lost, self._wake.set
            )
            self._session = session
            try:
                session.begin()
                if self._problem:
                    log.warning("Connected to the broker %s.", self._address)
                self._problem = None
                self._tried.set()
                self._deliver(session, lambda: not lost.is_set() and client.is_connected())
            finally:
                self._session = None
                session.end()

    def _deliver(self, session: Session, is_up: Callable[[], bool]) -> None:
        """One event at a time, in order, each cleared when the broker has taken it."""
        close_by_s, check_at_s = float("inf"), time.monotonic() + CHECK_EVERY_S
        while True:
            self._wake.clear()
            if not is_up():
                raise out_of_reach(self._address, "the connection was lost")
            if self._closing.is_set():
                close_by_s = min(close_by_s, time.monotonic() + CLOSE_WITHIN_S - 1)
            is_closing = close_by_s < float("inf")
            session.stay_online()
            if not is_closing and time.monotonic() >= check_at_s:
                session.check()
                check_at_s = time.monotonic() + CHECK_EVERY_S
            event = self._outbox.next_owed()
            if event and time.monotonic() <= close_by_s and session.deliver(event):
                self._outbox.acknowledge(event.id)
                time.sleep(BETWEEN_EVENTS_S)
            elif is_closing:
                return
            else:
                self._wake.wait(check_at_s - time.monotonic())
