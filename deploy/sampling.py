"""Taking a few from many."""

from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most so many, evenly from all over."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]
