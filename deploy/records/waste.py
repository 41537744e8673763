"""For the kitchen: what comes back of each dish, day by day."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from platewatch.deploy.records.residents import eaten_by_food
from platewatch.deploy.records.rows import Row


@dataclass(frozen=True)
class Waste:
    date: str | None  # None for all days
    dish: str | None  # None for all dishes
    servings: int
    left_percent: int


def waste_of(rows: Iterable[Row]) -> list[Waste]:
    """The totals of each dish, and then each day's. Within each, what fills the bin most comes first."""
    eaten = defaultdict[tuple[str | None, str | None], list[int]](list)
    for row in rows:
        for dish, percent in (foods := eaten_by_food(row)).items():
            eaten[None, dish].append(percent)
            eaten[row["date"], dish].append(percent)
        if foods:
            eaten[row["date"], None].append(row["eaten_percent"])
    waste = [Waste(*key, len(each), round(100 - sum(each) / len(each))) for key, each in eaten.items()]
    return sorted(waste, key=lambda each: (each.date or "", bool(each.dish), -each.servings * each.left_percent))
