"""One process: its stations, and the models, broker and web server that they share."""

import importlib.util
import logging
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import cv2

from platewatch.deploy.cameras.devices import device_named
from platewatch.deploy.cameras.live import NoPicture
from platewatch.deploy.cameras.sources import NO_CAMERA
from platewatch.deploy.choices import Trigger
from platewatch.deploy.dashboard.board import Board
from platewatch.deploy.dashboard.site import Site
from platewatch.deploy.errors import UserError, require_extra
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.inference.tensorrt.builder import STOPPING
from platewatch.deploy.outputs.embedded_broker import embedded_broker, is_listening
from platewatch.deploy.records.seat_plan import SeatPlanFile
from platewatch.deploy.station.broker_settings import broker_address
from platewatch.deploy.station.models import open_recogniser
from platewatch.deploy.station.settings import Settings, secret_from
from platewatch.deploy.station.startup import Shared, run_station

RETRY_AFTER_S = 3.0
WEB_LIBRARIES = ("starlette", "uvicorn", "prometheus_client")

log = logging.getLogger(__name__)


def run_device(settings: Settings) -> None:
    stations = settings.of_each_station()
    address = broker_address(settings)
    for station in stations:
        if station.source is None and settings.stations:
            raise UserError(f"The station {station.station!r} has no source. Give it one.")
        if station.source == NO_CAMERA and station.trigger is not Trigger.REQUEST:
            raise UserError(f"--source {NO_CAMERA} needs --trigger request, whose requests can bring their own images.")
    boards = [Board(station.station or "") for station in stations]
    site = site_of(settings, boards)
    with ExitStack() as parts:
        segmenter = Segmenter(settings.model, settings.backend, settings.precision, cameras=len(stations))
        parts.callback(segmenter.close)
        recogniser = parts.enter_context(open_recogniser(settings, len(stations)))
        naming = parts.enter_context(ThreadPoolExecutor(1, "naming"))
        once = threading.Lock()

        def open_services() -> None:
            """Only once a station is ready, so that a mistake in its settings is all that is said."""
            if once.acquire(blocking=False):
                serve_web(settings, site, parts, "0" if _shows_demo(settings) else None)
                if address and settings.mqtt is None and not is_listening(address.port):
                    parts.enter_context(embedded_broker(address.port))
                    log.info("No broker answers on %s, so one runs inside this process until it stops.", address)

        stop = parts.enter_context(stop_on_signals())
        shared = Shared(segmenter, recogniser, naming, stop, open_services, len(stations) == 1, site.seat_plan)
        if shared.is_alone:
            run_station(stations[0], shared, boards[0])
        else:
            open_services()
            _run_side_by_side(stations, shared, boards)


def site_of(settings: Settings, boards: list[Board]) -> Site:
    seat_plan = SeatPlanFile(settings.seat_plan) if settings.seat_plan else None
    return Site(boards, settings.meal_times_by_station(), seat_plan, settings.state_dir)


def _shows_demo(settings: Settings) -> bool:
    is_demo = settings.source is None and not settings.stations and settings.realtime is not False
    return is_demo and settings.jsonl != "-" and all(map(importlib.util.find_spec, WEB_LIBRARIES))


def serve_web(settings: Settings, site: Site, parts: ExitStack, default_place: str | None) -> None:
    dashboard = default_place if settings.dashboard is None else settings.dashboard
    for place, has_pages in ((dashboard, True), (settings.metrics, False)):
        if place and place.lower() != "off":
            require_extra("dashboard", *WEB_LIBRARIES)
            from platewatch.deploy.dashboard.routes import routes  # noqa: PLC0415  (an extra)
            from platewatch.deploy.dashboard.web_server import serving  # noqa: PLC0415

            password = secret_from(settings.dashboard_password, settings.dashboard_password_file)
            url = parts.enter_context(serving(place, password, routes(site, has_pages)))
            log.info("%s", f"Dashboard: {url}" if has_pages else f"Metrics: {url}metrics")


def _run_side_by_side(stations: Sequence[Settings], shared: Shared, boards: Sequence[Board]) -> None:
    cv2.setNumThreads(1)  # the cameras keep the cores busy already

    def keep_running(settings: Settings, board: Board) -> bool:
        """A camera is tried again for as long as it fails. A recording is played once."""
        while True:
            is_live = False
            try:
                is_live = settings.source == NO_CAMERA or device_named(settings.source or "") is not None
                run_station(settings, shared, board)
                return True
            except Exception as error:  # whatever it is, the other stations go on
                problem = str(error) if isinstance(error, UserError) else f"It failed with {type(error).__name__}."
                if problem != board.problem:
                    log.error("%s: %s%s", settings.station, problem, " Trying again." * is_live)
                board.problem = problem
                board.has_no_camera = isinstance(error, NoPicture)
            if not is_live or shared.stop.wait(RETRY_AFTER_S):
                return is_live

    with ThreadPoolExecutor(len(stations), "station") as threads:
        results = list(threads.map(keep_running, stations, boards))
    failed = [board.name for board, succeeded in zip(boards, results, strict=True) if not succeeded]
    if failed:
        raise UserError(f"These stations failed: {', '.join(failed)}. The cause of each is above.")


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    earlier = {number: signal.signal(number, lambda *_: STOPPING.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield STOPPING
    finally:
        STOPPING.clear()
        for number, handler in earlier.items():
            signal.signal(number, handler)
