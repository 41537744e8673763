"""An estimator's figures as users get them: the best estimate, the bounds that hold the truth, and the flags."""

from dataclasses import dataclass, replace

from platewatch.deploy.meal.dishes.dish_track import Presence
from platewatch.deploy.meal.estimator import Estimator
from platewatch.deploy.meal.ledger import Balance
from platewatch.deploy.meal.settings import MealSettings

LEAST_REMAINING = 0.001  # 0 is kept for a plate that has been seen to be empty


@dataclass(frozen=True)
class Estimate:
    balance: Balance
    remaining: float
    low: float
    high: float
    flags: frozenset[str]


def estimate_of(estimator: Estimator, settings: MealSettings, gone_s: float | None = None) -> Estimate:
    """`gone_s` is when the dishes went, once the meal is over."""
    balance, tracks = estimator.ledger.balance, estimator.served_tracks
    cleared = None if gone_s is None else estimator.cleared_with_tray(gone_s)
    if cleared:
        balance = replace(balance, left=balance.left + cleared)
    served = balance.served.weight

    # What is counted as left, and may have been eaten.
    rate = settings.eating_rate_per_s * served
    less = sum(min(track.hidden_weight, rate * max(0.0, track.exposed_s - settings.reach_s)) for track in tracks)
    less += sum(track.food.weight for track in tracks if track.is_in_doubt)
    less += sum(track.food.weight for track in estimator.deep_tracks) + (cleared.weight if cleared else 0.0)
    if gone_s is None:
        less += sum(track.food.weight for track in tracks if track.presence is Presence.AWAY)
    if balance.helping and balance.is_filling:  # nobody has eaten from it, so it may be no food at all
        less += balance.helping.weight
    less += max(0.0, balance.left.weight - balance.lowest.weight)

    # What is counted as eaten, and may not have been.
    more = balance.dropped + estimator.foreign_food.weight
    more += max(0.0, sum(track.swapped_weight for track in tracks) - balance.dropped)
    if not estimator.is_lost:
        more += estimator.strangers.area * served / balance.served.area

    unseen, missed = (sum(getattr(track, name) for track in tracks) for name in ("unseen_weight", "missed_weight"))
    best = balance.remaining
    is_by_volume = estimator.first_view.is_by_volume
    lowest, highest = (best, best) if is_by_volume else sorted((best, balance.remaining_by_area))
    margin = settings.margin + settings.margin_halfway * 4 * best * (1 - best)
    margin += settings.margin_of_volume * best * is_by_volume
    low = (lowest * served - less) / (served + unseen + missed) - margin
    high = (highest * served + more + unseen) / (served + unseen) + margin
    remaining = 0.0 if estimator.was_empty and not cleared else max(round(best, 3), LEAST_REMAINING)
    flags = {
        "second_helping": balance.helping is not None,
        "sudden_drop": balance.remaining_before_drop is not None,
        "dish_swapped": any(track.swapped_weight for track in tracks),
        "depth_unknown": bool(estimator.deep_tracks),
        "dish_missing": not estimator.is_gone and any(t.away_since_s is not None and t.food.area for t in tracks),
        "plate_cut_off": any(t.presence is Presence.IN_VIEW and (t.patch.outside & t.map.well).any() for t in tracks),
    }
    return Estimate(
        balance,
        remaining,
        round(min(max(low, 0.0), remaining), 3),
        round(max(min(high, 1.0), remaining), 3),
        frozenset(name for name, holds in flags.items() if holds),
    )
