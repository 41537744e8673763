"""The web server, on a thread of its own. It does no work until it is asked."""

import asyncio
import socket
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from platewatch.deploy.dashboard.board import Board
from platewatch.deploy.dashboard.content import describe, picture
from platewatch.deploy.dashboard.guard import LOOPBACK_NAMES, Guard
from platewatch.deploy.dashboard.metrics import StationMetrics
from platewatch.deploy.errors import UserError
from platewatch.deploy.outputs.commands import MAX_COMMAND_BYTES
from platewatch.deploy.outputs.messages import Reply

ANSWERED_WITHIN_S = 5.0


def _routes(boards: Sequence[Board], has_pages: bool) -> list[BaseRoute]:
    registry = CollectorRegistry()
    registry.register(StationMetrics(boards))
    ProcessCollector(registry=registry)

    def board_of(request: Request) -> Board:
        if request.path_params["number"] >= len(boards):
            raise HTTPException(404)
        return boards[int(request.path_params["number"])]

    # All on the server's one thread, so that many viewers cannot take more than one core from the stations.
    async def metrics(_request: Request) -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    async def health(_request: Request) -> Response:
        faults = {board.name: board.faults for board in boards}
        return JSONResponse({"ok": not any(faults.values()), "faults": faults}, 503 if any(faults.values()) else 200)

    async def stations(_request: Request) -> Response:
        return JSONResponse([describe(board) for board in boards])

    async def view(request: Request) -> Response:
        jpeg = picture(board_of(request))
        return Response(jpeg, 200 if jpeg else 204, media_type="image/jpeg")

    async def command(request: Request) -> Response:
        board, answered = board_of(request), Future[Reply]()
        # No form can send this type, and a script of another site would first have to ask.
        if request.headers.get("content-type", "").partition(";")[0] != "application/json":
            raise HTTPException(415)
        if int(request.headers.get("content-length", MAX_COMMAND_BYTES + 1)) > MAX_COMMAND_BYTES:
            raise HTTPException(413)
        if board.inbox and board.reading:
            board.inbox.receive(await request.body(), answered.set_result)
            if (await asyncio.wait([asyncio.wrap_future(answered)], timeout=ANSWERED_WITHIN_S))[0]:
                return Response(answered.result().model_dump_json(), media_type="application/json")
        return JSONResponse({"ok": False, "error": "the station does not answer"}, 503)

    pages = [
        Route("/stations", stations),
        Route("/stations/{number:int}/view.jpg", view),
        Route("/stations/{number:int}/command", command, methods=["POST"]),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return [Route("/metrics", metrics), Route("/health", health), *(pages if has_pages else [])]


@contextmanager
def serving(place: str, password: str | None, boards: Sequence[Board], has_pages: bool) -> Iterator[str]:
    """`place` is PORT or HOST:PORT. Yields the address to open."""
    with _listener(place, password is not None) as listener:
        app = Guard(Starlette(routes=_routes(boards, has_pages)), password)
        options = {"lifespan": "off", "ws": "none", "log_config": None, "log_level": "error", "proxy_headers": False}
        server = uvicorn.Server(uvicorn.Config(app, timeout_graceful_shutdown=1, **options))  # type: ignore[arg-type]
        thread = threading.Thread(target=server.run, args=([listener],), name="dashboard", daemon=True)
        host, port = listener.getsockname()[:2]
        thread.start()
        try:
            shown = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
            yield f"http://{shown}:{port}/"
        finally:
            server.should_exit = True
            thread.join(2)


def _listener(place: str, has_password: bool) -> socket.socket:
    try:
        url = urlsplit(f"//{place}" if ":" in place else f"//127.0.0.1:{place}")
        host, port = url.hostname, url.port
    except ValueError:
        host = port = None
    if not host or port is None:
        raise UserError("--dashboard and --metrics take PORT or HOST:PORT, such as 8080 or 0.0.0.0:8080.")
    if host not in LOOPBACK_NAMES and not has_password:
        raise UserError(f"Others could reach {host}:{port}, so it needs a password. Set PLATEWATCH_DASHBOARD_PASSWORD.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(f"Nothing can be served on {host}:{port}: {error.strerror}. Choose another port.") from None
