"""Commands on their way from the MQTT thread to the loop. Nothing that arrives here can hurt the station."""

import json
import threading
from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import ValidationError

from deploy.clock import steady_s
from deploy.errors import describe_invalid
from deploy.outputs.messages import Command, Reply
from deploy.outputs.stamping import Stamper

MAX_COMMAND_BYTES = 4096
MAX_PER_S = 30  # carried out; as many again are refused with a reply, and the rest are dropped
REMEMBERED_IDS = 2000


@dataclass(frozen=True)
class Request:
    command: Command
    received_s: float


class Inbox:
    def __init__(self, stamper: Stamper, send: Callable[[Reply], None]) -> None:
        self._stamper, self._send = stamper, send
        self._lock = threading.Lock()
        self._waiting: deque[Request] = deque()
        self._replies: OrderedDict[str | int, Reply | None] = OrderedDict()
        self._second, self._count = 0, 0

    def receive(self, payload: bytes) -> None:
        now_s = steady_s()
        self._count = self._count + 1 if int(now_s) == self._second else 1
        self._second = int(now_s)
        if self._count > 2 * MAX_PER_S:
            return
        if len(payload) > MAX_COMMAND_BYTES:
            self._refuse(None, f"the command is over {MAX_COMMAND_BYTES} bytes")
            return
        try:
            command = Command.model_validate_json(payload)
        except ValidationError as error:
            self._refuse(_id_in(payload), f"not a valid command ({describe_invalid(error)})")
            return
        with self._lock:
            if command.id in self._replies:
                if earlier := self._replies[command.id]:
                    self._send(earlier)
            elif self._count > MAX_PER_S or len(self._waiting) >= MAX_PER_S:
                self._refuse(command.id, f"too many commands; the limit is {MAX_PER_S} a second")
            else:
                self._waiting.append(Request(command, now_s))
                self._replies[command.id] = None
                if len(self._replies) > REMEMBERED_IDS:
                    self._replies.popitem(last=False)

    def take(self, received_by_s: float) -> list[Command]:
        """The commands that came before a frame was captured, so that none is answered from an older view."""
        taken = []
        with self._lock:
            while self._waiting and self._waiting[0].received_s <= received_by_s:
                taken.append(self._waiting.popleft().command)
        return taken

    def answer(self, reply: Reply) -> None:
        with self._lock:
            if reply.id is not None and reply.id in self._replies:
                self._replies[reply.id] = reply
        self._send(reply)

    def _refuse(self, command_id: str | int | None, error: str) -> None:
        self._send(
            Reply(station=self._stamper.station, source=self._stamper.source, id=command_id, ok=False, error=error)
        )


def _id_in(payload: bytes) -> str | int | None:
    """So that the sender of a faulty command can tell that the refusal is theirs."""
    try:
        return Command(id=json.loads(payload)["id"], command="measure").id
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
