"""What is left of each food group and of each named item."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from platewatch.deploy.meal.ledger import Balance
from platewatch.deploy.meal.on_table import OnTable
from platewatch.deploy.meal.record import FoodLeft, ItemLeft
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.perception.items import Item, Kind

LEAST_FIRST_HELPING = 0.2  # of all that was served of an item; with less, the helping was its first portion


@dataclass(frozen=True)
class Breakdown:
    balance: Balance
    kinds: Sequence[Kind]
    frame_px_per_cell: float
    on_table: OnTable | None
    settings: MealSettings

    def foods(self) -> dict[str, FoodLeft]:
        return {name: FoodLeft(**self._left(rows)) for name, rows in self._rows_by(kind.group for kind in self.kinds)}

    def items(self) -> dict[str, ItemLeft]:
        items = {}
        for name, rows in self._rows_by(kind.item.name if kind.item else None for kind in self.kinds):
            item = self.kinds[rows[-1]].item
            assert item
            left = self._left(rows)
            items[name] = ItemLeft(**left, **_eaten(item, (1 - left["remaining"]) * self._portions(rows)))
        return items

    def _rows_by(self, names: Iterable[str | None]) -> Iterator[tuple[str, list[int]]]:
        served, rows = self.balance.served, defaultdict[str, list[int]](list)
        for row, (name, served_area) in enumerate(zip(names, served.areas.tolist(), strict=False)):
            if name and served_area:
                rows[name].append(row)
        least = self.settings.min_group * served.area
        return ((name, its_rows) for name, its_rows in rows.items() if served.areas[its_rows].sum() >= least)

    def _left(self, rows: list[int]) -> dict[str, Any]:
        left, served = self.balance.left, self.balance.served
        share = left.weights[rows].sum() / max(served.weights[rows].sum(), 1e-9)
        return {
            "remaining": round(float(np.clip(share, 0, 1)), 3),
            "area_px": round(max(left.areas[rows].sum(), 0) * self.frame_px_per_cell),
            "served_px": round(served.areas[rows].sum() * self.frame_px_per_cell),
        } | (self.on_table.place_of(rows) if self.on_table else {})

    def _portions(self, rows: list[int]) -> float:
        served, helping = self.balance.served.weights[rows].sum(), self.balance.helping
        first = served - helping.weights[rows].sum() if helping else served
        return float(served / first) if first > LEAST_FIRST_HELPING * served else 1.0


def _eaten(item: Item, portions: float) -> dict[str, float | None]:
    amounts = {"eaten_grams": item.grams, "eaten_kcal": item.kcal, "eaten_protein_g": item.protein_g}
    return {name: None if amount is None else round(amount * portions, 1) for name, amount in amounts.items()}
