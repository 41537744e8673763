"""The life of meals at one station: when one starts, is empty and ends."""

import uuid
from dataclasses import replace

from platewatch.deploy.meal.dish import Dish, Status
from platewatch.deploy.meal.meal import CloseLook, Identity, Meal
from platewatch.deploy.meal.record import Assessment, EndReason, EventType, MealEvent, SavedMeal, State
from platewatch.deploy.meal.resuming import resume
from platewatch.deploy.meal.rules import MealRules
from platewatch.deploy.meal.serving import Serving
from platewatch.deploy.meal.tray import Look
from platewatch.deploy.perception.masks import area
from platewatch.deploy.perception.outlines import MIN_LOOSE_FOOD_PX
from platewatch.deploy.perception.view import View

SITTING_GAP_S = 30 * 60.0
RESTART_WAIT_S = 10.0  # for the plate of a meal that was in progress when the station stopped
END_UNSEEN_AFTER_S = 15.0
SEEN_CLEAR_FOR_S = 0.3


class RefusedCommand(Exception):
    """The message is the reply's error."""


class MealTracker:
    """Give it every view, in order of time. Events gather in `events` until they are taken."""

    def __init__(
        self, rules: MealRules, previous: SavedMeal | None = None, close_look: CloseLook | None = None
    ) -> None:
        self.events: list[MealEvent] = []
        self._rules, self._close_look = rules, close_look
        self._previous = previous
        self._serving = Serving(rules.min_bite)
        # A meal that was ended with its plate still there is followed in silence, so its leftovers start no new one.
        self._meal: Meal | None = None
        self._announced: tuple[float, str | None] | None = None
        self._first_s: float | None = None
        self._time_s = self._clear_s = self._without_food_s = 0.0
        self._gone_since_s: float | None = None
        self._empty_reported = False
        self._passing_flags: frozenset[str] = frozenset()  # of the last clear view

    @property
    def current(self) -> Meal | None:
        return self._meal if self._meal and not self._meal.ended else None

    def update(self, view: View, time_s: float) -> Assessment:
        interval_s = self._advance(time_s)
        if view.problem:
            return self._unseen(State.OBSCURED, view.problem)
        assessment = self._follow(self._meal, view, interval_s) if self._meal else None
        assessment = assessment or self._await_meal(view, interval_s)
        return replace(assessment, drink_present=area(view.drink) >= MIN_LOOSE_FOOD_PX)

    def unchanged(self, last: Assessment, time_s: float) -> Assessment:
        """A frame that shows what the last view did bears out whatever that one bore out."""
        if last.meal is None or last.meal.last_seen_s < self._time_s:
            return last
        return replace(last, meal=replace(last.meal, last_seen_s=time_s))

    def camera_fault(self, reason: str, time_s: float) -> Assessment:
        self._advance(time_s)
        return self._unseen(State.CAMERA_FAULT, reason)

    def assess_again(self, last: Assessment) -> Assessment:
        """`last`, after a command may have ended its meal."""
        return Assessment(State.WAITING, drink_present=last.drink_present) if last.meal and not self.current else last

    def start_meal(self, subject: str | None) -> None:
        """The next steady plate is a new meal, even if it holds leftovers."""
        if self.current:
            raise RefusedCommand(f"meal {self.current.identity.meal_id} is in progress; send end_meal first")
        self._give_up_on_interrupted()
        self._meal, self._announced = None, (self._time_s, subject)

    def end_meal(self, meal_id: str | None) -> None:
        if not self.current or self.current.identity.meal_id != meal_id:
            raise RefusedCommand("that meal is not in progress; take meal_id from a fresh reading")
        self._end(self.current, EndReason.COMMAND)

    def stop(self, reason: EndReason) -> None:
        self._give_up_on_interrupted()
        if self.current:
            self._end(self.current, reason)

    def _advance(self, time_s: float) -> float:
        if self._first_s is None:
            self._first_s = self._time_s = time_s
        interval_s, self._time_s = time_s - self._time_s, time_s
        if time_s - self._first_s > RESTART_WAIT_S:
            self._give_up_on_interrupted()
        if self._announced and time_s - self._announced[0] > self._rules.announced_for_s:
            self._announced = None
        if self.current and time_s - self.current.identity.started_s > self._rules.max_meal_s:
            self._end(self.current, EndReason.TIME_LIMIT)
        return interval_s

    def _unseen(self, state: State, reason: str) -> Assessment:
        self._without_food_s = 0.0
        return self._assess(state, reason)

    def _assess(self, state: State, reason: str | None = None, passing: frozenset[str] = frozenset()) -> Assessment:
        record = self.current.record() if self.current else None
        return Assessment(state, reason, record, record.flags | passing if record else frozenset())

    def _follow(self, meal: Meal, view: View, interval_s: float) -> Assessment | None:
        """None once the meal is over and out of sight."""
        served_px = meal.ledger.served_px
        look = meal.update(view, self._time_s, interval_s)
        if all(dish.absent_since_s is not None for dish in meal.tray.served_dishes):
            if look.strangers and (dishes := self._serving.baseline(view, interval_s)):
                self._leave(meal, EndReason.NEXT_MEAL)
                return self._begin(dishes)
        else:
            self._serving = Serving(self._rules.min_bite)
        if look.obscured_by != Status.ABSENT.value:
            # A hand that passes over the bare table does not bring the plate back.
            if any(dish.absent_since_s is None for dish in meal.tray.served_dishes):
                self._gone_since_s = None
        elif self._gone_since_s is None:
            self._gone_since_s = self._time_s
        elif self._time_s - self._gone_since_s >= self._rules.plate_gone_s:
            self._leave(meal, EndReason.PLATE_GONE)
            return None
        if meal.ended:
            if meal.ledger.served_px > served_px and not look.obscured_by:
                self._meal = None  # fresh food on the old plate
            return Assessment(State.WAITING)
        return self._report(meal, look)

    def _report(self, meal: Meal, look: Look) -> Assessment:
        if look.obscured_by:
            return self._assess(State.OBSCURED, look.obscured_by)
        self._clear_s = self._time_s
        self._passing_flags = meal.passing_flags()
        if meal.is_empty and not self._empty_reported:
            self._emit(EventType.PLATE_EMPTY, meal.saved())
        self._empty_reported = meal.is_empty or (self._empty_reported and not meal.ledger.is_filling)
        return self._assess(State.EMPTY if meal.is_empty else State.EATING, None, self._passing_flags)

    def _await_meal(self, view: View, interval_s: float) -> Assessment:
        dishes = self._serving.baseline(view, interval_s)
        if dishes:
            return self._begin(dishes)
        if self._serving.obscured_by:
            return Assessment(State.OBSCURED, self._serving.obscured_by)
        if self._serving.food_in_view:
            return Assessment(State.SERVING)
        self._without_food_s += interval_s
        return Assessment(State.WAITING)

    def _begin(self, dishes: list[Dish]) -> Assessment:
        earlier = None if self._announced else self._previous
        meal = resume(earlier, dishes, self._time_s, self._close_look) if earlier else None
        if meal is None:
            self._give_up_on_interrupted()
            meal = Meal(self._new_identity(), dishes, self._time_s, self._close_look)
            # If food was there as soon as anything could be seen, some of it may already have been eaten.
            if self._without_food_s < SEEN_CLEAR_FOR_S and not self._announced:
                meal.ledger.flags.add("start_unseen")
            self._emit(EventType.MEAL_STARTED, meal.saved())
        if not meal.ended:
            self._previous = None
        self._meal = meal
        self._announced = None
        self._gone_since_s = None
        self._empty_reported = False
        self._clear_s = self._time_s
        self._without_food_s = 0.0
        self._passing_flags = meal.passing_flags()
        return Assessment(State.WAITING) if meal.ended else self._assess(State.EATING, None, self._passing_flags)

    def _new_identity(self) -> Identity:
        subject = self._announced[1] if self._announced else None
        sitting_id = str(uuid.uuid4())
        if self._previous:
            last = self._previous.record
            someone_else = None not in (subject, last.subject) and subject != last.subject
            if abs(self._time_s - (last.ended_s or last.last_seen_s)) <= SITTING_GAP_S and not someone_else:
                sitting_id = last.sitting_id
        return Identity(str(uuid.uuid4()), sitting_id, subject, self._time_s)

    def _leave(self, meal: Meal, reason: EndReason) -> None:
        if not meal.ended:
            self._end(meal, reason)
        self._meal, self._without_food_s = None, SEEN_CLEAR_FOR_S

    def _end(self, meal: Meal, reason: EndReason) -> None:
        gone_s = self._time_s if self._gone_since_s is None else self._gone_since_s
        cut_short = reason in (EndReason.RECORDING_ENDED, EndReason.INTERRUPTED) and self._gone_since_s is None
        if meal.ledger.left_px and self._end_was_unseen(cut_short, gone_s):
            meal.ledger.flags.add("end_unseen")
        if reason in (EndReason.INTERRUPTED, EndReason.TIME_LIMIT):
            meal.ledger.flags.add(reason.value)
        meal.ledger.flags |= self._passing_flags - {"last_bite"}
        meal.ended = (gone_s, reason)
        self._previous = meal.saved()
        self._emit(EventType.MEAL_ENDED, self._previous)

    def _end_was_unseen(self, is_cut_short: bool, ended_s: float) -> bool:
        return is_cut_short or ended_s - self._clear_s > END_UNSEEN_AFTER_S

    def _give_up_on_interrupted(self) -> None:
        """Close the meal that an earlier run left open, at the last value it stored."""
        if self._previous and self._previous.record.ended_s is None:
            last = self._previous.record
            flags = last.flags | {"interrupted", "end_unseen"}
            ended = replace(last, ended_s=last.last_seen_s, end_reason=EndReason.INTERRUPTED, flags=flags)
            self._previous = replace(self._previous, record=ended)
            self._emit(EventType.MEAL_ENDED, self._previous)

    def _emit(self, event_type: EventType, meal: SavedMeal) -> None:
        self.events.append(MealEvent(event_type, self._time_s, meal))
