"""A broker inside this process, on loopback only, for demos and trials."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from platewatch.deploy.errors import UserError

HOST = "127.0.0.1"
START_TIMEOUT_S, STOP_TIMEOUT_S = 10.0, 2.0
LAST_MESSAGES_S = 0.2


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

    class OwnTopicsOnly(Broker):  # type: ignore[misc]
        """amqtt 0.12 sends each new client the retained messages of every other client's subscriptions."""

        async def _publish_retained_messages_for_subscription(
            self, subscription: tuple[str, int], session: Any
        ) -> None:
            if any(holder is session for holder, _ in self._subscriptions.get(subscription[0], [])):
                await super()._publish_retained_messages_for_subscription(subscription, session)

    async def start() -> Broker:
        broker = OwnTopicsOnly(config)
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
