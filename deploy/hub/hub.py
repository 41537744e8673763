"""`platewatch hub`. Readings go straight to the boards; all that is stored goes through one thread."""

import gc
import logging
import math
import queue
import sqlite3
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from paho.mqtt.client import MQTTMessage
from pydantic import ValidationError

from platewatch.deploy.clock import EARLIEST_PLAUSIBLE_S, steady_s
from platewatch.deploy.dashboard.board import Board
from platewatch.deploy.dashboard.site import Site
from platewatch.deploy.errors import UserError
from platewatch.deploy.hub.link import HubLink
from platewatch.deploy.hub.sync import DeviceSync
from platewatch.deploy.outputs.broker_address import BrokerAddress
from platewatch.deploy.outputs.commands import Send
from platewatch.deploy.outputs.messages import Command, Event, Reading, Reply
from platewatch.deploy.records.erasing import RETENTION_EVERY_S, erase_old
from platewatch.deploy.records.history import store_meals
from platewatch.deploy.records.journal_file import open_journal_file
from platewatch.deploy.records.seat_plan import note_seats
from platewatch.deploy.station.broker_settings import broker_address
from platewatch.deploy.station.device import serve_web, site_of, stop_on_signals
from platewatch.deploy.station.settings import Settings
from platewatch.deploy.station.wiring import HUB, client_id_of, state_folder

DEFAULT_DASHBOARD = "8080"
LOOK_EVERY_S = 1.0
YOUNG_OBJECTS = 500_000  # a page makes so many, in no cycle; collecting them as usual takes a fifth of its time
MAX_TABLES, MAX_TAPS_WAITING = 2000, 200

log = logging.getLogger(__name__)


def run_hub(settings: Settings) -> None:
    if (address := broker_address(settings)) is None:
        raise UserError("A hub needs a broker. Set --mqtt mqtt://HOST:PORT.")
    gc.set_threshold(YOUNG_OBJECTS)
    with ExitStack() as parts:
        site = site_of(settings, [])
        site.folder = folder = parts.enter_context(state_folder(settings, True, HUB))
        hub = parts.enter_context(closing(Hub(site, folder, address, settings.keep_days)))
        serve_web(settings, site, parts, DEFAULT_DASHBOARD)
        hub.run(parts.enter_context(stop_on_signals()))


class Hub:
    def __init__(self, site: Site, folder: Path, address: BrokerAddress, keep_days: int | None) -> None:
        self._site, self._folder, self._keep_days = site, folder, keep_days
        self._database = open_journal_file(folder)
        self._link = HubLink(address, client_id_of(folder, HUB), self._hear)
        self._jobs = queue.SimpleQueue[Callable[[], None]]()
        self._boards, self._syncs = dict[str, Board](), dict[str, DeviceSync]()
        self._taps = OrderedDict[tuple[str, object], Send]()  # the page's commands that await their reply
        self._looked_s = self._pruned_s = -math.inf
        site.remove = lambda station: self._jobs.put(partial(self._remove, station))
        for (station,) in self._database.execute("SELECT station FROM devices WHERE removed_s IS NULL").fetchall():
            self._add(station)

    def run(self, stop: threading.Event) -> None:
        self._link.open()
        while not stop.is_set():
            with suppress(queue.Empty):
                self._persist(self._jobs.get(timeout=LOOK_EVERY_S / 4), stop)
            if steady_s() - self._looked_s >= LOOK_EVERY_S:
                self._looked_s = steady_s()
                self._persist(self._look_round, stop)

    def close(self) -> None:
        self._link.close()
        self._database.close()

    def _persist(self, job: Callable[[], None], stop: threading.Event) -> None:
        """An event is acknowledged only once it is stored, so the broker holds the rest meanwhile."""
        has_failed = False
        while not stop.is_set():
            try:
                return job()
            except sqlite3.OperationalError as error:
                if not has_failed:
                    log.error("The journal in %s cannot be written (%s). Trying again.", self._folder, error)
                has_failed = True
                stop.wait(LOOK_EVERY_S)
            except sqlite3.DatabaseError:
                raise UserError(f"The journal in {self._folder} is damaged. Start again, for a new file.") from None
        return None

    def _hear(self, station: str, leaf: str, message: MQTTMessage) -> None:
        """On the link's thread."""
        payload, board = bytes(message.payload), self._boards.get(station)
        if leaf == "event":
            self._jobs.put(partial(self._store, station, message))
        elif leaf == "availability" and payload == b"online":
            self._jobs.put(partial(self._greet, station))
        with suppress(ValidationError):
            if leaf == "state" and board and not message.retain:
                board.note(Reading.model_validate_json(payload))
            elif leaf == "reply" and board:
                reply = Reply.model_validate_json(payload)
                if send := self._taps.pop((station, reply.id), None):
                    send(reply)
                else:
                    self._jobs.put(partial(self._note_reply, station, reply))

    def _tap(self, station: str, command: bytes, send: Send) -> None:
        self._taps[station, Command.model_validate_json(command).id] = send
        if len(self._taps) > MAX_TAPS_WAITING:
            self._taps.popitem(last=False)
        self._link.send(station, command)

    def _add(self, station: str) -> None:
        with self._database as database:
            upsert = (
                "INSERT INTO devices VALUES (?, NULL, 0, NULL) ON CONFLICT (station) DO UPDATE SET removed_s = NULL"
            )
            database.execute(upsert, (station,))
            place = database.execute("SELECT since, delivered FROM devices WHERE station = ?", (station,)).fetchone()
            heard_s = database.execute("SELECT max(until_s) FROM uptime WHERE station = ?", (station,)).fetchone()[0]
        self._syncs[station] = DeviceSync(station, *place)
        board = Board(station, send=partial(self._tap, station), broker=self._link, state_folder=self._folder)
        board.heard_s = heard_s
        self._boards[station] = board
        self._site.boards.append(board)

    def _greet(self, station: str) -> None:
        if station not in self._boards and len(self._boards) < MAX_TABLES:
            self._add(station)
        if sync := self._syncs.get(station):
            sync.start_anew()

    def _remove(self, station: str) -> None:
        with self._database as database:
            database.execute("UPDATE devices SET removed_s = ? WHERE station = ?", (time.time(), station))
        if board := self._boards.pop(station, None):
            self._site.boards.remove(board)
            del self._syncs[station]

    def _store(self, station: str, message: MQTTMessage) -> None:
        try:
            event = Event.model_validate_json(message.payload)
        except ValidationError:
            event = None
        # The access list vouches for the topic, and not for what is in the message.
        if event and event.station == station:
            with self._database as database:
                store_meals(database, [event])
            if station in self._boards:
                self._boards[station].recent = None
                self._syncs[station].hurry()
        else:
            log.warning("A message on the event topic of %r is not one of its events, and is left out.", station)
        self._link.acknowledge(message)

    def _note_reply(self, station: str, reply: Reply) -> None:
        if sync := self._syncs.get(station):
            sync.note_reply(self._database, reply, steady_s())
            self._boards[station].recent = None
            self._ask(sync)

    def _ask(self, sync: DeviceSync) -> None:
        if self._boards[sync.station].reading and (command := sync.next_command(self._database, steady_s())):
            self._link.send(sync.station, command.model_dump_json(exclude_none=True).encode())

    def _look_round(self) -> None:
        plan, is_dated = self._site.seat_plan, time.time() > EARLIEST_PLAUSIBLE_S
        with self._database as database:
            for station in self._syncs if is_dated else ():
                note_seats(database, station, plan.seats_at(station) if plan else [])
        for sync in self._syncs.values():
            self._ask(sync)
        if self._keep_days and steady_s() - self._pruned_s > RETENTION_EVERY_S:
            self._pruned_s = steady_s()
            erase_old(self._folder, self._keep_days)
