"""The last moments of clear view. Time spent obscured does not count, so brief glimpses add up."""

from collections import deque
from dataclasses import dataclass
from typing import Generic, TypeVar

Payload = TypeVar("Payload")

KEPT_S = 2.5
MIN_SAMPLES = 3


@dataclass(frozen=True)
class Sample(Generic[Payload]):
    clear_s: float
    food_px: float
    payload: Payload


class Window(Generic[Payload]):
    def __init__(self) -> None:
        self._samples: deque[Sample[Payload]] = deque()

    def add(self, interval_s: float, food_px: float, payload: Payload) -> None:
        clear_s = self._samples[-1].clear_s + min(interval_s, 1.0) if self._samples else 0.0
        self._samples.append(Sample(clear_s, food_px, payload))
        while len(self._samples) > MIN_SAMPLES and clear_s - self._samples[1].clear_s > KEPT_S:
            self._samples.popleft()

    def clear(self) -> None:
        self._samples.clear()

    def last(self, span_s: float) -> list[Sample[Payload]]:
        """Oldest first; nothing until that much has been seen."""
        if len(self._samples) < MIN_SAMPLES or self._samples[-1].clear_s - self._samples[0].clear_s < span_s - 1e-6:
            return []
        start_s = min(self._samples[-1].clear_s - span_s, self._samples[-MIN_SAMPLES].clear_s) - 1e-6
        return [sample for sample in self._samples if sample.clear_s >= start_s]


def ranked(samples: list[Sample[Payload]], share: float = 0.5) -> Sample[Payload]:
    """The sample with this share of the others below it: a real one, never a blend of before and after."""
    return sorted(samples, key=lambda sample: sample.food_px)[int(share * len(samples))]
