"""Putting a station together from its settings, and taking it apart again in the right order."""

import errno
import hashlib
import logging
import signal
import socket
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_state_path

from deploy.assets import STARTER_MODEL
from deploy.cameras.preparing import Preparer
from deploy.cameras.sources import Source, open_source
from deploy.clock import Clock
from deploy.errors import UserError
from deploy.inference.segmenter import Segmenter
from deploy.meal.tracker import MealTracker
from deploy.outputs.broker_address import BrokerAddress, broker_address
from deploy.outputs.embedded_broker import embedded_broker, is_listening
from deploy.outputs.journal import Journal
from deploy.outputs.json_lines import JsonLines
from deploy.outputs.mqtt import MqttLink
from deploy.outputs.stamping import Stamper
from deploy.outputs.terminal import TerminalView
from deploy.reader import MealReader
from deploy.settings import Settings
from deploy.station import Station

FIRST_CONNECTION_S = 2.0

log = logging.getLogger(__name__)


def run_station(settings: Settings) -> None:
    address = broker_address(settings)
    with ExitStack() as parts:
        segmenter = parts.enter_context(
            closing(Segmenter(settings.model or STARTER_MODEL, settings.backend, settings.precision))
        )
        prepare = Preparer(segmenter.resize, skips_unchanged=not settings.every_frame)
        source = parts.enter_context(open_source(settings.source, settings.fps, settings.realtime, prepare))
        is_live = source.kind == "live"
        # Building an engine takes minutes, so it is done before anything says that the station is online.
        segmenter.class_map(segmenter.resize(source.first_image))
        stop = parts.enter_context(_stop_on_signals())
        stamper = Stamper(
            settings.station or (socket.gethostname() if is_live else source.kind), source.kind, Clock(is_live)
        )
        folder = parts.enter_context(_state_folder(settings, source, stamper.station))
        json_lines = parts.enter_context(closing(JsonLines(settings.jsonl, is_live))) if settings.jsonl else None
        journal = parts.enter_context(closing(Journal(folder, stamper, keeps_outbox=address is not None)))
        mqtt = None
        if address:
            if settings.mqtt is None and not is_listening(address.port):
                parts.enter_context(embedded_broker(address.port))
                log.info("No broker answers on %s, so one runs inside this process until it stops.", address)
            mqtt = parts.enter_context(_connected(address, folder, stamper, journal))
        topics = f"platewatch/{stamper.station}/# on {address}" if address else "off"
        log.info("Source: %s (%s). Backend: %s. MQTT: %s.", source.name, source.kind, segmenter.description, topics)
        reader = MealReader(segmenter, MealTracker(settings.rules, journal.previous_meal()), not settings.every_frame)
        terminal = parts.enter_context(closing(TerminalView(may_animate=settings.jsonl != "-")))
        Station(reader, stamper, journal, mqtt, json_lines, terminal).run(source.frames, stop)


@contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    stop = threading.Event()
    earlier = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def _state_folder(settings: Settings, source: Source, station: str) -> Iterator[Path]:
    """A demo or replay stays out of the real journal unless it is told otherwise."""
    if settings.state_dir is None and source.kind != "live":
        with tempfile.TemporaryDirectory(prefix="platewatch-") as temporary:
            yield Path(temporary)
        return
    folder = settings.state_dir or user_state_path("platewatch")
    lock = FileLock(folder / f"station-{_short_hash(station)}.lock", blocking=False)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise UserError(f"The station {station!r} is already running on {folder}. Stop it, or set --station.") from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):  # the journal reports a full disk, and readings go on
            raise UserError(f"The state folder {folder} cannot be used: {error.strerror}. Set --state-dir.") from None
    try:
        yield folder
    finally:
        lock.release()


@contextmanager
def _connected(address: BrokerAddress, folder: Path, stamper: Stamper, journal: Journal) -> Iterator[MqttLink]:
    # The same after a restart, so that the old connection is taken over; never the same on two devices.
    client_id = "platewatch" + _short_hash(
        f"{uuid.getnode()} {socket.gethostname()} {folder.resolve()} {stamper.station}"
    )
    with closing(MqttLink(address, client_id, stamper, journal)) as link:
        if stamper.source != "live":
            link.wait_for_first_try(FIRST_CONNECTION_S)
        yield link


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
