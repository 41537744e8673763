"""The stations as Prometheus metrics, read from their boards when asked for."""

from collections.abc import Iterator, Sequence

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from platewatch.deploy.dashboard.board import Board
from platewatch.deploy.meal.record import State


class StationMetrics(Collector):
    def __init__(self, boards: Sequence[Board]) -> None:
        self._boards = boards

    def collect(self) -> Iterator[Metric]:
        def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"platewatch_{name}", meaning, labels=["station", *labels])

        healthy = gauge("healthy", "1 if camera, journal and broker all work.")
        states = gauge("state", "1 for the present one.", "state")
        remaining = gauge("remaining_ratio", "Absent with no meal.")
        bounds = gauge("remaining_bound_ratio", "Absent with no meal.", "bound")
        age = gauge("view_age_seconds", "Of the last clear view of the meal.")
        frames = CounterMetricFamily("platewatch_frames", "Frames read.", labels=["station", "state"])
        for board in self._boards:
            reading = board.reading
            healthy.add_metric([board.name], not board.faults)
            for state in State:
                states.add_metric([board.name, state.value], reading is not None and reading.state is state)
                frames.add_metric([board.name, state.value], board.frames[state.value])
            if reading and reading.remaining is not None:
                remaining.add_metric([board.name], reading.remaining)
                for bound, share in (("low", reading.remaining_low), ("high", reading.remaining_high)):
                    bounds.add_metric([board.name, bound], share or 0.0)
                age.add_metric([board.name], reading.age_ms / 1000)
        yield from (healthy, states, remaining, bounds, age, frames)
