"""Keeping a device's journal and the hub's in step: amendments go down, and history comes up."""

import logging
import math
import sqlite3
import uuid
from dataclasses import dataclass
from datetime import datetime

from pydantic import ValidationError

from platewatch.deploy.outputs.amendments import AMENDMENT
from platewatch.deploy.outputs.messages import Command, Reply
from platewatch.deploy.records.history import store_history

ASK_EVERY_S = 45.0  # so that a report never takes a station that watches for one that has stopped
ANSWERED_WITHIN_S, REFUSED_WAIT_S = 15.0, 600.0
OWED = """SELECT number, message FROM amendments WHERE number > ? AND (station = ? OR station IS NULL)
    ORDER BY number LIMIT 1"""

log = logging.getLogger(__name__)


@dataclass
class DeviceSync:
    """One command at a time. Its place is stored with what it brings, so a restart loses and skips nothing."""

    station: str
    since: str | None = None
    delivered: int = 0  # the number of the last amendment that the device has taken
    _asked: tuple[str, int | None] | None = None  # the command's id, and the number of its amendment
    _free_s: float = -math.inf
    _due_s: float = -math.inf
    _refusal: str | None = None

    def hurry(self) -> None:
        self._due_s = -math.inf

    def start_anew(self) -> None:
        self._due_s = self._free_s = -math.inf

    def next_command(self, database: sqlite3.Connection, now_s: float) -> Command | None:
        if now_s < self._free_s:
            return None
        command_id, number, fields = f"hub-{uuid.uuid4()}", None, dict[str, object]()
        if owed := database.execute(OWED, (self.delivered, self.station)).fetchone():
            try:
                number, fields = owed[0], {"command": "amend", "amendment": AMENDMENT.validate_json(owed[1])}
            except ValidationError:
                self.delivered = owed[0]
                return None
        elif now_s >= self._due_s:
            self._due_s = now_s + ASK_EVERY_S
            fields = {"command": "history", "since": self.since and datetime.fromisoformat(self.since)}
        else:
            return None
        self._asked, self._free_s = (command_id, number), now_s + ANSWERED_WITHIN_S
        return Command.model_validate({"id": command_id, **fields})

    def note_reply(self, database: sqlite3.Connection, reply: Reply, now_s: float) -> None:
        if not self._asked or reply.id != self._asked[0]:
            return
        if not reply.ok:
            if reply.error != self._refusal:
                log.warning(
                    "%s refuses the hub (%s). If it runs an earlier release, upgrade it.", self.station, reply.error
                )
            self._free_s, self._refusal = now_s + REFUSED_WAIT_S, reply.error
            return
        since, delivered = self.since, self._asked[1] or self.delivered
        with database:
            if reply.history:
                store_history(database, self.station, reply.history)
                since = reply.history.next_since.isoformat()
            update = "UPDATE devices SET since = ?, delivered = ? WHERE station = ?"
            database.execute(update, (since, delivered, self.station))
        self.since, self.delivered, self._asked, self._free_s, self._refusal = since, delivered, None, now_s, None
        if not reply.history or reply.history.has_more:
            self.hurry()
