"""What the dashboard answers, path by path."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from platewatch.deploy.dashboard.board import Board
from platewatch.deploy.dashboard.content import describe, picture
from platewatch.deploy.dashboard.metrics import StationMetrics
from platewatch.deploy.dashboard.web_server import json_body
from platewatch.deploy.outputs.commands import MAX_COMMAND_BYTES
from platewatch.deploy.outputs.messages import Reply

ANSWERED_WITHIN_S = 5.0


def routes(boards: Sequence[Board], has_pages: bool) -> list[BaseRoute]:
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
        body = await json_body(request, MAX_COMMAND_BYTES)
        if board.inbox and board.reading:
            board.inbox.receive(body, answered.set_result)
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
