"""Messages and progress bars. They go to standard error, which leaves standard output for results."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")

# Markup is off because file and class names are users' text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def with_progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    yield from track(items, description, total=total, console=console, transient=True, disable=not console.is_terminal)
