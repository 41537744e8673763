"""Between a running station and its records: names that wait, the seat plan, corrections, and a hub's requests."""

import logging
import math
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime

from platewatch.deploy.clock import steady_s
from platewatch.deploy.errors import UserError
from platewatch.deploy.meal.tracker import MealTracker
from platewatch.deploy.meal_times import parse_meal_times
from platewatch.deploy.outputs.amendments import Correction, Erasure
from platewatch.deploy.outputs.commands import Request
from platewatch.deploy.outputs.messages import Command, History, Reply
from platewatch.deploy.outputs.stamping import Stamper
from platewatch.deploy.records.amending import add_amendment
from platewatch.deploy.records.erasing import RETENTION_EVERY_S, erase, erase_old
from platewatch.deploy.records.history import history_page
from platewatch.deploy.records.journal import Journal
from platewatch.deploy.records.journal_file import writing_to
from platewatch.deploy.records.seat_plan import SeatPlanFile, resident_now
from platewatch.deploy.station.settings import Settings

CATCH_UP_EVERY_S = 1.0
MAX_WAITING_JOBS = 20

log = logging.getLogger(__name__)


class Bookkeeper:
    def __init__(
        self,
        settings: Settings,
        tracker: MealTracker,
        stamper: Stamper,
        journal: Journal | None,
        plan: SeatPlanFile | None,
    ) -> None:
        self._tracker, self._stamper, self._journal = tracker, stamper, journal
        self._plan, self._keep_days = plan if stamper.source == "live" else None, settings.keep_days
        self._meal_times = parse_meal_times(settings.meal_times or "")
        self._worker = ThreadPoolExecutor(1, "records")  # its thread starts with the first job
        self._caught_up_s = self._pruned_s = -math.inf
        self._unfinished: list[Future[None]] = []
        if self._plan and (fault := self._plan.fault_at(stamper.station, self._meal_times)):
            log.warning("%s: %s", stamper.station, fault)
        if journal:
            tracker.next_meal.restore(journal.waiting_name(), steady_s())

    def catch_up(self, time_s: float) -> None:
        if time_s - self._caught_up_s < CATCH_UP_EVERY_S:
            return
        self._caught_up_s, clock = time_s, self._stamper.clock
        seats = self._plan.seats_at(self._stamper.station) if self._plan else []
        now = datetime.fromtimestamp(time_s + clock.offset_s)
        self._tracker.next_meal.seated = resident_now(seats, now, self._meal_times) if seats and clock.is_set else None
        if journal := self._journal:
            journal.save_seats(seats)
            for amendment in journal.new_amendments():
                self._apply(amendment)
            if self._keep_days and steady_s() - self._pruned_s > RETENTION_EVERY_S:
                self._pruned_s = steady_s()
                self._worker.submit(erase_old, journal.folder, self._keep_days)

    def answer(self, request: Request) -> None:
        """Beside the loop, since it may read or rewrite the whole journal."""

        def work() -> None:
            reply = Reply(station=self._stamper.station, source=self._stamper.source, id=request.command.id, ok=True)
            try:
                reply.history = self._carry_out(request.command)
            except UserError as error:
                reply.ok, reply.error = False, str(error)
            request.send(reply)

        self._unfinished = [job for job in self._unfinished if not job.done()]
        if len(self._unfinished) < MAX_WAITING_JOBS:
            self._unfinished.append(self._worker.submit(work))

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _carry_out(self, command: Command) -> History | None:
        amendment, station = command.amendment, self._stamper.station
        if not self._journal:
            raise UserError("this station keeps no journal")
        if command.command == "history":
            return history_page(self._journal.folder, station, command.since)
        if amendment is None or amendment.station not in (None, station):
            raise UserError("`amend` needs an `amendment` for this station")
        if isinstance(amendment, Erasure):
            erase(self._journal.folder, amendment)
        else:
            with writing_to(self._journal.folder) as database:
                add_amendment(database, amendment)
        return None

    def _apply(self, amendment: Correction | Erasure) -> None:
        """To a meal that is still on the table."""
        if isinstance(amendment, Erasure):
            self._tracker.forget(lambda meal_id, subject: meal_id in amendment.meal_ids or amendment.names(subject))
            return
        for meal_id in amendment.meal_ids:
            if amendment.subject is not None:
                self._tracker.rename(meal_id, amendment.subject or None)
            if amendment.undo_end:
                self._tracker.undo_end(meal_id)
