"""The parts of a station that do not depend on where its frames come from."""

import errno
import hashlib
import socket
import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from platewatch.deploy.cameras.skipping import Pace
from platewatch.deploy.cameras.sources import NO_CAMERA, SourceKind
from platewatch.deploy.choices import Trigger
from platewatch.deploy.clock import Clock
from platewatch.deploy.errors import UserError
from platewatch.deploy.files import default_state_folder
from platewatch.deploy.inference.backend import Backend
from platewatch.deploy.outputs.broker_address import BrokerAddress
from platewatch.deploy.outputs.commands import Inbox
from platewatch.deploy.outputs.json_lines import JsonLines
from platewatch.deploy.outputs.mqtt import MqttLink
from platewatch.deploy.outputs.stamping import Stamper
from platewatch.deploy.records.journal import Journal
from platewatch.deploy.records.seat_plan import SeatPlanFile
from platewatch.deploy.station.bookkeeper import Bookkeeper
from platewatch.deploy.station.loop import Station
from platewatch.deploy.station.models import Models
from platewatch.deploy.station.namer import NamingQueue
from platewatch.deploy.station.picking import Picker
from platewatch.deploy.station.pipeline import Pipeline
from platewatch.deploy.station.settings import Settings

FIRST_CONNECTION_S = 2.0
HUB = "#hub"  # no station can have this name


def pace_of(settings: Settings) -> Pace:
    if settings.trigger is Trigger.REQUEST:
        return Pace.ON_REQUEST
    return Pace.EVERY_FRAME if settings.every_frame else Pace.ON_CHANGE


def new_station(
    parts: ExitStack,
    settings: Settings,
    models: Models,
    kind: SourceKind,
    naming: Executor,
    *,
    keeps_journal: bool = True,
    keeps_outbox: bool,
    seat_plan: SeatPlanFile | None,
) -> Station:
    """It is not yet connected to a broker. `parts` takes it apart."""
    viewer, namer, pace, is_live = models.viewer, models.namer, pace_of(settings), kind == "live"
    is_on_request = pace is Pace.ON_REQUEST
    name = settings.station or (socket.gethostname() if is_live else kind)
    stamper = Stamper(name, kind, Clock(is_live), "amount" if viewer.weighs else "area")
    folder = parts.enter_context(state_folder(settings, is_live, name)) if keeps_journal else None
    json_lines = parts.enter_context(closing(JsonLines(settings.jsonl, is_live))) if settings.jsonl else None
    journal = parts.enter_context(closing(Journal(folder, stamper, keeps_outbox))) if folder else None
    # A request waits for its names, since it may ask for one food.
    queue = NamingQueue(namer, None if is_on_request else naming, is_live) if namer else None
    pipeline = Pipeline(viewer, settings.rules, stamper, pace, journal.previous_meal() if journal else None, queue)
    picker = Picker(viewer, settings.rules)
    # Building an engine takes minutes, so it is done before anything says that the station is online.
    if is_on_request or settings.pieces or viewer.segmenter.backend is Backend.TENSORRT:
        for part in (viewer, pipeline.search, picker.finder):
            part.load()
    if namer and (is_on_request or namer.recogniser.backend is Backend.TENSORRT):
        namer.recogniser.prepare()
    inbox = Inbox(stamper, is_on_request, has_camera=settings.source != NO_CAMERA)
    bookkeeper = parts.enter_context(closing(Bookkeeper(settings, pipeline.tracker, stamper, journal, seat_plan)))
    return Station(pipeline, picker, journal, inbox, bookkeeper, json_lines=json_lines)


def connect(parts: ExitStack, station: Station, settings: Settings, address: BrokerAddress) -> None:
    stamper, journal = station.pipeline.stamper, station.journal
    assert journal
    client_id = client_id_of(journal.folder, stamper.station)
    link = MqttLink(address, client_id, stamper, journal, station.inbox, settings.home_assistant)
    station.mqtt = parts.enter_context(closing(link))
    station.publishes_pieces = settings.pieces and not station.pipeline.is_on_request
    if stamper.source != "live":
        link.wait_for_first_try(FIRST_CONNECTION_S)


@contextmanager
def state_folder(settings: Settings, is_live: bool, station: str) -> Iterator[Path]:
    """A demo or replay stays out of the real journal unless it is told otherwise."""
    if settings.state_dir is None and not is_live:
        with tempfile.TemporaryDirectory(prefix="platewatch-") as temporary:
            yield Path(temporary)
        return
    folder = settings.state_dir or default_state_folder()
    lock = FileLock(folder / f"station-{_short_hash(station)}.lock", blocking=False)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        who, advice = ("A hub", "--state-dir") if station == HUB else (f"The station {station!r}", "--station")
        raise UserError(f"{who} is already running on {folder}. Stop it, or set {advice}.") from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):  # the journal reports a full disk, and readings go on
            raise UserError(f"The state folder {folder} cannot be used: {error.strerror}. Set --state-dir.") from None
    try:
        yield folder
    finally:
        lock.release()


def client_id_of(folder: Path, station: str) -> str:
    """The same after a restart, so that the old connection is taken over; never the same on two devices."""
    return "platewatch" + _short_hash(f"{uuid.getnode()} {socket.gethostname()} {folder.resolve()} {station}")


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
