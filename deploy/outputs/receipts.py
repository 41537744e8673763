"""The broker's answers on one connection. paho calls a message published even when the answer was no."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import Client, MQTTMessageInfo, MQTTv5
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from platewatch.deploy.outputs.denials import Denials

ACKNOWLEDGED_WITHIN_S = 10.0


class Receipts:
    """Any thread may `expect`. The rest is for the link's own thread, and may wait."""

    def __init__(self, client: Client, denials: Denials, lost: threading.Event) -> None:
        self.client = client
        self._denials, self._lost = denials, lost
        self._expected: deque[tuple[str, MQTTMessageInfo]] = deque()
        # By message id, since an answer can come before the call that sent the message has returned.
        self._failures: dict[int, ReasonCode] = {}
        self._subscribed: dict[int, ReasonCode] = {}
        self._answered = threading.Event()
        client.on_publish, client.on_subscribe = self._on_publish, self._on_subscribe

    def expect(self, topic: str, sent: MQTTMessageInfo) -> None:
        self._expected.append((topic, sent))

    def settle(self) -> None:
        """Books the answers that have come to what is expected."""
        while self._expected and is_done(self._expected[0][1]):
            topic, sent = self._expected.popleft()
            if not sent.rc:
                self._denials.note(topic, self._failures.pop(sent.mid, None))

    def publish(self, topic: str, payload: str, retain: bool = False) -> bool:
        """Whether the broker took it."""
        sent = self.client.publish(topic, payload, qos=1, retain=retain)
        self._wait(sent.is_published, sent.wait_for_publish)
        self._denials.note(topic, self._failures.pop(sent.mid, None))
        return topic not in self._denials

    def subscribe(self, topic: str, qos: int = 0, keeps_retain_flag: bool = False) -> ReasonCode | None:
        """Why it was denied, if it was. Only MQTT 5 can keep the flag on what is retained while we listen."""
        self._answered.clear()
        if self.client.protocol == MQTTv5:
            _, mid = self.client.subscribe(topic, options=SubscribeOptions(qos, retainAsPublished=keeps_retain_flag))
        else:
            _, mid = self.client.subscribe(topic, qos)
        if mid is None:
            raise ConnectionError("the connection was lost")
        self._wait(lambda: mid in self._subscribed, self._answered.wait)
        answer = self._subscribed.pop(mid)
        return answer if answer.is_failure else None

    def _wait(self, is_answered: Callable[[], bool], pause: Callable[[float], object]) -> None:
        give_up_s = time.monotonic() + ACKNOWLEDGED_WITHIN_S
        while not is_answered():
            if self._lost.is_set():
                raise ConnectionError("the connection was lost")
            if time.monotonic() > give_up_s:
                raise TimeoutError("a message was not acknowledged")
            pause(0.1)

    def _on_publish(self, _client: Client, _userdata: Any, mid: int, reason: ReasonCode, _properties: Any) -> None:
        if reason.is_failure:
            self._failures[mid] = reason

    def _on_subscribe(self, _client: Client, _userdata: Any, mid: int, reasons: list[ReasonCode], _rest: Any) -> None:
        self._subscribed[mid] = reasons[0]
        self._answered.set()


def is_done(sent: MQTTMessageInfo) -> bool:
    try:
        return sent.is_published()
    except (RuntimeError, ValueError):  # it failed, which is an end too
        return True
