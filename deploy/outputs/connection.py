"""One connection to a broker, from the login to the goodbye."""

import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from platewatch.deploy.outputs.broker_address import BrokerAddress

KEEPALIVE_S = 5
MAX_UNSENT_MESSAGES = 100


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
    """Always a new paho client, which never reconnects: nothing queued for one connection is sent late on the next."""
    client = Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
    client.suppress_exceptions = True
    client.max_queued_messages_set(MAX_UNSENT_MESSAGES)
    client.username_pw_set(address.username, address.password)
    if will_topic:
        client.will_set(will_topic, "offline", qos=1, retain=True)
    if address.tls:
        client.tls_set_context(address.tls)
    answers: list[ReasonCode] = []
    answered = threading.Event()

    def on_connect(_client: Client, _userdata: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        answers.append(reason)
        answered.set()

    def on_disconnect(*_details: Any) -> None:
        answered.set()
        on_lost()

    client.on_connect, client.on_disconnect = on_connect, on_disconnect
    try:
        client.connect(address.host, address.port, KEEPALIVE_S)
    except ssl.SSLCertVerificationError as error:
        raise Refused(
            f"The certificate of {address} is not trusted ({error.verify_message}). Name its CA in --mqtt-ca."
        ) from None
    except OSError as error:
        raise out_of_reach(address, error) from None
    if isinstance(channel := client.socket(), socket.socket):
        channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reading may wait 40 ms for company
    client.loop_start()
    try:
        answered.wait(KEEPALIVE_S)
        if not answers:
            raise out_of_reach(
                address, f"no answer; it may need {'a client certificate' if address.tls else 'mqtts://'}"
            )
        if answers[0].is_failure:
            raise Refused(f"The broker {address} refused the login ({answers[0]}). Check the user name and password.")
        yield client
    finally:
        client.disconnect()
        client.loop_stop()
