"""The life of meals under a fixed camera: when one starts, is empty and ends."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from platewatch.deploy.meal.dishes.dish_map import DishMap
from platewatch.deploy.meal.estimator import Estimator
from platewatch.deploy.meal.meal import Ending, Identity, Meal
from platewatch.deploy.meal.next_meal import NextMeal
from platewatch.deploy.meal.phases import Cue, Phase, next_phase
from platewatch.deploy.meal.record import (
    Assessment,
    Cover,
    EndReason,
    EventType,
    MealEvent,
    RefusedCommand,
    SavedMeal,
    State,
)
from platewatch.deploy.meal.serving import Serving
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.perception.close_look import CloseLook, Finding
from platewatch.deploy.perception.items import NamedFood, NameRequest
from platewatch.deploy.perception.masks import area
from platewatch.deploy.perception.observation import Observation
from platewatch.deploy.perception.outlines import MIN_LOOSE_FOOD_PX

ENDED_FOR_GOOD = (EndReason.COMMAND, EndReason.TIME_LIMIT)


class MealTracker:
    """Give it every observation, in order of time. Events gather in `events` until they are taken."""

    def __init__(self, settings: MealSettings, new_id: Callable[[], str], previous: SavedMeal | None = None) -> None:
        self.settings, self.phase = settings, Phase.WAITING
        self.events: list[MealEvent] = []
        self._new_id, self._previous = new_id, previous
        self._serving = Serving(settings)
        self._meal: Meal | None = None
        self.next_meal = NextMeal(settings)
        self._first_s: float | None = None
        self._time_s = self._without_food_s = 0.0
        self._gone_since_s: float | None = None
        self._empty_reported = self._drink_present = False
        self._fault_s = -math.inf  # when the camera last failed
        self._blind: tuple[State, str] | None = None  # why the last frame showed nothing
        self._assessment: Assessment | None = None
        self._cue = Cue.NO_FOOD

    @property
    def current(self) -> Meal | None:
        return self._meal if self.phase in (Phase.EATING, Phase.AWAY) else None

    def update(self, view: Observation, time_s: float) -> list[CloseLook]:
        """Gives the places that need a closer look. Answer with `note_close_looks`."""
        interval_s = self._advance(time_s)
        if view.problem:
            self._go_blind(State.OBSCURED, view.problem)
            return []
        self._blind, self._drink_present = None, area(view.drink) >= MIN_LOOSE_FOOD_PX
        self._move(self._follow(self._meal, view) if self._meal else self._await_meal(view, interval_s))
        self._report_emptiness()
        return self.current.estimator.close_looks() if self.current else []

    def note_close_looks(self, findings: Sequence[Finding]) -> None:
        if self.current:
            self.current.estimator.note_close_looks(findings)
            self._report_emptiness()
            self._assessment = None

    def name_request(self, view: Observation) -> NameRequest | None:
        """Food in this view, the last one, that needs a name. Answer with `note_names`, now or some frames later."""
        meal = self.current
        return meal.estimator.name_request() if meal and meal.estimator.view is view else None

    def note_names(self, request: NameRequest, named: NamedFood) -> None:
        if self.current:
            self.current.estimator.note_names(request, named)
            self._assessment = None

    def note_unchanged(self, time_s: float) -> None:
        """A frame that shows what the last look did bears out whatever that one bore out."""
        said = self.assessment
        if said.meal and said.meal.last_seen_s >= self._time_s:
            self._assessment = replace(said, meal=replace(said.meal, last_seen_s=time_s))

    def note_camera_fault(self, reason: str, time_s: float) -> None:
        self._advance(time_s)
        self._go_blind(State.CAMERA_FAULT, reason)
        self._fault_s = time_s
        if self.current:
            self.current.flags |= {"camera_fault"}

    def start_meal(self, subject: str | None) -> None:
        if self.current:
            raise RefusedCommand(f"meal {self.current.identity.meal_id} is in progress; send end_meal first")
        self.next_meal.announce(subject, self._time_s)
        self._assessment = None
        if self.next_meal.takes_any_plate:
            self._give_up_on_interrupted()
            self._move(Cue.ANNOUNCED)

    def name_next(self, subject: str | None) -> None:
        """During a meal too. None cancels the name that waits."""
        if subject:
            self.next_meal.announce(subject, self._time_s)
        else:
            self.next_meal.cancel()
        self._assessment = None

    def name_meal(self, meal_id: str | None, subject: str | None) -> None:
        meal = self._in_progress(meal_id)
        if not subject or meal.identity.subject not in (None, subject):
            raise RefusedCommand("the meal already has a name; correct it instead" if subject else "a name is needed")
        self.rename(meal.identity.meal_id, subject)
        if self.next_meal.name == subject:  # or else it would land on the tray after this one
            self.next_meal.cancel()

    def rename(self, meal_id: str, subject: str | None) -> None:
        if self._meal and self._meal.identity.meal_id == meal_id:
            self._meal.identity, self._assessment = replace(self._meal.identity, subject=subject), None

    def forget(self, is_erased: Callable[[str, str | None], bool]) -> None:
        """`is_erased` is given a meal's id and its subject."""
        if self._meal and is_erased(self._meal.identity.meal_id, self._meal.identity.subject):
            self.rename(self._meal.identity.meal_id, None)
        if self._previous and is_erased(self._previous.record.meal_id, self._previous.record.subject):
            self._previous = replace(self._previous, record=replace(self._previous.record, subject=None))
        if self.next_meal.named and is_erased("", self.next_meal.named.subject):
            self.name_next(None)

    def end_meal(self, meal_id: str | None) -> None:
        self._end(self._in_progress(meal_id), EndReason.COMMAND)

    def undo_end(self, meal_id: str) -> None:
        """Its leftovers have been followed all along, so nothing that was eaten meanwhile is lost."""
        if self._meal and self._meal.ending and self._meal.identity.meal_id == meal_id:
            self._meal.ending, self._previous = None, None
            self._meal.flags = self._meal.flags - {"end_unseen"} | {"resumed"}
            self._move(Cue.END_UNDONE)

    def _in_progress(self, meal_id: str | None) -> Meal:
        if not self.current or self.current.identity.meal_id != meal_id:
            raise RefusedCommand("that meal is not in progress; take meal_id from a fresh reading")
        return self.current

    def stop(self, reason: EndReason) -> None:
        self._give_up_on_interrupted()
        if self.current:
            self._end(self.current, reason)

    @property
    def assessment(self) -> Assessment:
        self._assessment = self._assessment or self._assess()
        return self._assessment

    def _assess(self) -> Assessment:
        meal, cover, why = self.current, None, self._cue.value
        reason: str | None
        if self._blind:
            (state, reason), why = self._blind, "nothing in this frame can be trusted"
        elif meal:
            estimator = meal.estimator
            reason, cover = estimator.obscured_by, estimator.cover
            state = State.OBSCURED if reason else State.EMPTY if estimator.is_empty else State.EATING
            why = why if reason == "no_plate" else estimator.why
        else:
            reason = None if self.phase is Phase.LEFTOVERS else self._serving.obscured_by
            state = State.OBSCURED if reason else self._idle_state
            cover, why = self._serving.cover, "a meal waits for a clear view of its dishes" if reason else why
        record = meal.record() if meal else None
        flags = record.flags if record else frozenset()
        if meal and any(track.inspection.bite for track in meal.estimator.tracks):
            flags |= {"last_bite"}
        drink_present = self._drink_present and not self._blind
        cover, lapsed = cover if reason == "covered" else None, self.next_meal.lapsed
        has_leftovers = self.phase is Phase.LEFTOVERS and self._gone_since_s is None
        names = self.next_meal.name, lapsed.subject if lapsed else None
        return Assessment(state, reason, record, flags, drink_present, cover, why, *names, has_leftovers)

    @property
    def _idle_state(self) -> State:
        return State.SERVING if self.phase is Phase.SERVING else State.WAITING

    def _move(self, cue: Cue) -> None:
        self.phase, self._cue, self._assessment = next_phase(self.phase, cue), cue, None
        if self.phase in (Phase.WAITING, Phase.SERVING):
            self._meal = None

    def _advance(self, time_s: float) -> float:
        if self._first_s is None:
            self._first_s = self._time_s = time_s
        interval_s, self._time_s = time_s - self._time_s, time_s
        if time_s - self._first_s > self.settings.restart_wait_s:
            self._give_up_on_interrupted()
        self.next_meal.pass_time(time_s)
        if self.current and time_s - self.current.identity.started_s > self.settings.max_meal_s:
            self._end(self.current, EndReason.TIME_LIMIT)
        return interval_s

    def _go_blind(self, state: State, reason: str) -> None:
        self._blind, self._assessment, self._without_food_s = (state, reason), None, 0.0
        self._serving.reset()
        self.next_meal.is_watched = False
        if self._meal:
            self._meal.estimator.pass_unseen(self._time_s)

    def _await_meal(self, view: Observation, interval_s: float) -> Cue:
        if dishes := self._serving.dishes(view, self._time_s):
            return self._begin(dishes)
        if self._serving.has_food:
            return Cue.UNSTEADY_FOOD
        self._without_food_s += 0.0 if self._serving.obscured_by else interval_s
        return Cue.NO_FOOD

    def _follow(self, meal: Meal, view: Observation) -> Cue:
        estimator, settings = meal.estimator, self.settings
        served_area = estimator.ledger.balance.served.area
        estimator.observe(view, self._time_s)
        if not (estimator.is_lost and estimator.strangers.area) or estimator.cover is Cover.MOTION:
            self._serving.reset()
        elif dishes := self._serving.dishes(view, self._time_s):
            return self._change_dishes(meal, dishes)
        if not estimator.is_gone:
            self._gone_since_s = None
            has_fresh_food = estimator.ledger.balance.served.area > (1 + settings.eating_from) * served_area
            return Cue.FRESH_FOOD if self.phase is Phase.LEFTOVERS and has_fresh_food else Cue.DISHES_THERE
        self._gone_since_s = self._time_s if self._gone_since_s is None else self._gone_since_s
        if self._time_s - self._gone_since_s < settings.plate_gone_s:
            return Cue.DISHES_GONE
        if self.current:
            self._end(meal, EndReason.PLATE_GONE)
        self._without_food_s = settings.seen_bare_s
        return Cue.GONE_FOR_GOOD

    def _change_dishes(self, meal: Meal, dishes: list[DishMap]) -> Cue:
        """None of the meal's dishes can be found, and others stand there: its own, stirred, or the next tray."""
        # Someone who lifts their one bowl eats from it.
        may_be_emptier = len(meal.estimator.served_tracks) == 1
        if self.current and (same := Meal.resumed(meal.saved(), dishes, self._time_s, may_be_emptier, self.settings)):
            return self._adopt(same)
        if self.current:
            self._end(meal, EndReason.NEXT_MEAL)
        self._without_food_s = 0.0 if self._has_missed_its_end(meal) else self.settings.seen_bare_s
        return self._begin(dishes)

    def _has_missed_its_end(self, meal: Meal) -> bool:
        return self._fault_s > meal.estimator.clear_s

    def _begin(self, dishes: list[DishMap]) -> Cue:
        next_meal, has_arrived = self.next_meal, self._without_food_s >= self.settings.seen_bare_s
        if not next_meal.takes_any_plate and (meal := self._resume(dishes, has_arrived)):
            if has_arrived and not meal.ending and next_meal.name == meal.identity.subject:
                next_meal.take()
            return self._adopt(meal)
        self._give_up_on_interrupted()
        # If food was there as soon as anything could be seen, some of it may already have been eaten.
        is_announced = next_meal.takes_any_plate or (next_meal.announced is not None and next_meal.is_watched)
        is_fresh = has_arrived or next_meal.takes_any_plate or not (next_meal.name and self._are_leftovers(dishes))
        flags = frozenset(() if has_arrived or (is_announced and is_fresh) else {"start_unseen"})
        identity = self._new_identity(next_meal.take() if is_fresh else None)
        meal = Meal(identity, Estimator(dishes, self._time_s, self.settings), self.settings, flags)
        self._emit(EventType.MEAL_STARTED, meal.saved())
        return self._adopt(meal)

    def _are_leftovers(self, dishes: list[DishMap]) -> bool:
        earlier = self._previous
        if earlier is None or earlier.record.end_reason is EndReason.PLATE_GONE:
            return False
        return Meal.resumed(earlier, dishes, self._time_s, True, self.settings) is not None

    def _resume(self, dishes: list[DishMap], has_arrived: bool) -> Meal | None:
        earlier, settings = self._previous, self.settings
        if earlier is None or earlier.record.end_reason is EndReason.RECORDING_ENDED:
            return None
        record = earlier.record
        was_interrupted = record.end_reason in (None, EndReason.INTERRUPTED)
        gap_s = abs(self._time_s - (record.ended_s or record.last_seen_s))
        if gap_s > (settings.restart_gap_s if was_interrupted else settings.sitting_gap_s):
            return None
        # An untouched tray looks like the next person's.
        may_be_fresh = has_arrived and record.remaining > 1 - settings.same_amount
        if may_be_fresh and self.next_meal.name not in (None, record.subject):
            return None
        meal = Meal.resumed(earlier, dishes, self._time_s, False, settings)
        if meal and may_be_fresh and record.subject and not self.next_meal.name:
            meal.flags |= {"maybe_other_tray"}
        if meal and record.ended_s is not None and record.end_reason in ENDED_FOR_GOOD:
            meal.ending = Ending(record.ended_s, record.end_reason)
        return meal

    def _adopt(self, meal: Meal) -> Cue:
        self._meal, self._gone_since_s = meal, None
        self._empty_reported, self._without_food_s = False, 0.0
        self._move(Cue.NEW_DISHES)
        if meal.ending:
            return Cue.ENDED
        self._previous = None
        return Cue.NEW_DISHES

    def _new_identity(self, subject: str | None) -> Identity:
        """Courses are one sitting only if both have one name. Dishes that stay keep their meal going."""
        last = self._previous.record if self._previous else None
        is_soon = last and abs(self._time_s - (last.ended_s or last.last_seen_s)) <= self.settings.sitting_gap_s
        goes_on = last and is_soon and subject is not None and subject == last.subject
        return Identity(self._new_id(), last.sitting_id if last and goes_on else self._new_id(), subject, self._time_s)

    def _report_emptiness(self) -> None:
        if meal := self.current:
            estimator = meal.estimator
            if estimator.is_empty and not self._empty_reported:
                self._emit(EventType.PLATE_EMPTY, meal.saved())
            is_refilled = estimator.ledger.balance.is_filling
            self._empty_reported = estimator.is_empty or (self._empty_reported and not is_refilled)

    def _end(self, meal: Meal, reason: EndReason) -> None:
        estimator = meal.estimator
        ended_s = self._time_s if self._gone_since_s is None else self._gone_since_s
        is_cut_short = reason in (EndReason.RECORDING_ENDED, EndReason.INTERRUPTED) and self._gone_since_s is None
        is_cut_short |= self.settings.is_continuous and self._has_missed_its_end(meal)
        was_hidden = self.settings.is_continuous and ended_s - estimator.clear_s > self.settings.end_unseen_s
        if estimator.ledger.balance.left.area and (is_cut_short or was_hidden):
            meal.flags |= {"end_unseen"}
        if reason in (EndReason.INTERRUPTED, EndReason.TIME_LIMIT):
            meal.flags |= {reason.value}
        meal.ending = Ending(ended_s, reason, is_cut_short)
        self._previous = meal.saved()
        self._emit(EventType.MEAL_ENDED, self._previous)
        self._move(Cue.ENDED)

    def _give_up_on_interrupted(self) -> None:
        """Close the meal that an earlier run left open, at the last value it stored."""
        if self._previous and self._previous.record.ended_s is None:
            last = self._previous.record
            flags = last.flags | {"interrupted", "end_unseen"}
            ended = replace(last, ended_s=last.last_seen_s, end_reason=EndReason.INTERRUPTED, flags=flags)
            self._previous = replace(self._previous, record=replace(ended, remaining_low=0.0))
            self._emit(EventType.MEAL_ENDED, self._previous)

    def _emit(self, event_type: EventType, meal: SavedMeal) -> None:
        self.events.append(MealEvent(event_type, self._time_s, meal))
