"""What the dashboard answers, path by path."""

import asyncio
from concurrent.futures import Future
from pathlib import Path

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from platewatch.deploy.dashboard.board import Board
from platewatch.deploy.dashboard.content import describe, picture, tiles
from platewatch.deploy.dashboard.metrics import StationMetrics
from platewatch.deploy.dashboard.record_routes import page, record_routes
from platewatch.deploy.dashboard.site import Site
from platewatch.deploy.dashboard.web_server import json_body
from platewatch.deploy.errors import UserError
from platewatch.deploy.outputs.commands import MAX_COMMAND_BYTES
from platewatch.deploy.outputs.messages import Reply
from platewatch.deploy.records.pages import render

ANSWERED_WITHIN_S = 5.0


# These are all on the server's one thread, so that many viewers cannot take more than one core from the stations.
def routes(site: Site, has_pages: bool) -> list[BaseRoute]:
    registry = CollectorRegistry()
    registry.register(StationMetrics(site.boards))
    ProcessCollector(registry=registry)

    async def metrics(_request: Request) -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    async def health(_request: Request) -> Response:
        faults = {board.name: board.faults for board in site.boards}
        return JSONResponse({"ok": not any(faults.values()), "faults": faults}, 503 if any(faults.values()) else 200)

    pages = [*record_routes(site), *_live_routes(site)] if has_pages else []
    return [Route("/metrics", metrics), Route("/health", health), *pages]


def _live_routes(site: Site) -> list[BaseRoute]:
    def board_of(request: Request) -> Board:
        if not (board := site.board(request.query_params.get("table", ""))):
            raise HTTPException(404)
        return board

    async def front(_request: Request) -> Response:
        return page("dashboard/templates/tables.html", "", residents=site.residents)

    async def style(_request: Request) -> Response:
        return Response(render("records/templates/report.css"), media_type="text/css")

    async def tables(request: Request) -> Response:
        """With several tables none is open until it is chosen, so that no name is typed for the wrong one."""
        board = site.boards[0] if len(site.boards) == 1 else site.board(request.query_params.get("table", ""))
        return JSONResponse({"tables": tiles(site), "table": board and describe(board, site)})

    async def view(request: Request) -> Response:
        jpeg = picture(board_of(request))
        return Response(jpeg, 200 if jpeg else 204, media_type="image/jpeg")

    async def command(request: Request) -> Response:
        body, board, answered = await json_body(request, MAX_COMMAND_BYTES), board_of(request), Future[Reply]()
        if board.send and board.reading:
            board.send(body, answered.set_result)
            if (await asyncio.wait([asyncio.wrap_future(answered)], timeout=ANSWERED_WITHIN_S))[0]:
                return Response(answered.result().model_dump_json(), media_type="application/json")
        return JSONResponse({"ok": False, "error": "the station does not answer"}, 503)

    async def remove(request: Request) -> Response:
        await json_body(request)
        if not site.remove or (board := board_of(request)).reading:
            raise UserError("Only a hub's table that has stopped can be removed.")
        site.remove(board.name)
        return JSONResponse({"ok": True})

    return [
        Route("/", front),
        Route("/report.css", style),
        Route("/tables", tables),
        Route("/view.jpg", view),
        Route("/command", command, methods=["POST"]),
        Route("/remove", remove, methods=["POST"]),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
