"""Putting a station together from its settings, and taking it apart again in the right order."""

import errno
import hashlib
import logging
import socket
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from platewatch.deploy.cameras.preparing import preparer
from platewatch.deploy.cameras.skipping import Pace
from platewatch.deploy.cameras.sources import NO_CAMERA, Source, open_source
from platewatch.deploy.choices import Trigger
from platewatch.deploy.clock import Clock
from platewatch.deploy.dashboard.board import Board
from platewatch.deploy.errors import UserError
from platewatch.deploy.explain.explainer import Explainer
from platewatch.deploy.files import default_state_folder
from platewatch.deploy.inference.backend import Backend
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.outputs.commands import Inbox
from platewatch.deploy.outputs.json_lines import JsonLines
from platewatch.deploy.outputs.mqtt import MqttLink
from platewatch.deploy.outputs.recorder import Recorder
from platewatch.deploy.outputs.stamping import Stamper
from platewatch.deploy.outputs.terminal import TerminalView
from platewatch.deploy.perception.recogniser import Recogniser
from platewatch.deploy.perception.viewer import Viewer
from platewatch.deploy.records.journal import Journal
from platewatch.deploy.station.broker_settings import broker_address
from platewatch.deploy.station.loop import Listener, Station
from platewatch.deploy.station.namer import NamingQueue, namer_for
from platewatch.deploy.station.picking import Picker
from platewatch.deploy.station.pipeline import Pipeline
from platewatch.deploy.station.placement import read_placement
from platewatch.deploy.station.settings import Settings
from platewatch.deploy.station.watchdog import Watchdog

FIRST_CONNECTION_S = 2.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shared:
    """What the stations of one device have in common."""

    segmenter: Segmenter
    recogniser: Recogniser | None
    naming: Executor
    stop: threading.Event
    open_services: Callable[[], None]  # the embedded broker and the dashboard
    is_alone: bool


def run_station(settings: Settings, shared: Shared, board: Board) -> None:
    segmenter = shared.segmenter
    address = broker_address(settings)
    is_on_request = settings.trigger is Trigger.REQUEST
    pace = Pace.ON_REQUEST if is_on_request else Pace.EVERY_FRAME if settings.every_frame else Pace.ON_CHANGE
    viewer = Viewer(segmenter, read_placement(settings), settings.basis)
    namer = namer_for(settings, shared.recogniser, segmenter)
    with ExitStack() as parts:
        prepare = preparer(segmenter.resize, pace)
        source = parts.enter_context(open_source(settings.source, settings.fps, settings.realtime, prepare))
        is_live, has_camera = source.kind == "live", settings.source != NO_CAMERA
        if has_camera:
            viewer.placement.require_fit(source.first_image)
        explainer = parts.enter_context(_explainer(settings, source, segmenter))
        name = settings.station or (socket.gethostname() if is_live else source.kind)
        stamper = Stamper(name, source.kind, Clock(is_live), "amount" if viewer.weighs else "area")
        folder = parts.enter_context(_state_folder(settings, source, name))
        json_lines = parts.enter_context(closing(JsonLines(settings.jsonl, is_live))) if settings.jsonl else None
        journal = parts.enter_context(closing(Journal(folder, stamper, keeps_outbox=address is not None)))
        naming = NamingQueue(namer, shared.naming, is_live) if namer else None
        pipeline = Pipeline(viewer, settings.rules, stamper, pace, journal.previous_meal(), naming)
        picker = Picker(viewer, settings.rules)
        # Building an engine takes minutes, so it is done before anything says that the station is online.
        segmenter.class_map(segmenter.resize(source.first_image))
        if is_on_request or settings.pieces or segmenter.backend is Backend.TENSORRT:
            pipeline.search.load()
            picker.finder.load()
        if namer and namer.recogniser.backend is Backend.TENSORRT:
            namer.recogniser.prepare()
        terminal = TerminalView(shared.is_alone and settings.jsonl != "-", names_station=not shared.is_alone)
        listeners: list[Listener] = [parts.enter_context(closing(terminal)).show, board.show, Watchdog().beat]
        if settings.record:
            recorder = Recorder(settings.record, source.first_image, settings.record_s)
            listeners.append(parts.enter_context(closing(recorder)).add)
        if explainer:
            listeners.append(explainer.add)
        inbox, mqtt = Inbox(stamper, is_on_request, has_camera), None
        board.connect(name, viewer, inbox, folder)
        shared.open_services()
        if address:
            link = MqttLink(address, _client_id(folder, name), stamper, journal, inbox, settings.home_assistant)
            board.mqtt = mqtt = parts.enter_context(closing(link))
            if not is_live:
                link.wait_for_first_try(FIRST_CONNECTION_S)
        topics = f"platewatch/{name}/# on {address}" if address else "off"
        log.info("Source: %s (%s). Backend: %s. MQTT: %s.", source.name, source.kind, segmenter.description, topics)
        publishes_pieces = settings.pieces and mqtt is not None and not is_on_request
        station = Station(pipeline, picker, journal, inbox, mqtt, json_lines, listeners, publishes_pieces)
        station.run(source.frames, shared.stop)


def _explainer(settings: Settings, source: Source, segmenter: Segmenter) -> AbstractContextManager[Explainer | None]:
    if settings.explain is None:
        return nullcontext()
    if source.kind == "live":
        raise UserError("--explain is for a recording. Make one with --record, and give it as --source.")
    if settings.source and settings.explain.resolve() == Path(settings.source).expanduser().resolve():
        raise UserError("The pictures of --explain would become frames of the recording. Name another folder.")
    return closing(Explainer(settings.explain, segmenter.classes))


@contextmanager
def _state_folder(settings: Settings, source: Source, station: str) -> Iterator[Path]:
    """A demo or replay stays out of the real journal unless it is told otherwise."""
    if settings.state_dir is None and source.kind != "live":
        with tempfile.TemporaryDirectory(prefix="platewatch-") as temporary:
            yield Path(temporary)
        return
    folder = settings.state_dir or default_state_folder()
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


def _client_id(folder: Path, station: str) -> str:
    """The same after a restart, so that the old connection is taken over; never the same on two devices."""
    return "platewatch" + _short_hash(f"{uuid.getnode()} {socket.gethostname()} {folder.resolve()} {station}")


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
