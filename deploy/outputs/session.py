"""A station on one connection: it announces itself, takes commands, and keeps checking that it is heard."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from platewatch.deploy.outputs.commands import RETAINED_IS_IGNORED
from platewatch.deploy.outputs.denials import Denials
from platewatch.deploy.outputs.home_assistant import STATUS_TOPIC
from platewatch.deploy.outputs.messages import Event, Pieces, Reading, Reply
from platewatch.deploy.outputs.name_watch import NameWatch
from platewatch.deploy.outputs.receipts import Receipts, is_done

REPEAT_EVERY_S = 0.45
LISTEN_FIRST_S = 1.2  # a station sends a reading at least once a second
MAX_UNSENT_READINGS = 8
MAX_FAILED_SUBSCRIPTIONS = 2

log = logging.getLogger(__name__)


class Session:
    """The loop calls the `publish` methods, which never wait. The others are for the link's own thread."""

    def __init__(
        self,
        client: Client,
        prefix: str,
        on_command: Callable[[bytes], None],
        discovery: tuple[str, str] | None,
        denials: Denials,
        name: NameWatch,
        lost: threading.Event,
        wake: Callable[[], None],
    ) -> None:
        self.has_begun = False
        self._client, self._prefix, self._pass_on, self._discovery = client, prefix, on_command, discovery
        self._denials, self._name, self._wake = denials, name, wake
        self._availability, self._state, self._command = prefix + "availability", prefix + "state", prefix + "command"
        self._receipts = Receipts(client, denials, lost)
        self._unsent: deque[MQTTMessageInfo] = deque()
        self._unsent_pieces: MQTTMessageInfo | None = None
        self._last_sent: tuple[tuple[object, ...], float] = ((), 0.0)
        self._was_online = self._is_shown_offline = self._wants_receipt = False
        self._has_said_retained = self._has_said_unheard = False
        self._checks_unheard = 0
        self._heard_reading = threading.Event()
        client.on_message = self._on_message

    @property
    def _may_speak(self) -> bool:
        return self.has_begun and not self._name.is_silent

    def publish(self, reading: Reading, time_s: float) -> None:
        state = (reading.state, reading.reason, reading.covered_by)
        names = (reading.subject, reading.next_subject)
        gist = (*state, *names, reading.meal_id, reading.remaining, reading.flags, reading.drink_present)
        is_repeat = gist == self._last_sent[0] and time_s - self._last_sent[1] < REPEAT_EVERY_S
        if is_repeat or not self._may_speak:
            return
        while self._unsent and is_done(self._unsent[0]):
            self._unsent.popleft()
        if len(self._unsent) < MAX_UNSENT_READINGS:
            self._unsent.append(self._send_reading(reading.model_dump_json().encode()))
            self._last_sent = (gist, time_s)

    def publish_pieces(self, pieces: Pieces) -> None:
        if self._may_speak and (self._unsent_pieces is None or is_done(self._unsent_pieces)):
            self._unsent_pieces = self._client.publish(self._prefix + "pieces", pieces.model_dump_json())

    def publish_reply(self, reply: Reply) -> None:
        topic = self._prefix + "reply"
        self._receipts.expect(topic, self._client.publish(topic, reply.model_dump_json(), qos=1))

    def begin(self) -> None:
        """Listens before it speaks, in case another device has the name."""
        self._name.begin_connection()
        # Some brokers hang up on a subscription that they deny, and being heard counts for more than listening.
        if self._name.failed_subscriptions < MAX_FAILED_SUBSCRIPTIONS:
            self._name.failed_subscriptions += 1
            self._receipts.subscribe(self._availability)
            self._receipts.subscribe(self._state)  # by its answer, the retained availability has come
        self._name.failed_subscriptions = 0
        if self._was_online:  # another device, or our own last connection
            self._heard_reading.wait(LISTEN_FIRST_S)
        self._take_commands()
        self._announce(wants_receipt=True)
        if self._discovery:
            self._receipts.subscribe(STATUS_TOPIC)
            self._receipts.publish(*self._discovery, retain=True)
        self.has_begun = True

    def deliver(self, event: Event) -> bool:
        """Whether the broker took it."""
        return self._receipts.publish(self._prefix + "event", event.model_dump_json())

    def stay_online(self) -> None:
        """Undoes an `offline` from another device of this name, or from the will of our own last connection."""
        if self._is_shown_offline:
            self._announce(wants_receipt=True)

    def check(self) -> None:
        """Tries again what was denied, and finds out why readings do not come back. Sends nothing if all is well."""
        if self._command in self._denials or self._name.is_unheard:
            self._take_commands()  # its answer also shows that the broker is not merely slow
        self._receipts.settle()
        self._checks_unheard = self._checks_unheard + 1 if self._name.is_unheard else 0
        self._wants_receipt = self._checks_unheard == 1 or self._state in self._denials
        # A silent station makes itself known to the other. One that hears nothing would miss an `offline`.
        if self._availability in self._denials or self._name.is_silent or self._checks_unheard:
            self._announce(wants_receipt=self._availability in self._denials)
        if self._discovery and self._discovery[0] in self._denials:
            self._receipts.publish(*self._discovery, retain=True)
        if self._checks_unheard > 2 and not self._denials.problem and not self._has_said_unheard:
            self._has_said_unheard = True
            log.warning(
                "The station's readings do not come back from the broker, so it cannot tell whether another device "
                "has its name. In the broker's access list, let it read and write %s and %s.",
                self._state,
                self._availability,
            )

    def end(self) -> None:
        with suppress(RuntimeError, ValueError):  # a clean disconnect discards the will
            self._client.publish(self._availability, "offline", qos=1, retain=True).wait_for_publish(1)

    def _send_reading(self, payload: bytes) -> MQTTMessageInfo:
        self._name.sending_reading(payload)
        if not self._wants_receipt or self._client.protocol != MQTTv5:
            return self._client.publish(self._state, payload)
        # Only QoS 1 is told of a denial. The expiry keeps the reading from a subscriber that comes back later.
        self._wants_receipt = False
        properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
        properties.MessageExpiryInterval = 1
        sent = self._client.publish(self._state, payload, qos=1, properties=properties)
        self._receipts.expect(self._state, sent)
        return sent

    def _take_commands(self) -> None:
        self._denials.note(self._command, self._receipts.subscribe(self._command, qos=1, keeps_retain_flag=True))

    def _announce(self, wants_receipt: bool) -> None:
        self._is_shown_offline = False
        self._name.sending_online()
        if wants_receipt:
            self._receipts.publish(self._availability, "online", retain=True)
        else:  # repeats at QoS 1 would crowd the events out of an absent subscriber's queue
            self._client.publish(self._availability, "online", retain=True)

    def _on_message(self, client: Client, _userdata: Any, message: MQTTMessage) -> None:
        payload = bytes(message.payload)
        if not payload:  # it only clears the topic
            return
        if message.topic == self._availability:
            self._on_availability(payload == b"online", message.retain)
        elif message.topic == self._state and not message.retain:
            self._name.hear_reading(payload)
            self._heard_reading.set()
        elif message.topic == self._command:
            self._on_command(payload, message.retain)
        elif message.topic == STATUS_TOPIC and self._discovery and payload == b"online":
            self._receipts.expect(self._discovery[0], client.publish(*self._discovery, qos=1, retain=True))

    def _on_availability(self, is_online: bool, is_retained: bool) -> None:
        if is_retained:
            self._was_online = is_online
        elif is_online:
            self._name.hear_online()
        else:
            self._is_shown_offline = True
            self._wake()

    def _on_command(self, payload: bytes, is_retained: bool) -> None:
        if is_retained:  # it would be carried out again on every connection
            if not self._has_said_retained:
                log.warning(RETAINED_IS_IGNORED, self._command)
            self._has_said_retained = True
        elif not self._name.is_silent:
            self._pass_on(payload)
