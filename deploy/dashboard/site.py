"""What a dashboard shows: the tables of one device or of a hub, and their records."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from pathlib import Path

from platewatch.deploy.dashboard.board import Board
from platewatch.deploy.meal_times import MealTime
from platewatch.deploy.media.names import counting_key, name_key
from platewatch.deploy.records.journal_file import journal_files
from platewatch.deploy.records.reading import read_records, stations_with_name
from platewatch.deploy.records.report import Report
from platewatch.deploy.records.rows import Scope
from platewatch.deploy.records.seat_plan import SeatPlanFile, resident_now


@dataclass
class Site:
    boards: list[Board]
    meal_times: Mapping[str | None, tuple[MealTime, ...]] = field(default_factory=dict)  # under None: for any table
    seat_plan: SeatPlanFile | None = None
    folder: Path | None = None  # a replay has one of its own
    remove: Callable[[str], None] | None = None  # a hub's table

    @property
    def folders(self) -> list[Path]:
        folders = {self.folder, *(board.state_folder for board in self.boards)}
        return sorted(folder for folder in folders if folder and journal_files(folder))

    @property
    def residents(self) -> list[str]:
        return sorted(self.seat_plan.residents if self.seat_plan else (), key=counting_key)

    def board(self, name: str) -> Board | None:
        return next((board for board in self.boards if board.name == name), None)

    def meal_times_at(self, table: str) -> tuple[MealTime, ...]:
        return self.meal_times.get(table) or self.meal_times.get(None, ())

    def seated_at(self, table: str, time_s: float) -> str | None:
        seats = self.seat_plan.seats_at(table) if self.seat_plan else []
        return resident_now(seats, datetime.fromtimestamp(time_s), self.meal_times_at(table)) if seats else None

    def report(self, last_day: date, days: int, tables: Collection[str] = (), subject: str | None = None) -> Report:
        scope = Scope(time.time(), None, last_day - timedelta(days - 1), last_day, tables, self.meal_times)
        if subject and scope.period:
            tables = stations_with_name(self.folders, scope.period, lambda name: name_key(name) == name_key(subject))
        return Report.of(read_records(self.folders, scope.period, tables), replace(scope, stations=tables), subject)
