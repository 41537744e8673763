"""Between the meal logic's results and messages, which add a station and dates."""

import uuid
from dataclasses import dataclass

from platewatch.deploy.cameras.frame import Frame
from platewatch.deploy.cameras.sources import SourceKind
from platewatch.deploy.clock import Clock
from platewatch.deploy.meal.record import Assessment, MealEvent, MealRecord, Measured
from platewatch.deploy.outputs.messages import Event, MealSummary, Reading
from platewatch.deploy.perception.observation import Basis


@dataclass(frozen=True)
class Stamper:
    station: str
    source: SourceKind
    clock: Clock
    basis: Basis = "area"

    def reading(
        self, assessment: Assessment, frame: Frame, flags: frozenset[str] = frozenset(), volume_ml: float | None = None
    ) -> Reading:
        meal = assessment.meal
        return Reading(
            station=self.station,
            source=self.source,
            frame=frame.index,
            captured_at=self.clock.date(frame.time_s),
            state=assessment.state,
            reason=assessment.reason,
            covered_by=assessment.covered_by,
            meal_id=meal.meal_id if meal else None,
            subject=meal.subject if meal else None,
            next_subject=assessment.next_subject,
            lapsed_subject=assessment.lapsed_subject,
            has_leftovers=assessment.has_leftovers,
            remaining=meal.remaining if meal else None,
            remaining_low=meal.remaining_low if meal else None,
            remaining_high=meal.remaining_high if meal else None,
            basis=meal.basis if meal else self.basis,
            volume_ml=None if volume_ml is None else round(volume_ml, 1),
            age_ms=round(1000 * self.clock.age_s(meal.last_seen_s if meal else frame.time_s, frame.time_s)),
            foods=meal.foods if meal else {},
            items=meal.items if meal else {},
            drink_present=assessment.drink_present,
            flags=self._flags(assessment.flags | flags),
            **(vars(meal.measured) if meal else {}),
        )

    def summary(self, meal: MealRecord) -> MealSummary:
        return MealSummary(
            station=self.station,
            source=self.source,
            meal_id=meal.meal_id,
            sitting_id=meal.sitting_id,
            subject=meal.subject,
            started_at=self.clock.date(meal.started_s),
            last_seen_at=self.clock.date(meal.last_seen_s),
            ended_at=None if meal.ended_s is None else self.clock.date(meal.ended_s),
            end_reason=meal.end_reason,
            served=meal.served_px,
            remaining=meal.remaining,
            remaining_low=meal.remaining_low,
            remaining_high=meal.remaining_high,
            remaining_before_drop=meal.remaining_before_drop,
            foods=meal.foods,
            items=meal.items,
            flags=self._flags(meal.flags),
            basis=meal.basis,
            served_amount=meal.served_amount,
            **vars(meal.measured),
        )

    def event(self, event: MealEvent) -> Event:
        summary = dict(self.summary(event.meal.record))
        return Event(**summary, id=str(uuid.uuid4()), type=event.type, at=self.clock.date(event.time_s))

    def record(self, summary: MealSummary) -> MealRecord:
        # Version 1 has no bounds. The one doubt that it gives a figure for is a sudden drop.
        highest = max(summary.remaining, summary.remaining_before_drop or 0.0)
        return MealRecord(
            meal_id=summary.meal_id,
            sitting_id=summary.sitting_id,
            subject=summary.subject,
            started_s=self.clock.time_s(summary.started_at),
            last_seen_s=self.clock.time_s(summary.last_seen_at),
            ended_s=None if summary.ended_at is None else self.clock.time_s(summary.ended_at),
            end_reason=summary.end_reason,
            served_px=summary.served,
            remaining=summary.remaining,
            remaining_low=summary.remaining if summary.remaining_low is None else summary.remaining_low,
            remaining_high=highest if summary.remaining_high is None else summary.remaining_high,
            remaining_before_drop=summary.remaining_before_drop,
            foods=summary.foods,
            items=summary.items or {},
            flags=frozenset(summary.flags),
            basis=summary.basis,
            served_amount=summary.served_amount,
            measured=Measured.model_validate(summary, from_attributes=True),
        )

    def _flags(self, flags: frozenset[str]) -> list[str]:
        return sorted(flags if self.clock.is_set else flags | {"clock_unset"})
