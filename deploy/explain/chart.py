"""The curve of the food left, between its bounds, over a strip of the states."""

import cv2
import numpy as np

from platewatch.deploy.arrays import Bgr
from platewatch.deploy.explain.timeline import Timeline
from platewatch.deploy.meal.record import State

WIDTH_PX, HEIGHT_PX = 1200, 560
LEFT_PX, RIGHT_PX, TOP_PX, BOTTOM_PX = 70, 1170, 70, 420
STRIP_TOP_PX, STRIP_BOTTOM_PX, LEGEND_PX = 432, 458, 530
TICK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600)
MAX_TICKS = 12
INK, GRID, CURVE, BOUNDS = (40, 40, 40), (225, 225, 225), (120, 60, 0), (245, 220, 185)
# Okabe and Ito's colours, as BGR, which stay apart in every common kind of colour blindness.
STATE_COLOURS = {
    State.WAITING: (200, 200, 200),
    State.SERVING: (167, 121, 204),
    State.EATING: (115, 158, 0),
    State.EMPTY: (178, 114, 0),
    State.OBSCURED: (0, 159, 230),
    State.CAMERA_FAULT: (0, 0, 0),
}


def write_text(picture: Bgr, text: str, left_px: int, base_px: int, colour: tuple[int, ...] = INK) -> int:
    """Gives where the text ends."""
    cv2.putText(picture, text, (left_px, base_px), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)
    return left_px + text_width_px(text)


def text_width_px(text: str) -> int:
    return int(cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)[0][0])


class Chart:
    def __init__(self, timeline: Timeline) -> None:
        self._spans = timeline.spans()
        self._duration_s = max(timeline.end_s, 1.0)
        self.picture: Bgr = np.full((HEIGHT_PX, WIDTH_PX, 3), 255, np.uint8)
        self._draw_axes()
        self._draw_bounds_and_states()
        self._draw_events()
        self._draw_curve()
        self._draw_legend()

    def _x(self, time_s: float) -> int:
        return round(LEFT_PX + (RIGHT_PX - LEFT_PX) * time_s / self._duration_s)

    def _y(self, share: float) -> int:
        return round(BOTTOM_PX - (BOTTOM_PX - TOP_PX) * share)

    def _draw_axes(self) -> None:
        write_text(self.picture, "Food left", 8, 22)
        for share in (0, 0.25, 0.5, 0.75, 1):
            cv2.line(self.picture, (LEFT_PX, self._y(share)), (RIGHT_PX, self._y(share)), GRID)
            label = f"{share:.0%}"
            write_text(self.picture, label, LEFT_PX - 8 - text_width_px(label), self._y(share) + 5)
        step_s = next((step_s for step_s in TICK_STEPS_S if self._duration_s / step_s <= MAX_TICKS), TICK_STEPS_S[-1])
        for time_s in range(0, int(self._duration_s) + 1, step_s):
            x, label = self._x(time_s), f"{time_s // 60}:{time_s % 60:02d}"
            cv2.line(self.picture, (x, STRIP_BOTTOM_PX), (x, STRIP_BOTTOM_PX + 6), INK)
            write_text(self.picture, label, x - text_width_px(label) // 2, STRIP_BOTTOM_PX + 24)

    def _draw_bounds_and_states(self) -> None:
        for from_s, until_s, verdict in self._spans:
            left, right, colour = self._x(from_s), self._x(until_s), STATE_COLOURS[State(verdict.state)]
            cv2.rectangle(self.picture, (left, STRIP_TOP_PX), (right, STRIP_BOTTOM_PX), colour, cv2.FILLED)
            if verdict.remaining_low is not None and verdict.remaining_high is not None:
                top, bottom = self._y(verdict.remaining_high), self._y(verdict.remaining_low)
                cv2.rectangle(self.picture, (left, top), (right, bottom), BOUNDS, cv2.FILLED)

    def _draw_events(self) -> None:
        ends_px = [0, 0]  # of two rows of labels. A label that fits in neither is left to the table.
        for time_s, _, verdict in self._spans:
            if not verdict.events:
                continue
            x, label = self._x(time_s), verdict.events.replace(" ", ", ").replace("_", " ")
            left = min(x + 4, WIDTH_PX - 4 - text_width_px(label))
            cv2.line(self.picture, (x, TOP_PX - 8), (x, BOTTOM_PX), (150, 150, 150))
            if (row := next((row for row, end_px in enumerate(ends_px) if end_px < left), None)) is not None:
                ends_px[row] = write_text(self.picture, label, left, TOP_PX - 12 - 18 * row) + 8

    def _draw_curve(self) -> None:
        last_y = None
        for from_s, until_s, verdict in self._spans:
            y = None if verdict.remaining is None else self._y(verdict.remaining)
            if y is not None:
                is_joined = last_y is not None and "meal_started" not in verdict.events
                points = [(self._x(from_s), last_y if is_joined else y), (self._x(from_s), y), (self._x(until_s), y)]
                cv2.polylines(self.picture, [np.array(points, np.int32)], False, CURVE, 2)
            last_y = y

    def _draw_legend(self) -> None:
        keys = {"best estimate": CURVE, "bounds": BOUNDS} | {state.value: c for state, c in STATE_COLOURS.items()}
        left = LEFT_PX
        for label, colour in keys.items():
            half_px = 1 if colour == CURVE else 7
            corners = (left, LEGEND_PX - 5 - half_px), (left + 20, LEGEND_PX - 5 + half_px)
            cv2.rectangle(self.picture, *corners, colour, cv2.FILLED)
            left = write_text(self.picture, label, left + 26, LEGEND_PX) + 26
