"""Steady time for every duration, and the one place where it is turned into a date."""

import time
import uuid
from datetime import datetime, timezone
from pathlib import Path

JUMP_FROM_S = 1.0
EARLIEST_PLAUSIBLE_S = datetime(2025, 1, 1, tzinfo=timezone.utc).timestamp()
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def steady_s() -> float:
    """Where it can, this counts time asleep too, so that a suspend is not mistaken for a change of the date."""
    return time.clock_gettime(time.CLOCK_BOOTTIME) if hasattr(time, "CLOCK_BOOTTIME") else time.monotonic()


class Clock:
    """A date is a frame's time plus `offset_s`. Dates made under one `id` can be corrected together."""

    def __init__(self, is_live: bool) -> None:
        self._is_live = is_live
        self.id = BOOT_ID.read_text().strip() if is_live and BOOT_ID.exists() else str(uuid.uuid4())
        self.offset_s = time.time() - (steady_s() if is_live else 0.0)

    @property
    def is_set(self) -> bool:
        return self.offset_s > EARLIEST_PLAUSIBLE_S

    def follow_wall_clock(self) -> bool:
        """Whether the date has just been set. A fall back to 1970 is a fault, and is not followed."""
        offset_s = time.time() - steady_s()
        jumped = self._is_live and abs(offset_s - self.offset_s) > JUMP_FROM_S and offset_s > EARLIEST_PLAUSIBLE_S
        if jumped:
            self.offset_s = offset_s
        return jumped

    def date(self, time_s: float) -> datetime:
        return datetime.fromtimestamp(time_s + self.offset_s, timezone.utc)

    def time_s(self, date: datetime) -> float:
        return date.timestamp() - self.offset_s

    def age_s(self, earlier_s: float, frame_s: float) -> float:
        """A replay has no time but its frames', which keeps it deterministic."""
        return (steady_s() if self._is_live else frame_s) - earlier_s
