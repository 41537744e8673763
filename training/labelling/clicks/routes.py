"""`platewatch label --serve`."""

import signal
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from platewatch.deploy.dashboard.web_server import json_body, serving
from platewatch.deploy.progress import console
from platewatch.deploy.station.models import open_models
from platewatch.deploy.station.settings import Settings
from platewatch.training.labelling.clicks.labeller import ClickLabeller, Page, open_set
from platewatch.training.labelling.clicks.proposals import Proposer
from platewatch.training.labelling.clicks.sam import Point, Sam


class Change(BaseModel):
    points: Annotated[list[Point], Field(max_length=50)] = []
    choice: int = 0  # among SAM's outlines
    name: Annotated[str, Field(max_length=100)] = ""  # of a class


def _routes(labeller: ClickLabeller) -> list[BaseRoute]:
    # All on the server's one thread, so changes are made in the order of the clicks.
    def posted(path: str, change: Callable[[int, Change], Page]) -> Route:
        async def answer(request: Request) -> Response:
            asked = Change.model_validate_json(await json_body(request))
            return JSONResponse(change(request.path_params["number"], asked))

        return Route(f"/photos/{{number:int}}/{path}", answer, methods=["POST"])

    async def picture(request: Request) -> Response:
        jpeg = labeller.picture(request.path_params["number"], "plain" not in request.query_params)
        return Response(jpeg, media_type="image/jpeg")

    return [
        Route("/photos/{number:int}/picture.jpg", picture),
        posted("outline", lambda number, asked: labeller.outline(number, asked.points, asked.choice)),
        posted("paint", lambda number, asked: labeller.paint(number, asked.name)),
        posted("finish", lambda number, _: labeller.finish(number)),
        posted("undo", lambda number, _: labeller.undo(number)),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]


def serve_page(images: Path, out: Path, class_file: Path | None, port: int) -> None:
    new_set, photos = open_set(images, out, class_file)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with open_models(Settings.model_construct()) as models, closing(Sam()) as sam:
        labeller = ClickLabeller(new_set, photos, Proposer(models), sam)
        with serving(str(port), None, _routes(labeller)) as url, suppress(KeyboardInterrupt):
            console.print(f"Open {url} to label. Every change is saved; Ctrl+C ends it.")
            threading.Event().wait()
    console.print(f"To train on what is labelled, run: platewatch train {out} --out runs/kitchen")
