"""The station's own view: a live panel on a terminal, and one line for each change elsewhere."""

import time

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from platewatch.deploy.meal.record import State
from platewatch.deploy.outputs.messages import Reading
from platewatch.deploy.outputs.outcome import Outcome
from platewatch.deploy.progress import console

REFRESH_EVERY_S = 0.2
COLOURS = {State.EATING: "green", State.EMPTY: "blue", State.OBSCURED: "yellow", State.CAMERA_FAULT: "red"}


class TerminalView:
    def __init__(self, may_animate: bool, names_station: bool = False) -> None:
        self._names_station = names_station
        self._live = Live(console=console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)
        self._animates = may_animate and console.is_terminal
        self._shown_s = 0.0
        self._shown: object = None

    def show(self, outcome: Outcome) -> None:
        reading = outcome.reading
        # A hand passes every few seconds; a log that noted each would say little else.
        is_passing = not self._animates and reading.reason == "covered"
        gist = (reading.state, reading.reason, _percent(reading.remaining), reading.flags)
        is_stale = self._animates and time.monotonic() - self._shown_s > REFRESH_EVERY_S
        if is_passing or (gist == self._shown and not is_stale):
            return
        self._shown, self._shown_s = gist, time.monotonic()
        if self._animates:
            self._live.start()
            self._live.update(_panel(reading), refresh=True)
        else:
            left = "" if reading.remaining is None else f", {reading.remaining:.0%} left ({_bounds(reading)})"
            station = f"{reading.station}, " if self._names_station else ""
            console.print(f"{station}frame {reading.frame}: {_state(reading)}{left} {' '.join(reading.flags)}".rstrip())

    def close(self) -> None:
        self._live.stop()


def _state(reading: Reading) -> str:
    cover = f": {reading.covered_by.value}" if reading.covered_by else ""
    return reading.state.value + (f" ({reading.reason}{cover})" if reading.reason else "")


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def _bounds(reading: Reading) -> str:
    return f"{_percent(reading.remaining_low)} to {_percent(reading.remaining_high)}"


def _panel(reading: Reading) -> Table:
    table = Table.grid(padding=(0, 2))
    state = Text(_state(reading), style=f"bold {COLOURS.get(reading.state, '')}")
    table.add_row(Text(reading.station, style="bold"), state, Text(f"frame {reading.frame}", style="dim"))
    shares = [] if reading.remaining is None else [("all food", reading.remaining, f" ({_bounds(reading)})")]
    parts = reading.items or reading.foods
    for name, share, bounds in shares + [(name, food.remaining, "") for name, food in parts.items()]:
        table.add_row(Text(name), ProgressBar(1, share, 40, complete_style="green"), f"{share:4.0%} left{bounds}")
    if grams := reading.grams:
        table.add_row("weight", f"about {grams.estimate} g ({grams.low} to {grams.high})")
    if reading.flags:
        table.add_row("flags", Text(", ".join(reading.flags), style="yellow"))
    return table
