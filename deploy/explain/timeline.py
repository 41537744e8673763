"""What was said of a recording, as one entry for each change."""

import csv
import io
from typing import NamedTuple

from platewatch.deploy.outputs.outcome import Outcome


class Verdict(NamedTuple):
    state: str
    reason: str | None
    covered_by: str | None
    remaining: float | None
    remaining_low: float | None
    remaining_high: float | None
    flags: str
    events: str
    why: str

    @classmethod
    def of(cls, outcome: Outcome) -> "Verdict":
        reading = outcome.reading
        return cls(
            reading.state.value,
            reading.reason,
            reading.covered_by.value if reading.covered_by else None,
            reading.remaining,
            reading.remaining_low,
            reading.remaining_high,
            " ".join(reading.flags),
            " ".join(event.type.value for event in outcome.events),
            outcome.assessment.why,
        )

    @property
    def situation(self) -> tuple[str, ...]:
        """The state, and its cause if it has one."""
        return tuple(filter(None, (self.state, self.reason, self.covered_by)))


class Entry(NamedTuple):
    frame: int
    time_s: float
    verdict: Verdict


class Timeline:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.end_s = 0.0

    def add(self, entry: Entry) -> None:
        self.end_s = entry.time_s
        if not self.entries or entry.verdict != self.entries[-1].verdict:
            self.entries.append(entry)

    def spans(self) -> list[tuple[float, float, Verdict]]:
        """From when and until when each verdict held."""
        ends_s = [*(entry.time_s for entry in self.entries[1:]), self.end_s]
        return [(entry.time_s, end_s, entry.verdict) for entry, end_s in zip(self.entries, ends_s, strict=False)]

    def as_csv(self) -> str:
        writer = csv.writer(text := io.StringIO())
        writer.writerow(["frame", "time_s", *Verdict._fields])
        writer.writerows([entry.frame, round(entry.time_s, 2), *entry.verdict] for entry in self.entries)
        return text.getvalue()
