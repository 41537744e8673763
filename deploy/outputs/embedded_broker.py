"""A broker inside this process, on loopback only, for demos and trials."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from paho.mqtt.client import topic_matches_sub

from platewatch.deploy.errors import UserError
from platewatch.deploy.outputs.commands import RETAINED_IS_IGNORED

HOST = "127.0.0.1"
START_TIMEOUT_S, STOP_TIMEOUT_S = 10.0, 2.0
LAST_MESSAGES_S = 0.2
COMMANDS = "platewatch/+/command"

log = logging.getLogger(__name__)


def is_listening(port: int, host: str = HOST) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((host, port)) == 0


@contextmanager
def embedded_broker(port: int) -> Iterator[None]:
    from amqtt.broker import Broker  # noqa: PLC0415  (slow to import)
    from amqtt.errors import BrokerError  # noqa: PLC0415

    for noisy in ("amqtt", "transitions", "asyncio"):
        logging.getLogger(noisy).setLevel(logging.CRITICAL)
    config = {
        "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }

    class TrialBroker(Broker):  # type: ignore[misc]
        async def _handle_message_delivery(self, session: Any, handler: Any, arrival: asyncio.Future[Any]) -> Any:
            """MQTT 3.1.1 would pass a retained command on without its flag, and the station would obey it."""
            message = arrival.result()
            if message and message.publish_packet.retain_flag and topic_matches_sub(COMMANDS, message.topic):
                if message.data:
                    log.warning(RETAINED_IS_IGNORED, message.topic)
                return True
            return await super()._handle_message_delivery(session, handler, arrival)

        async def _publish_retained_messages_for_subscription(
            self, subscription: tuple[str, int], session: Any
        ) -> None:
            """amqtt 0.12 sends each new client the retained messages of every other client's subscriptions."""
            if any(holder is session for holder, _ in self._subscriptions.get(subscription[0], [])):
                await super()._publish_retained_messages_for_subscription(subscription, session)

    async def start() -> Broker:
        broker = TrialBroker(config)
        await broker.start()
        return broker

    async def stop(broker: Broker) -> None:
        await asyncio.sleep(LAST_MESSAGES_S)  # for what is on its way to subscribers
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(broker.shutdown(), STOP_TIMEOUT_S)

    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
    thread.start()
    try:
        try:
            broker = asyncio.run_coroutine_threadsafe(start(), loop).result(START_TIMEOUT_S)
        except BrokerError as error:
            if not is_listening(port):  # unless another station has just started one
                raise UserError(f"No broker can be started on port {port} ({error}). Name one with --mqtt.") from None
            yield
            return
        try:
            yield
        finally:
            asyncio.run_coroutine_threadsafe(stop(broker), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
