"""One station's meals, kept for good, and its outbox of events that the broker has not yet acknowledged."""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from platewatch.deploy.clock import JUMP_FROM_S
from platewatch.deploy.meal.next_meal import Announcement
from platewatch.deploy.meal.record import MealEvent, Progress, SavedMeal
from platewatch.deploy.outputs.amendments import AMENDMENT, Correction, Erasure
from platewatch.deploy.outputs.messages import Event, MealSummary, Reading
from platewatch.deploy.outputs.stamping import Stamper
from platewatch.deploy.records.journal_file import open_journal_file
from platewatch.deploy.records.seat_plan import Seat, note_seats
from platewatch.deploy.records.uptime import Span, Uptime

SAVE_MEAL = """INSERT INTO meals VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (meal_id) DO UPDATE SET
    message = excluded.message, progress = excluded.progress,
    clock_id = excluded.clock_id, clock_offset_s = excluded.clock_offset_s"""
OWED = "SELECT id, message FROM outbox WHERE station = ? ORDER BY rowid"
MISDATED = "SELECT rowid, message, clock_offset_s FROM {} WHERE clock_id = ? AND abs(clock_offset_s - ?) > ?"

Summary = TypeVar("Summary", bound=MealSummary)
log = logging.getLogger(__name__)


class Journal:
    """What cannot be written, on a full disk say, waits in memory and is written later; events go out regardless."""

    def __init__(self, folder: Path, stamper: Stamper, keeps_outbox: bool) -> None:
        self.has_fault = False
        self.folder, self._stamper, self._keeps_outbox = folder, stamper, keeps_outbox
        self._lock = threading.RLock()  # the MQTT thread takes from the outbox
        self._database: sqlite3.Connection | None = None
        self._unsaved_meals: dict[str, SavedMeal] = {}
        self._unsaved_events: dict[str, tuple[Event, float]] = {}  # with the clock's offset when each was dated
        self._uptime, self._unsaved_spans = Uptime(), dict[float, Span]()
        self._acknowledged: set[str] = set()
        self._unreadable: set[str] = set()
        self._waiting: Announcement | None = None  # as stored
        self._seats: list[Seat] | None = None
        self._amendment_number: int | None = None  # of the last that has been handed over
        self.new_amendments()
        self.correct_dates()

    def previous_meal(self) -> SavedMeal | None:
        with self._guarded(), self._connected() as database:
            query = "SELECT message, progress FROM meals WHERE station = ? AND source = ? ORDER BY rowid DESC LIMIT 1"
            row = database.execute(query, (self._stamper.station, self._stamper.source)).fetchone()
            if row:
                summary = MealSummary.model_validate_json(row[0])
                return SavedMeal(self._stamper.record(summary), Progress.model_validate_json(row[1]))
        return None

    def waiting_name(self) -> Announcement | None:
        with self._guarded(), self._connected() as database:
            query = "SELECT subject, given_s FROM waiting WHERE station = ?"
            if self._stamper.source == "live" and (row := database.execute(query, (self._stamper.station,)).fetchone()):
                self._waiting = Announcement(row[0], row[1] - self._stamper.clock.offset_s)
        # After a crash between the two writes, the name is both on its meal and still waiting.
        last, waiting = self.previous_meal() if self._waiting else None, self._waiting
        is_used = (
            last and waiting and last.record.subject == waiting.subject and last.record.started_s > waiting.given_s
        )
        return None if is_used else waiting

    def save_waiting_name(self, waiting: Announcement | None) -> None:
        """Returns once it is on the disk."""
        if waiting == self._waiting or self._stamper.source != "live":
            return
        with self._guarded(), self._connected() as database:
            database.execute("PRAGMA synchronous = FULL")
            database.execute("DELETE FROM waiting WHERE station = ?", (self._stamper.station,))
            if waiting:
                row = (self._stamper.station, waiting.subject, waiting.given_s + self._stamper.clock.offset_s)
                database.execute("INSERT INTO waiting VALUES (?, ?, ?)", row)
            database.commit()
            self._waiting = waiting

    def save_seats(self, seats: list[Seat]) -> None:
        if seats != self._seats and self._stamper.source == "live" and self._stamper.clock.is_set:
            with self._guarded(), self._connected() as database:
                note_seats(database, self._stamper.station, seats)
                database.commit()
                self._seats = seats

    def new_amendments(self) -> list[Correction | Erasure]:
        """Those that anyone has stored since the last call."""
        found = []
        with self._guarded(), self._connected() as database:
            last = database.execute("SELECT coalesce(max(number), 0) FROM amendments").fetchone()[0]
            after = last if self._amendment_number is None else self._amendment_number
            for (message,) in database.execute(
                "SELECT message FROM amendments WHERE number BETWEEN ? AND ?", (after + 1, last)
            ):
                with suppress(ValidationError):
                    found.append(AMENDMENT.validate_json(message))
            self._amendment_number = last
        return found

    def add_event(self, event: MealEvent) -> None:
        """Returns once the meal and its event are on the disk together."""
        with self._lock:
            self._unsaved_meals[event.meal.record.meal_id] = event.meal
            if self._keeps_outbox:
                message = self._stamper.event(event)
                self._unsaved_events[message.id] = (message, self._stamper.clock.offset_s)
            self._write(synced=True)

    def save_progress(self, meal: SavedMeal | None, reading: Reading | None = None) -> None:
        """Not synced, which on an SD card would hold the loop up: a power cut costs the last seconds of a meal only."""
        with self._lock:
            if meal:
                self._unsaved_meals[meal.record.meal_id] = meal
            is_watching = self._stamper.source == "live" and self._stamper.clock.is_set
            if reading and is_watching and (span := self._uptime.note(reading)):
                self._unsaved_spans[span.from_s] = span
            self._write(synced=self.has_fault)

    def next_owed(self) -> Event | None:
        with self._guarded(), closing(self._connected().execute(OWED, (self._stamper.station,))) as rows:
            for event_id, message in rows:
                if event_id not in self._acknowledged and event_id not in self._unreadable:
                    try:
                        return Event.model_validate_json(message)
                    except ValidationError:
                        log.error("The event %s in the journal is damaged, and is passed over.", event_id)
                        self._unreadable.add(event_id)
        with self._lock:
            return next((self._redated(*unsaved) for unsaved in self._unsaved_events.values()), None)

    def acknowledge(self, event_id: str) -> None:
        with self._lock:
            self._unsaved_events.pop(event_id, None)
            self._acknowledged.add(event_id)
            self._write(synced=self.has_fault)  # an acknowledgement that is lost only causes a repeat

    def correct_dates(self) -> None:
        """Move the dates that were stored since this boot, if the clock has been set since."""
        clock = self._stamper.clock
        if not clock.is_set:
            return
        with self._guarded(), self._connected() as database:
            for table, model in (("meals", MealSummary), ("outbox", Event)):
                misdated = database.execute(MISDATED.format(table), (clock.id, clock.offset_s, JUMP_FROM_S))
                for rowid, stored, offset_s in misdated.fetchall():
                    message = self._redated(model.model_validate_json(stored), offset_s).model_dump_json()
                    update = f"UPDATE {table} SET message = ?, clock_offset_s = ? WHERE rowid = ?"
                    database.execute(update, (message, clock.offset_s, rowid))

    def close(self) -> None:
        with self._lock:
            self._write(synced=True)
            for meal in self._unsaved_meals.values():
                # The last place left for it. The subject stays out of the log.
                log.error("Not stored: %s", self._stamper.summary(meal.record).model_dump_json(exclude={"subject"}))
            self._disconnect()

    def _redated(self, message: Summary, offset_s: float) -> Summary:
        clock = self._stamper.clock
        flags = [flag for flag in message.flags if flag != "clock_unset" or not clock.is_set]
        return message.shifted(clock.offset_s - offset_s).model_copy(update={"flags": flags})

    def _write(self, synced: bool) -> None:
        if not (self._unsaved_meals or self._unsaved_events or self._acknowledged or self._unsaved_spans):
            return
        stamper, clock = self._stamper, self._stamper.clock
        with self._guarded(), self._connected() as database:
            database.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
            for meal_id, meal in self._unsaved_meals.items():
                texts = (stamper.summary(meal.record).model_dump_json(), meal.progress.model_dump_json())
                database.execute(
                    SAVE_MEAL, (meal_id, stamper.station, stamper.source, *texts, clock.id, clock.offset_s)
                )
            for event, offset_s in self._unsaved_events.values():
                message = self._redated(event, offset_s).model_dump_json()
                row = (event.id, stamper.station, message, clock.id, clock.offset_s)
                database.execute("INSERT OR IGNORE INTO outbox VALUES (?, ?, ?, ?, ?)", row)
            database.executemany("DELETE FROM outbox WHERE id = ?", [(event_id,) for event_id in self._acknowledged])
            spans = [(stamper.station, *span) for span in self._unsaved_spans.values()]
            database.executemany("INSERT OR REPLACE INTO uptime VALUES (?, ?, ?, ?)", spans)
            database.commit()
            for written in (self._unsaved_meals, self._unsaved_events, self._acknowledged, self._unsaved_spans):
                written.clear()
            if self.has_fault:
                log.warning("The journal can be written again, and is up to date.")
            self.has_fault = False

    def _connected(self) -> sqlite3.Connection:
        self._database = self._database or open_journal_file(self.folder)
        return self._database

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """A failure ends the block and is reported, but is not raised."""
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError, ValidationError) as error:
                if not self.has_fault:
                    cause = "a stored record is damaged" if isinstance(error, ValidationError) else error
                    log.error("The journal in %s fails (%s). Readings go on; meals wait in memory.", self.folder, cause)
                self.has_fault = True
                if type(error) is sqlite3.DatabaseError:  # damage; opening it again moves on to a new file
                    self._disconnect()

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
        self._database = None
