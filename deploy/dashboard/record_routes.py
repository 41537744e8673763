"""The dashboard's pages of records. They read the journal, so Starlette runs them beside the live pages' thread."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import Annotated, Any
from urllib.parse import urlencode

from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from platewatch.deploy.choices import ReportBy, ReportFormat
from platewatch.deploy.dashboard.site import Site
from platewatch.deploy.dashboard.web_server import json_body
from platewatch.deploy.errors import UserError
from platewatch.deploy.records.amending import Change, amend
from platewatch.deploy.records.pages import render
from platewatch.deploy.records.report import Report
from platewatch.deploy.records.residents import WEEK_DAYS
from platewatch.deploy.records.rows import counts

MAX_TO_DO = 300  # rows on the page, the latest days first
DOWNLOADS = {ReportFormat.CSV: ("text/csv", "csv"), ReportFormat.FHIR: ("application/fhir+json", "json")}


class Query(BaseModel):
    day: Annotated[date, Field(gt=date(1969, 1, 1), lt=date(2190, 1, 1))] = Field(default_factory=date.today)
    format: ReportFormat = ReportFormat.HTML
    resident: str = ""
    table: str = ""
    meal: str = ""
    at: str = ""


def page(template: str, here: str, **values: Any) -> Response:
    return HTMLResponse(render(template, is_served=True, here=here, **values))


def record_routes(site: Site) -> list[Route]:
    def meals(query: Query) -> Response:
        return _shown(site.report(query.day, 1), query, "meals", ReportBy.DAY, 1)

    def residents(query: Query) -> Response:
        report = site.report(query.day, 2 * WEEK_DAYS, subject=query.resident)
        return _shown(report, query, "residents", ReportBy.SUBJECT, WEEK_DAYS)

    def kitchen(query: Query) -> Response:
        return _shown(site.report(query.day, WEEK_DAYS), query, "kitchen", ReportBy.DISH, WEEK_DAYS)

    def to_do(query: Query) -> Response:
        report = site.report(query.day, WEEK_DAYS)
        rows = [row for row in report.rows if counts(row) and row["meal_ids"]]
        rows = [row for row in rows if row["status"] == "check" or not row["subject"]]
        rows.sort(key=lambda row: row["date"], reverse=True)
        heading = f"To claim or check: {len(rows)}" + f", of which the latest {MAX_TO_DO}" * (len(rows) > MAX_TO_DO)
        shown = {
            "report": replace(report, rows=rows[:MAX_TO_DO]),
            "turns": _turns(query, WEEK_DAYS),
            "heading": heading,
        }
        return page("records/templates/meals.html", "to-do", **shown)

    def correct(query: Query) -> Response:
        rows = site.report(query.day, 1, [query.table]).rows
        if not (row := next((row for row in rows if query.meal in row["meal_ids"]), None)):
            return RedirectResponse(f"meals?day={query.day}")
        return page("dashboard/templates/correction.html", "meals", row=row, residents=site.residents)

    def enter(query: Query) -> Response:
        given = query.model_copy(update={"at": query.at or datetime.now().isoformat("T", "minutes")})
        return page("dashboard/templates/correction.html", "meals", given=given, residents=site.residents)

    async def amended(request: Request) -> Response:
        query, change = _query(request), Change.model_validate_json(await json_body(request))
        board = site.board(query.table or change.station or "")
        if not (folder := (board and board.state_folder) or next(iter(site.folders), None)):
            raise UserError("No station has started yet.")
        await run_in_threadpool(amend, folder, change)
        for each in site.boards:
            each.recent = None
        return JSONResponse({"ok": True})

    def route(path: str, answer: Callable[[Query], Response]) -> Route:
        return Route(path, lambda request: answer(_query(request)))

    pages = {"/meals": meals, "/residents": residents, "/kitchen": kitchen, "/to-do": to_do}
    pages |= {"/correct": correct, "/enter": enter}
    return [*map(route, pages, pages.values()), Route("/amend", amended, methods=["POST"])]


def _query(request: Request) -> Query:
    return Query.model_validate(dict(request.query_params))


def _shown(report: Report, query: Query, here: str, by: ReportBy, step_days: int) -> Response:
    if query.format in DOWNLOADS:
        media_type, suffix = DOWNLOADS[query.format]
        saved_as = {"Content-Disposition": f'attachment; filename="{here}-{report.last_day}.{suffix}"'}
        return Response(report.written(query.format, by), headers=saved_as, media_type=media_type)
    turns = _turns(query, step_days) | {"CSV": _link(query, format="csv")}
    if by is not ReportBy.DISH:
        turns |= {
            "FHIR": _link(query, format="fhir"),
            "Enter a meal": "enter?" + urlencode({"resident": query.resident}),
        }
    return page(f"records/templates/{here}.html", here, report=report, turns=turns)


def _turns(query: Query, step_days: int) -> dict[str, str]:
    later = {"Later": _link(query, day=min(query.day + timedelta(step_days), date.today()))}
    return {"Earlier": _link(query, day=query.day - timedelta(step_days))} | (later if query.day < date.today() else {})


def _link(query: Query, **changes: object) -> str:
    return "?" + urlencode({"day": query.day, "resident": query.resident} | changes)
