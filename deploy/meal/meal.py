"""One meal in progress: sightings of its dishes go in, and only steady values reach its ledger."""

import copy
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from platewatch.deploy.meal.covers import is_covered
from platewatch.deploy.meal.dish import Dish, Sighting, Status
from platewatch.deploy.meal.doubts import fills_its_dish
from platewatch.deploy.meal.inspection import AWAY_AFTER_S
from platewatch.deploy.meal.layout import layout_likeness
from platewatch.deploy.meal.ledger import LEAST_REMAINING, Ledger
from platewatch.deploy.meal.on_table import TableMeasure
from platewatch.deploy.meal.record import EndReason, MealRecord, Progress, SavedDish, SavedMeal
from platewatch.deploy.meal.tray import MIN_DISH_SHARE, Look, Tray
from platewatch.deploy.meal.weighing import Food, total_of
from platewatch.deploy.meal.window import Window, ranked
from platewatch.deploy.perception.masks import area
from platewatch.deploy.perception.outlines import Outline
from platewatch.deploy.perception.view import View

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


class CloseLook(Protocol):
    """A search of the present frame, at full resolution, for a bite that the view is too coarse to show."""

    @property
    def found(self) -> bool: ...

    def restart(self) -> None: ...

    def is_bare(self, view: View, outlines: list[Outline]) -> bool:
        """Look a little further. True once every part of these dishes has been seen to hold nothing."""


class Meal:
    def __init__(
        self, identity: Identity, dishes: list[Dish], time_s: float, close_look: CloseLook | None = None
    ) -> None:
        self.identity = identity
        self.tray = Tray(dishes)
        self.ledger = Ledger.opened_with(self._food())
        self.last_seen_s = time_s  # the newest view that bears out the ledger
        self.ended: tuple[float, EndReason] | None = None
        self.is_empty = False
        view = dishes[0].memory.view
        self._names, self._frame_px_per_px = view.roles.names, view.frame_px_per_px
        self._window: Window[dict[Dish, Sighting]] = Window()
        self._layouts = {dish: dish.layout for dish in dishes}
        self._before_jump: BeforeJump | None = None
        self._strangers_since_s: float | None = None
        self._close_look, self._is_searched = close_look, False
        self._weighs, self._ground = view.mass is not None, view.ground
        self._table_measure = TableMeasure()
        self._restart_search()
        self._note_depth()

    def update(self, view: View, time_s: float, interval_s: float) -> Look:
        look = self.tray.look(view, time_s)
        self._ground = view.ground
        if look.moved:
            self._before_jump = None
        if look.obscured_by:
            self._is_searched = self._is_searched and not self.ledger.left_px
            self._restart_search()
            return look
        self._adopt_strangers(look, view, time_s)
        food_px = self._area_px(look.clear)
        self._window.add(interval_s, food_px, look.clear)
        self._settle()
        if abs(food_px - self.ledger.left_px) < MIN_UNSEEN_STEP * self.ledger.served_px:
            self.last_seen_s = time_s
        looks_bare = self._looks_bare(look)
        if not looks_bare and self.ledger.left_px:
            self._is_searched = False
            self._restart_search()
        self._is_searched = self._is_searched or (looks_bare and self._is_bare_up_close(view))
        self.is_empty = looks_bare and self._is_searched and not self.ledger.left_px
        return look

    def _looks_bare(self, look: Look) -> bool:
        all_clear = all(dish.status is Status.CLEAR for dish in self.tray.served_dishes)
        return all_clear and not (look.strangers or self._area_px(look.clear))

    def _is_bare_up_close(self, view: View) -> bool:
        return not self._close_look or self._close_look.is_bare(view, [d.outline for d in self.tray.served_dishes])

    def _restart_search(self) -> None:
        if self._close_look:
            self._close_look.restart()

    def _area_px(self, clear: dict[Dish, Sighting]) -> float:
        seen = {dish: sighting.areas for dish, sighting in clear.items() if sighting.areas is not None}
        return float(sum(seen.get(dish, dish.areas).sum() for dish in self.tray.dishes))

    def _food(self) -> Food:
        return total_of(dish.food for dish in self.tray.dishes)

    def _settle(self) -> None:
        """Believe a fall sooner than a rise, and that nothing is left only when nearly every frame agrees."""
        left_px, served_px = self.ledger.left_px, self.ledger.served_px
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
        earlier = BeforeJump(copy.deepcopy(self.ledger), self._layouts)
        for dish, sighting in clear.items():
            dish.settle(sighting)
        total = self._food()
        self._layouts = {dish: dish.layout for dish in self.tray.dishes}
        if self._before_jump and self._is_as_before(self._before_jump, total):
            # The very same food, lying just as it did: something had been over it, and nothing was eaten or served.
            self.ledger, self._before_jump = self._before_jump.ledger, None
            return
        self.ledger.enter(total)
        self._before_jump = earlier if step > JUMP_FROM else None
        if self.ledger.is_filling:
            self._note_depth()

    def _is_as_before(self, before: BeforeJump, total: Food) -> bool:
        same_area = abs(total.area_px - before.ledger.left_px) < 0.03 * before.ledger.served_px
        likenesses = (layout_likeness(before.layouts.get(dish, now), now) for dish, now in self._layouts.items())
        return bool(same_area and total.area_px and min(likenesses) > IDENTICAL_LAYOUT_FROM)

    def _adopt_strangers(self, look: Look, view: View, time_s: float) -> None:
        """A dish brought later joins the meal, unless it may be one of the meal's own that was not recognised."""
        # Loose food that turns up mid-meal has most likely been taken off a plate.
        outlines = [o for o in look.strangers if (o.is_plate or self.ledger.is_filling) and not o.is_cut_off]
        least_px = MIN_DISH_SHARE * self.ledger.served_px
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
            self.ledger.enter(self._food(), is_new_dish=True)
            self._window.clear()
            self._strangers_since_s = self._before_jump = None
            self._note_depth()

    def _note_depth(self) -> None:
        if any(fills_its_dish(dish) for dish in self.tray.served_dishes):
            self.ledger.flags.add("depth_unknown")

    def passing_flags(self) -> frozenset[str]:
        """For dishes that stand at their last value, and for a last bite."""
        names = {Status.ABSENT: "dish_missing", Status.CUT_OFF: "plate_cut_off"}
        flags = {names[dish.status] for dish in self.tray.served_dishes if dish.status in names}
        return frozenset(flags | ({"last_bite"} if self._close_look and self._close_look.found else set()))

    def record(self) -> MealRecord:
        ledger, to_frame = self.ledger, self._frame_px_per_px
        before_drop = ledger.remaining_before_drop
        foods = ledger.foods(self._names, to_frame)
        on_table, measured = self._table_measure.of(self.tray.dishes, ledger, self._ground)
        return MealRecord(
            **vars(self.identity),
            last_seen_s=self.last_seen_s,
            ended_s=self.ended[0] if self.ended else None,
            end_reason=self.ended[1] if self.ended else None,
            served_px=round(ledger.served_px * to_frame),
            remaining=max(ledger.remaining_rounded, 0.0 if self._is_searched else LEAST_REMAINING),
            remaining_before_drop=None if before_drop is None else round(before_drop, 3),
            foods=on_table.added_to(foods, self._names) if on_table else foods,
            flags=frozenset(ledger.flags),
            basis="amount" if self._weighs else "area",
            served_amount=round(ledger.served.weights.sum() * to_frame) if self._weighs else None,
            measured=measured,
        )

    def saved(self) -> SavedMeal:
        dishes = [
            SavedDish(
                layout=dish.layout,
                baseline_area_px=dish.baseline_area_px,
                is_plate=dish.outline.is_plate,
                food_px=dish.areas.sum(),
                most_px=dish.most_px,
            )
            for dish in self.tray.served_dishes
        ]
        books = (self.ledger.served, self.ledger.left)
        served, left = (dict(zip(self._names, food.areas.tolist(), strict=True)) for food in books)
        weights = (books[0].weights.tolist(), books[1].weights.tolist()) if self._weighs else None
        return SavedMeal(self.record(), Progress(served=served, left=left, dishes=dishes, weights=weights))
