"""One connection to a broker, from the login to the goodbye."""

import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from typing import Any

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from platewatch.deploy.outputs.broker_address import BrokerAddress

KEEPALIVE_S = 5
MAX_UNSENT_MESSAGES = 100
PROMPT_ANSWER_S = 0.05
ANSWERED_WITHIN_S = 4.0  # under the keepalive, at which paho hangs up itself
UNSUPPORTED_VERSION = 0x84  # paho gives this for a 3.1.1 broker's refusal too


class ConnectionFailed(Exception):
    """The message is for the user."""


class Refused(ConnectionFailed):
    """Trying again will not help until a setting changes."""


def out_of_reach(address: BrokerAddress, cause: object) -> ConnectionFailed:
    return ConnectionFailed(f"The broker {address} is out of reach ({cause}). Check that it runs, and the address.")


@contextmanager
def connected(
    address: BrokerAddress, client_id: str, will_topic: str | None = None, on_lost: Callable[[], None] = lambda: None
) -> Iterator[Client]:
    """In MQTT 5 wherever the broker has it, because 3.1.1 acknowledges even what it denies."""
    with ExitStack() as stack:
        login = stack.enter_context(closing(_Login(address, MQTTv5, client_id, will_topic)))
        if _is_too_new(login, address):
            was_hung_up_on = login.ended.is_set() and login.answer is None
            stack.close()
            login = stack.enter_context(closing(_Login(address, MQTTv311, client_id, will_topic)))
            # A broker that is starting behind a proxy hangs up too, and must not be taken for an old one.
            second_answer = _ask_for_mqtt_5(address) if was_hung_up_on and login.wait() else None
            if second_answer and second_answer.value != UNSUPPORTED_VERSION:
                raise out_of_reach(address, "it is still starting")
        answer = login.wait()
        if answer is None:
            raise out_of_reach(
                address, f"no answer; it may need {'a client certificate' if address.tls else 'mqtts://'}"
            )
        if answer.is_failure:
            raise Refused(f"The broker {address} refused the login ({answer}). Check the user name and password.")
        login.on_lost = on_lost
        yield login.client


class _Login:
    """Always a new paho client, which never reconnects: nothing queued for one connection is sent late on the next."""

    def __init__(
        self, address: BrokerAddress, protocol: MQTTProtocolVersion, client_id: str = "", will_topic: str | None = None
    ) -> None:
        self.answer: ReasonCode | None = None
        self.ended = threading.Event()  # by an answer, or by the broker hanging up
        self.on_lost: Callable[[], None] = lambda: None
        self.client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=False)
        client = self.client
        client.suppress_exceptions = True
        client.max_queued_messages_set(MAX_UNSENT_MESSAGES)
        client.username_pw_set(address.username, address.password)
        if will_topic:
            client.will_set(will_topic, "offline", qos=1, retain=True)
        if address.tls:
            client.tls_set_context(address.tls)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        try:
            client.connect(address.host, address.port, KEEPALIVE_S)
        except ssl.SSLCertVerificationError as error:
            raise Refused(
                f"The certificate of {address} is not trusted ({error.verify_message}). Name its CA in --mqtt-ca."
            ) from None
        except OSError as error:
            raise out_of_reach(address, error) from None
        self._give_up_s = time.monotonic() + ANSWERED_WITHIN_S
        if isinstance(channel := client.socket(), socket.socket):
            channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reading may wait 40 ms for company
        client.loop_start()

    def wait(self) -> ReasonCode | None:
        self.ended.wait(self._give_up_s - time.monotonic())
        return self.answer

    def close(self) -> None:
        self.client.disconnect()
        with suppress(AttributeError):  # paho's thread may end, and forget itself, just before it is joined
            self.client.loop_stop()

    def _on_connect(self, _client: Client, _userdata: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        self.answer = reason
        self.ended.set()

    def _on_disconnect(self, *_details: Any) -> None:
        self.ended.set()
        self.on_lost()


def _is_too_new(login: _Login, address: BrokerAddress) -> bool:
    # Where a login is needed, the question leaves a refusal in the broker's log, so it is put off a little.
    login.ended.wait(PROMPT_ANSWER_S if address.username else 0)
    answer = login.answer or _ask_for_mqtt_5(address) or login.wait()
    # Some old brokers hang up without a word. Silence proves nothing: a slow broker must not lose its MQTT 5.
    return login.ended.is_set() if answer is None else answer.value == UNSUPPORTED_VERSION


def _ask_for_mqtt_5(address: BrokerAddress) -> ReasonCode | None:
    """With no id, will or login: amqtt misreads their lengths in MQTT 5, and waits for the rest for ever."""
    with closing(_Login(replace(address, username=None, password=None), MQTTv5)) as question:
        return question.wait()
