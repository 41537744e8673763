"""Whose tray comes next: a name that was given for it, or else the seat plan's."""

from dataclasses import dataclass

from platewatch.deploy.meal.record import RefusedCommand
from platewatch.deploy.meal.settings import MealSettings


@dataclass(frozen=True)
class Announcement:
    subject: str | None
    given_s: float


class NextMeal:
    def __init__(self, settings: MealSettings) -> None:
        self._settings = settings
        self.announced: Announcement | None = None
        self.lapsed: Announcement | None = None  # it stays in sight, so that nobody goes on counting on it
        self.seated: str | None = None
        self.is_watched = False  # ever since the announcement

    @property
    def name(self) -> str | None:
        return self.announced.subject if self.announced else None

    @property
    def takes_any_plate(self) -> bool:
        """A name waits for a fresh tray. A bare `start_meal` does not, nor does a robot's next look."""
        return self.announced is not None and not (self.name and self._settings.is_continuous)

    def announce(self, subject: str | None, time_s: float) -> None:
        if self._settings.is_continuous and self.name and subject not in (None, self.name):
            raise RefusedCommand("another name is waiting for its tray; cancel that first")
        if subject or not (self.name and self._settings.is_continuous):
            self.announced, self.lapsed, self.is_watched = Announcement(subject, time_s), None, True

    @property
    def named(self) -> Announcement | None:
        """What must outlast a restart."""
        return self.announced if self.name else self.lapsed

    def restore(self, named: Announcement | None, time_s: float) -> None:
        """From the future, it was given by another clock, and its age is not known."""
        if named and named.given_s > time_s:
            self.lapsed = Announcement(named.subject, time_s - self._settings.announced_for_s - 1)
        else:
            self.announced = named

    def cancel(self) -> None:
        self.announced = self.lapsed = None

    def pass_time(self, time_s: float) -> None:
        if self.announced and time_s - self.announced.given_s > self._settings.announced_for_s:
            self.announced, self.lapsed = None, self.announced if self.name else None
        if self.lapsed and time_s - self.lapsed.given_s > self._settings.lapsed_for_s:
            self.lapsed = None

    def take(self) -> str | None:
        subject, self.announced = self.name or self.seated, None
        return subject
