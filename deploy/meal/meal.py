"""One meal: whose it is, its estimator, and its record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from platewatch.deploy.arrays import Array
from platewatch.deploy.meal.breakdown import Breakdown
from platewatch.deploy.meal.dishes.association import signature_of
from platewatch.deploy.meal.dishes.dish_map import DishMap
from platewatch.deploy.meal.dishes.recognition import Signature, pair_leftovers
from platewatch.deploy.meal.estimate import estimate_of
from platewatch.deploy.meal.estimator import Estimator
from platewatch.deploy.meal.food import Food, total_of
from platewatch.deploy.meal.ledger import Balance
from platewatch.deploy.meal.on_table import OnTable, with_interval
from platewatch.deploy.meal.record import EndReason, MealRecord, Measured, Progress, SavedKind, SavedMeal
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.perception.items import Kind

KEPT_ON_RESUMING = frozenset(
    "start_unseen second_helping depth_unknown dish_swapped maybe_other_tray camera_fault".split()
)


@dataclass(frozen=True)
class Identity:
    meal_id: str
    sitting_id: str
    subject: str | None
    started_s: float


@dataclass(frozen=True)
class Ending:
    time_s: float
    reason: EndReason
    is_cut_short: bool = False  # the diner may have gone on eating


class Meal:
    def __init__(
        self, identity: Identity, estimator: Estimator, settings: MealSettings, flags: frozenset[str] = frozenset()
    ) -> None:
        self.identity, self.estimator, self._settings, self.flags = identity, estimator, settings, flags
        self.ending: Ending | None = None
        self._grams_per_weight: float | None = None
        self._measure_on_table()

    @classmethod
    def resumed(
        cls, earlier: SavedMeal, dishes: Sequence[DishMap], time_s: float, may_be_emptier: bool, settings: MealSettings
    ) -> "Meal | None":
        """The earlier meal, if these dishes hold its leftovers."""
        record, progress = earlier.record, earlier.progress
        view = dishes[0].first.view
        known = [Signature.restored(dish) for dish in progress.dishes]
        pairs = pair_leftovers(known, [signature_of(dish) for dish in dishes], may_be_emptier, settings)
        if not pairs or list(progress.served) != view.roles.names or (record.basis == "volume") != view.is_by_volume:
            return None
        for dish in dishes:
            dish.scale = pairs[0].scale
        for pair in pairs:
            dishes[pair.seen].scale = pair.scale
        seen = total_of(dish.food_in(dish.food) for dish in dishes)
        areas, weights = _books(progress, len(seen.areas))
        # A meal that was stored on the other basis goes on from its areas.
        is_weighed = progress.weights is not None and view.basis != "area"
        served, left = map(Food, areas, weights if is_weighed else areas * seen.weight / seen.area)
        for dish in dishes:
            # Stirring changes the area, and not what there is.
            is_as_much = abs(seen.area - left.area) <= settings.stirred_amount * left.area and not may_be_emptier
            dish.scale *= left.area / seen.area if is_as_much else 1.0
            dish.density *= (left.weight / left.area) / (seen.weight / seen.area) if left.area else 1.0
            dish.untouched[:] = False
        before_drop = record.remaining_before_drop
        dropped = 0.0 if before_drop is None else max(0.0, record.remaining_high - record.remaining) * served.weight
        estimator = Estimator(dishes, time_s, settings, Balance(served, left, left, False, None, dropped, before_drop))
        estimator.naming.kinds += [Kind(group=kind.group, item=kind.item) for kind in progress.named]
        for pair in pairs:
            track = estimator.tracks[pair.seen]
            track.most_area = max(track.most_area, known[pair.known].most_area)
        identity = Identity(record.meal_id, record.sitting_id, record.subject, record.started_s)
        return cls(identity, estimator, settings, record.flags & KEPT_ON_RESUMING | {"resumed"})

    def record(self) -> MealRecord:
        estimator, ending = self.estimator, self.ending
        is_cleared = ending is not None and ending.reason in (EndReason.PLATE_GONE, EndReason.NEXT_MEAL)
        is_cleared |= ending is not None and estimator.is_gone
        estimate = estimate_of(estimator, self._settings, ending.time_s if ending and is_cleared else None)
        balance, view = estimate.balance, estimator.first_view
        on_table, measured = self._measure_on_table()
        breakdown = Breakdown(balance, estimator.naming.kinds, view.frame_px_per_px, on_table, self._settings)
        is_open_ended = "start_unseen" in self.flags or (ending is not None and ending.is_cut_short)
        before_drop = balance.remaining_before_drop
        return MealRecord(
            **vars(self.identity),
            last_seen_s=estimator.clear_s,
            ended_s=ending.time_s if ending else None,
            end_reason=ending.reason if ending else None,
            served_px=round(balance.served.area * view.frame_px_per_px),
            remaining=estimate.remaining,
            remaining_low=0.0 if is_open_ended else estimate.low,
            remaining_high=estimate.high,
            remaining_before_drop=None if before_drop is None else round(before_drop, 3),
            foods=breakdown.foods(),
            items=breakdown.items(),
            flags=self.flags | estimate.flags,
            basis=view.basis,
            served_amount=None if view.basis == "area" else round(balance.served.weight * view.frame_px_per_px),
            measured=measured,
        )

    def saved(self) -> SavedMeal:
        estimator = self.estimator
        books, classes = (estimator.ledger.balance.served, estimator.ledger.balance.left), estimator.view.roles.names
        served, left = (dict(zip(classes, food.areas.tolist(), strict=False)) for food in books)
        served_weights, left_weights = (food.weights[: len(classes)].tolist() for food in books)
        named = [
            SavedKind(
                **dict(kind),
                areas=(books[0].areas[row], books[1].areas[row]),
                weights=(books[0].weights[row], books[1].weights[row]),
            )
            for row, kind in enumerate(estimator.naming.kinds)
            if kind.item
        ]
        weights = None if estimator.first_view.basis == "area" else (served_weights, left_weights)
        dishes = [track.signature.saved() for track in estimator.served_tracks]
        return SavedMeal(self.record(), Progress(served=served, left=left, dishes=dishes, weights=weights, named=named))

    def _measure_on_table(self) -> tuple[OnTable | None, Measured]:
        ground, balance = self.estimator.view.ground, self.estimator.ledger.balance
        if ground is None:
            return None, Measured()
        ground = replace(ground, grams_interval=None) if self.estimator.view.is_by_volume else ground
        on_table = OnTable.of(self.estimator.tracks, ground)
        if self._grams_per_weight is None and on_table.grams and balance.left.weight:
            self._grams_per_weight = on_table.grams / balance.left.weight
        served = None if self._grams_per_weight is None else self._grams_per_weight * balance.served.weight
        grams, served_grams = with_interval(on_table.grams, ground), with_interval(served, ground)
        return on_table, Measured(area_cm2=on_table.area_cm2, grams=grams, served_grams=served_grams)


def _books(progress: Progress, kind_count: int) -> tuple[Array, Array]:
    """Areas and weights, each with a row for what was served and one for what was left."""
    areas, weights = np.zeros((2, 2, kind_count))
    classes = len(progress.served)
    areas[:, :classes] = [list(by_name.values()) for by_name in (progress.served, progress.left)]
    weights[:, :classes] = progress.weights or 0
    for row, kind in enumerate(progress.named, classes):
        areas[:, row], weights[:, row] = kind.areas, kind.weights
    return areas, weights
