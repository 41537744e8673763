"""Messages and progress bars. They go to standard error, which leaves standard output for results."""

import time
from collections.abc import Iterable, Iterator
from operator import length_hint
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")

LOG_EVERY_S = 60

# Markup is off because file and class names are users' text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def with_progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """A bar on a terminal. In a log, one line a minute."""
    if console.is_terminal:
        yield from track(items, description, total=total, console=console, transient=True)
        return
    total, said_s = total or length_hint(items), time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - said_s > LOG_EVERY_S:
            console.print(f"{description}: {done}" + (f" of {total}" if total else ""))
            said_s = time.monotonic()
