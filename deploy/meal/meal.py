"""One meal in progress: sightings of its dishes go in, and only steady values reach its ledger."""

import copy
from dataclasses import dataclass

import numpy as np

from deploy.arrays import Array
from deploy.meal.dish import Dish, Sighting, Status
from deploy.meal.doubts import fills_its_dish
from deploy.meal.layout import layout_likeness
from deploy.meal.ledger import Ledger
from deploy.meal.masks import area
from deploy.meal.record import EndReason, MealRecord, Progress, SavedDish, SavedMeal
from deploy.meal.tray import AWAY_AFTER_S, MIN_DISH_SHARE, Look, Tray, is_covered
from deploy.meal.view import View
from deploy.meal.window import Window, ranked

FALL_AFTER_S, EMPTY_AFTER_S, RISE_AFTER_S, NEW_DISH_AFTER_S = 1.0, 1.5, 2.0, 2.0
# As shares of what was served.
MIN_STEP = 0.008
MIN_UNSEEN_STEP = 0.06  # with no change in the picture to bear it out, less than this is the model's flicker
JUMP_FROM = 0.1
IDENTICAL_LAYOUT_FROM = 0.92


@dataclass(frozen=True)
class Identity:
    meal_id: str
    sitting_id: str
    subject: str | None
    started_s: float


@dataclass(frozen=True)
class BeforeJump:
    ledger: Ledger
    layouts: dict[Dish, str]


class Meal:
    def __init__(self, identity: Identity, dishes: list[Dish], time_s: float) -> None:
        self.identity = identity
        self.tray = Tray(dishes)
        self.ledger = Ledger.opened_with(self._total({}))
        self.last_seen_s = time_s  # the newest view that bears out the ledger
        self.ended: tuple[float, EndReason] | None = None
        self.is_empty = False
        view = dishes[0].memory.view
        self._names, self._frame_px_per_px = view.roles.names, view.frame_px_per_px
        self._window: Window[dict[Dish, Sighting]] = Window()
        self._layouts = {dish: dish.layout for dish in dishes}
        self._before_jump: BeforeJump | None = None
        self._strangers_since_s: float | None = None
        self._note_depth()

    def update(self, view: View, time_s: float, interval_s: float) -> Look:
        look = self.tray.look(view, time_s)
        if look.moved:
            self._before_jump = None
        if look.obscured_by:
            return look
        clear = {dish: sighting for dish, sighting in look.sightings.items() if sighting.status is Status.CLEAR}
        self._adopt_strangers(look, view, time_s)
        food_px = float(self._total(clear).sum())
        self._window.add(interval_s, food_px, clear)
        self._settle()
        if abs(food_px - self.ledger.left.sum()) < MIN_UNSEEN_STEP * self.ledger.served.sum():
            self.last_seen_s = time_s
        all_clear = all(dish.status is Status.CLEAR for dish in self.tray.served_dishes)
        self.is_empty = all_clear and not (food_px or self.ledger.left.any() or look.strangers)
        return look

    def _total(self, clear: dict[Dish, Sighting]) -> Array:
        seen = {dish: sighting.amounts for dish, sighting in clear.items() if sighting.amounts is not None}
        return np.asarray(np.sum([seen.get(dish, dish.amounts) for dish in self.tray.dishes], axis=0))

    def _settle(self) -> None:
        """Believe a fall sooner than a rise, and that nothing is left only when nearly every frame agrees."""
        left_px, served_px = self.ledger.left.sum(), self.ledger.served.sum()
        samples = self._window.last(FALL_AFTER_S)
        if not samples:
            return
        sample = ranked(samples)
        if sample.food_px > left_px:
            samples = self._window.last(RISE_AFTER_S if left_px else FALL_AFTER_S)
            if not samples or (sample := ranked(samples, 0.15 if left_px else 0.5)).food_px <= left_px:
                return
        elif not sample.food_px:
            samples = self._window.last(EMPTY_AFTER_S)
            if not samples or ranked(samples, 0.9).food_px:
                return
        step = abs(sample.food_px - left_px) / served_px
        borne_out = any(s.visibly_changed for kept in samples for s in kept.payload.values())
        if step > (MIN_STEP if borne_out else MIN_UNSEEN_STEP) or (sample.food_px == 0) != (left_px == 0):
            self._enter(sample.payload, step)

    def _enter(self, clear: dict[Dish, Sighting], step: float) -> None:
        total, earlier = self._total(clear), BeforeJump(copy.deepcopy(self.ledger), self._layouts)
        for dish, sighting in clear.items():
            assert sighting.amounts is not None and sighting.memory is not None
            dish.settle(sighting.amounts)
            if sighting.memory.outline is dish.outline:
                dish.memory = sighting.memory
        self._layouts = {dish: dish.layout for dish in self.tray.dishes}
        if self._before_jump and self._is_as_before(self._before_jump, total):
            # The very same food, lying just as it did: something had been over it, and nothing was eaten or served.
            self.ledger, self._before_jump = self._before_jump.ledger, None
            return
        self.ledger.enter(total)
        self._before_jump = earlier if step > JUMP_FROM else None
        if self.ledger.is_filling:
            self._note_depth()

    def _is_as_before(self, before: BeforeJump, total: Array) -> bool:
        same_amount = abs(total.sum() - before.ledger.left.sum()) < 0.03 * before.ledger.served.sum()
        likenesses = (layout_likeness(before.layouts.get(dish, now), now) for dish, now in self._layouts.items())
        return bool(same_amount and total.any() and min(likenesses) > IDENTICAL_LAYOUT_FROM)

    def _adopt_strangers(self, look: Look, view: View, time_s: float) -> None:
        """A dish brought later joins the meal, unless it may be one of the meal's own that was not recognised."""
        # Loose food that turns up mid-meal has most likely been taken off a plate.
        outlines = [o for o in look.strangers if (o.is_plate or self.ledger.is_filling) and not o.is_cut_off]
        least_px = MIN_DISH_SHARE * self.ledger.served.sum()
        outlines = [outline for outline in outlines if area(view.food & outline.mask) > least_px]
        if not outlines or any(is_covered(outline, view) for outline in outlines):
            self._strangers_since_s = None
            return
        since_s = self._strangers_since_s = time_s if self._strangers_since_s is None else self._strangers_since_s
        left_first = all(
            dish.status is Status.CLEAR or dish.absent_for_s(since_s) > AWAY_AFTER_S for dish in self.tray.served_dishes
        )
        if left_first and time_s - since_s >= NEW_DISH_AFTER_S:
            scale = float(np.median([dish.scale for dish in self.tray.dishes if dish.status is Status.CLEAR]))
            self.tray.dishes += [Dish.first_seen(o, view, self.tray.dishes[0].min_bite, scale) for o in outlines]
            self.ledger.enter(self._total({}), is_new_dish=True)
            self._window.clear()
            self._strangers_since_s = self._before_jump = None
            self._note_depth()

    def _note_depth(self) -> None:
        if any(fills_its_dish(dish) for dish in self.tray.served_dishes):
            self.ledger.flags.add("depth_unknown")

    def unmeasured(self) -> set[str]:
        """Flags for dishes that stand at their last value."""
        names = {Status.ABSENT: "dish_missing", Status.CUT_OFF: "plate_cut_off"}
        return {names[dish.status] for dish in self.tray.served_dishes if dish.status in names}

    def record(self) -> MealRecord:
        ledger, to_frame = self.ledger, self._frame_px_per_px
        before_drop = ledger.remaining_before_drop
        return MealRecord(
            **vars(self.identity),
            last_seen_s=self.last_seen_s,
            ended_s=self.ended[0] if self.ended else None,
            end_reason=self.ended[1] if self.ended else None,
            served_px=round(ledger.served.sum() * to_frame),
            remaining=ledger.remaining_rounded,
            remaining_before_drop=None if before_drop is None else round(before_drop, 3),
            foods=ledger.foods(self._names, to_frame),
            flags=frozenset(ledger.flags),
        )

    def saved(self) -> SavedMeal:
        dishes = [
            SavedDish(
                layout=dish.layout,
                baseline_area_px=dish.baseline_area_px,
                is_plate=dish.outline.is_plate,
                food_px=dish.amounts.sum(),
                most_px=dish.most_px,
            )
            for dish in self.tray.served_dishes
        ]
        served, left = (dict(zip(self._names, a.tolist(), strict=True)) for a in (self.ledger.served, self.ledger.left))
        return SavedMeal(self.record(), Progress(served=served, left=left, dishes=dishes))
