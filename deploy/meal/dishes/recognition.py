"""Telling which dish is which when the pictures do not line up: by size, amount, colours and layout."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import lap
import numpy as np

from platewatch.deploy.arrays import Array, Mask
from platewatch.deploy.meal.dishes.colours import DARK_LEVELS
from platewatch.deploy.meal.dishes.dish_map import DishMap
from platewatch.deploy.meal.record import SavedDish
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.perception.observation import Observation

# Logs of blue over green, red over green, and brightness, each against the dishes' own colour.
PALETTE_BINS, PALETTE_LOW, PALETTE_HIGH = (12, 12, 5), np.array([-1.7, -0.6, -2.4]), np.array([0.4, 1.2, 0.6])
RARE_COLOUR = 0.002  # of a palette
SECTORS, RINGS = 48, 14  # of a layout, as journals store it
UNMATCHED_COST = 1.2
MAX_ZOOMS_TRIED = 12
OUTLINE_ERROR = 0.35  # of the log of a dish's area


@dataclass(frozen=True, eq=False)
class Palette:
    """A histogram of some food's colours. It holds nothing of the picture, so it may be stored."""

    counts: Array

    @classmethod
    def of(cls, view: Observation, food: Mask) -> "Palette":
        blue, green, red = np.log((view.picture[food] + np.float32(DARK_LEVELS)) / (view.white + DARK_LEVELS)).T
        colours = np.c_[blue - green, red - green, (blue + green + red) / 3].clip(PALETTE_LOW, PALETTE_HIGH)
        return cls(np.histogramdd(colours, PALETTE_BINS, list(zip(PALETTE_LOW, PALETTE_HIGH, strict=True)))[0])

    def __add__(self, other: "Palette") -> "Palette":
        return Palette(self.counts + other.counts)

    @cached_property
    def _shares(self) -> Array:
        """Blurred, as two views of one food fall in neighbouring bins."""
        blurred: Array = cv2.GaussianBlur(self.counts, (3, 3), 0.6)
        blurred[..., 1:] += 0.5 * blurred[..., :-1].copy()
        blurred[..., :-1] += 0.4 * blurred[..., 1:].copy()
        return np.asarray(blurred / max(blurred.sum(), 1e-9))

    def share_within(self, other: "Palette") -> float:
        """How much of this food has colours that the other has too."""
        total = self.counts.sum()
        return float(self.counts[other._shares > RARE_COLOUR].sum() / total) if total else 1.0

    def likeness(self, other: "Palette") -> float:
        """Bhattacharyya's coefficient."""
        return float(np.sqrt(self._shares * other._shares).sum())


@dataclass(frozen=True, eq=False)
class Signature:
    """Areas are in cells of the meal's first view."""

    is_plate: bool
    dish_area: float
    food_area: float
    most_area: float
    layout: str  # food or not in each cell of a polar grid, as hexadecimal
    palette: Palette | None
    centre: Array | None = None  # as shares of the frame

    @classmethod
    def of(cls, dish: DishMap, food_area: float, most_area: float, palette: Palette) -> "Signature":
        outline = dish.outline
        radius = math.sqrt(outline.area_px / math.pi) * (1 if dish.is_plate else 1.5)
        flags = cv2.WARP_POLAR_LINEAR | cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
        centre = tuple(outline.centre - dish.first.pose[:, 2])
        layout = np.packbits(cv2.warpPolar(dish.food * np.uint8(255), (RINGS, SECTORS), centre, radius, flags) > 127)
        place = outline.centre / outline.mask.shape[::-1]
        area = outline.area_px * dish.scale
        return cls(dish.is_plate, area, food_area, most_area, layout.tobytes().hex(), palette, place)

    @classmethod
    def restored(cls, saved: SavedDish) -> "Signature":
        counts = np.zeros(PALETTE_BINS)
        counts.put(list(saved.palette), list(saved.palette.values()), mode="clip")
        palette = Palette(counts) if saved.palette else None
        return cls(saved.is_plate, saved.baseline_area_px, saved.food_px, saved.most_px, saved.layout, palette)

    def saved(self) -> SavedDish:
        counts = self.palette.counts.ravel() if self.palette else np.zeros(0)
        return SavedDish(
            layout=self.layout,
            baseline_area_px=self.dish_area,
            is_plate=self.is_plate,
            food_px=self.food_area,
            most_px=self.most_area,
            palette={index: round(counts[index]) for index in np.flatnonzero(counts).tolist()},
        )

    def colours_within(self, other: "Signature") -> float:
        return self.palette.share_within(other.palette) if self.palette and other.palette else 0.0

    def layout_likeness(self, other: "Signature") -> float:
        """The IoU at the turn that fits best."""
        one, two = (
            np.unpackbits(np.frombuffer(bytes.fromhex(each.layout), np.uint8)).reshape(-1, RINGS)
            for each in (self, other)
        )
        if not (one.any() or two.any()):
            return 1.0
        cell_areas = np.arange(RINGS) + 0.5
        turned = two[(np.arange(SECTORS)[:, None] + np.arange(SECTORS)) % SECTORS]
        return float((((one & turned) @ cell_areas).sum(axis=1) / ((one | turned) @ cell_areas).sum(axis=1)).max())


@dataclass(frozen=True)
class Pairing:
    known: int
    seen: int
    scale: float  # cells of the meal's first view for each cell of the seen dish


def assign(costs: Array, limit: float = UNMATCHED_COST) -> list[tuple[int, int]]:
    """The cheapest pairing of rows with columns. No pair costs more than `limit`."""
    if not costs.size:
        return []
    columns = lap.lapjv(costs, extend_cost=True, cost_limit=limit)[1]
    return [(row, column) for row, column in enumerate(columns.tolist()) if column >= 0]


def pair_dishes(
    known: Sequence[Signature], seen: Sequence[Signature], scale: float | None, settings: MealSettings
) -> list[Pairing]:
    """`seen` is in its own view's cells. Without a `scale` for those, the one that fits best is found too."""
    if not (known and seen):
        return []
    ratios = np.divide.outer([dish.dish_area for dish in known], [dish.dish_area for dish in seen])
    both_plates = np.outer([dish.is_plate for dish in known], [dish.is_plate for dish in seen])
    unlike = np.array([[_unlikeness(old, new) for new in seen] for old in known])

    def attempt(candidate: float) -> tuple[float, float, list[tuple[int, int]]]:
        amounts = np.array([[_amount_cost(old, new, candidate) for new in seen] for old in known])
        costs = unlike + amounts + np.abs(np.log(ratios / candidate)) * both_plates
        pairs = assign(costs)
        cost = sum(costs[pair] - UNMATCHED_COST for pair in pairs) + 0.1 * abs(math.log(candidate))
        return cost, candidate, pairs

    plausible = [ratio for ratio in ratios[both_plates].tolist() if 1 / settings.max_zoom < ratio < settings.max_zoom]
    tried = [scale] if scale else [1.0, *sorted(plausible, key=lambda r: abs(math.log(r)))[:MAX_ZOOMS_TRIED]]
    _, common, pairs = min(map(attempt, tried))
    if scale is None and (plates := [pair for pair in pairs if both_plates[pair]]):
        # Large plates have the truest outlines.
        weights = [known[old].dish_area ** 2 for old, _ in plates]
        common = math.exp(np.average([math.log(ratios[pair]) for pair in plates], weights=weights))

    def scale_of(pair: tuple[int, int]) -> float:
        is_sound = scale is None and both_plates[pair] and abs(math.log(ratios[pair] / common)) < OUTLINE_ERROR
        return float(ratios[pair]) if is_sound else common

    return [Pairing(*pair, scale_of(pair)) for pair in pairs]


def _unlikeness(old: Signature, new: Signature) -> float:
    apart = 0.0 if old.centre is None or new.centre is None else float(np.linalg.norm(old.centre - new.centre))
    colours = 1 - old.palette.likeness(new.palette) if old.palette and new.palette and new.food_area else 0.3
    return 0.25 * apart + 0.35 * (old.is_plate != new.is_plate) + 0.8 * colours


def _amount_cost(old: Signature, new: Signature, scale: float) -> float:
    """Food goes down rather than up. Without a plate on both sides, a speck must not pass for a roll."""
    growth = (new.food_area * scale - old.food_area) / max(new.food_area * scale, old.most_area, 0.05 * old.dish_area)
    resized = max(abs(math.log((new.food_area * scale + 1) / (old.food_area + 1))) - 0.7, 0)
    return 0.6 * max(growth, 0) + 0.15 * max(-growth, 0) + 0.6 * resized * (not (old.is_plate and new.is_plate))


def pair_leftovers(
    known: Sequence[Signature], seen: Sequence[Signature], may_be_emptier: bool, settings: MealSettings
) -> list[Pairing]:
    """The pairs, if `seen` holds the leftovers of `known`: as they lay, or stirred. Otherwise none."""
    pairs = pair_dishes(known, seen, None, settings)
    served = sum(dish.most_area for dish in known)
    scale = pairs[0].scale if pairs else 1.0
    least = settings.helping_from * sum(dish.food_area for dish in known)
    unknown = sum(dish.food_area * scale for n, dish in enumerate(seen) if n not in {pair.seen for pair in pairs})
    missing = sum(dish.food_area for n, dish in enumerate(known) if n not in {pair.known for pair in pairs})
    both = [(known[pair.known], seen[pair.seen], seen[pair.seen].food_area * pair.scale) for pair in pairs]
    both = [(old, new, amount) for old, new, amount in both if max(old.food_area, amount) > settings.min_dish * served]
    if not both or unknown + missing > least:
        return []
    lie_as_before = all(
        old.layout_likeness(new) >= settings.same_layout
        and abs(amount - old.food_area) <= settings.same_amount * old.most_area
        and (old.palette is None or new.colours_within(old) >= settings.same_colours)
        for old, new, amount in both
    )
    left, now = sum(old.food_area for old, _, _ in both), sum(amount for _, _, amount in both)
    # A tray that was hardly touched cannot be told from a fresh one by anything but its very picture.
    is_fresh = now > (1 - settings.same_amount) * served
    is_as_much = now <= (1 + settings.stirred_amount) * left and (
        may_be_emptier or now >= (1 - settings.stirred_amount) * left
    )
    are_stirred = all(new.colours_within(old) >= settings.same_colours for old, new, _ in both)
    return pairs if lie_as_before or (are_stirred and is_as_much and not is_fresh) else []
