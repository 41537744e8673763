"""Running a station on its source, and taking it apart again in the right order."""

import logging
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from platewatch.deploy.cameras.live import NoPicture
from platewatch.deploy.cameras.preparing import preparer
from platewatch.deploy.cameras.sources import NO_CAMERA, Source, open_source
from platewatch.deploy.dashboard.board import Board
from platewatch.deploy.errors import UserError
from platewatch.deploy.explain.explainer import Explainer
from platewatch.deploy.files import default_state_folder
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.inference.tensorrt.builder import BuildStopped
from platewatch.deploy.outputs.recorder import Recorder
from platewatch.deploy.outputs.terminal import TerminalView
from platewatch.deploy.perception.recogniser import Recogniser
from platewatch.deploy.records.seat_plan import SeatPlanFile
from platewatch.deploy.records.uptime import note_no_camera
from platewatch.deploy.station.broker_settings import broker_address
from platewatch.deploy.station.models import Models
from platewatch.deploy.station.settings import Settings
from platewatch.deploy.station.watchdog import Watchdog
from platewatch.deploy.station.wiring import connect, new_station, pace_of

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
    seat_plan: SeatPlanFile | None


def run_station(settings: Settings, shared: Shared, board: Board) -> None:
    try:
        with suppress(BuildStopped):
            _run(settings, shared, board)
    except NoPicture:
        with suppress(UserError, OSError):  # the camera is the cause to name
            note_no_camera(settings.state_dir or default_state_folder(), settings.station or socket.gethostname())
        raise


def _run(settings: Settings, shared: Shared, board: Board) -> None:
    segmenter, address = shared.segmenter, broker_address(settings)
    models = Models.of(settings, segmenter, shared.recogniser)
    with ExitStack() as parts:
        prepare = preparer(segmenter.resize, pace_of(settings))
        source = parts.enter_context(open_source(settings.source, settings.fps, settings.realtime, prepare))
        if settings.source != NO_CAMERA:
            models.viewer.placement.require_fit(source.first_image)
        explainer = parts.enter_context(_explainer(settings, source, segmenter))
        station = new_station(
            parts,
            settings,
            models,
            source.kind,
            shared.naming,
            keeps_outbox=address is not None,
            seat_plan=shared.seat_plan,
        )
        segmenter.prepare_for(source.first_image)
        segmenter.class_map(segmenter.resize(source.first_image))
        segmenter.may_build = False
        terminal = TerminalView(shared.is_alone and settings.jsonl != "-", names_station=not shared.is_alone)
        station.listeners += [parts.enter_context(closing(terminal)).show, board.show, Watchdog().beat]
        if settings.record:
            recorder = Recorder(settings.record, source.first_image, settings.record_s)
            station.listeners.append(parts.enter_context(closing(recorder)).add)
        if explainer:
            station.listeners.append(explainer.add)
        name = station.pipeline.stamper.station
        assert station.journal
        board.connect(name, models.viewer, station.inbox.receive, station.journal.folder)
        shared.open_services()
        if address:
            connect(parts, station, settings, address)
            board.broker = station.mqtt
        topics = f"platewatch/{name}/# on {address}" if address else "off"
        log.info("Source: %s (%s). Backend: %s. MQTT: %s.", source.name, source.kind, segmenter.description, topics)
        station.run(source.frames, shared.stop)


def _explainer(settings: Settings, source: Source, segmenter: Segmenter) -> AbstractContextManager[Explainer | None]:
    if settings.explain is None:
        return nullcontext()
    if source.kind == "live":
        raise UserError("--explain is for a recording. Make one with --record, and give it as --source.")
    if settings.source and settings.explain.resolve() == Path(settings.source).expanduser().resolve():
        raise UserError("The pictures of --explain would become frames of the recording. Name another folder.")
    return closing(Explainer(settings.explain, segmenter.classes))
