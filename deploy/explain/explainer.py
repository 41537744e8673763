"""The files of `run --explain`: curve.png, states.csv, and a picture at each change of state."""

import logging
import textwrap
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from platewatch.deploy.arrays import Bgr, size_of
from platewatch.deploy.explain.chart import Chart, write_text
from platewatch.deploy.explain.timeline import Entry, Timeline, Verdict
from platewatch.deploy.inference.classes import SegmentClass
from platewatch.deploy.media.photos import write_photo
from platewatch.deploy.media.pictures import enlarge, overlay, with_legend
from platewatch.deploy.output_folder import OutputFolder
from platewatch.deploy.outputs.outcome import Outcome

CURVE_FILE, TABLE_FILE, PICTURES = "curve.png", "states.csv", "state-[0-9]*.jpg"
MAX_PICTURES = 500  # a hand passes every few seconds, and a recording may last an hour
PICTURE_PX = 800
CHARACTER_PX, LINE_PX = 9, 20

log = logging.getLogger(__name__)


class Explainer:
    def __init__(self, folder: Path, classes: Sequence[SegmentClass]) -> None:
        self._folder, self._classes = OutputFolder(folder, "explain"), classes
        self._timeline, self._pictures = Timeline(), 0
        earlier = [folder / CURVE_FILE, folder / TABLE_FILE, *folder.glob(PICTURES)]
        self._folder.require_room(earlier)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path in earlier:  # they would pass for this run's
            path.unlink(missing_ok=True)

    def add(self, outcome: Outcome) -> None:
        if outcome.frame.image is None:
            return
        entries, entry = self._timeline.entries, Entry(outcome.frame.index, outcome.frame.time_s, Verdict.of(outcome))
        is_new = not entries or entry.verdict.situation != entries[-1].verdict.situation
        self._timeline.add(entry)
        if (is_new or outcome.events) and self._pictures < MAX_PICTURES:
            self._write(f"state-{entry.frame:06d}-{entry.verdict.state}.jpg", self._picture(outcome, entry))
            self._pictures += 1
            if self._pictures == MAX_PICTURES:
                log.warning("--explain stops at %d pictures. Later changes are in %s only.", MAX_PICTURES, TABLE_FILE)

    def close(self) -> None:
        if not self._timeline.entries:
            return
        self._write(CURVE_FILE, Chart(self._timeline).picture)
        with self._folder.writing(self._folder.path / TABLE_FILE) as partial:
            partial.write_bytes(self._timeline.as_csv().encode())
        log.info("Wrote %s, %s and %d pictures to %s.", CURVE_FILE, TABLE_FILE, self._pictures, self._folder.path)

    def _write(self, name: str, picture: Bgr) -> None:
        with self._folder.writing(self._folder.path / name) as partial:
            write_photo(partial, picture)

    def _picture(self, outcome: Outcome, entry: Entry) -> Bgr:
        """The frame, tinted with the classes that the meal logic was given, over a caption."""
        image, view = outcome.frame.image, outcome.view
        assert image is not None
        scale = PICTURE_PX / max(image.shape[:2])
        picture: Bgr = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        if view:
            tinted = overlay(picture, enlarge(view.labels, size_of(picture)), self._classes)
            picture = with_legend(tinted, view.labels, self._classes)
        width_px = picture.shape[1]
        lines = [line for text in _caption(entry) for line in textwrap.wrap(text, max(1, width_px // CHARACTER_PX))]
        caption = np.full((LINE_PX * len(lines) + LINE_PX // 2, width_px, 3), 255, np.uint8)
        for number, line in enumerate(lines, 1):
            write_text(caption, line, 6, LINE_PX * number)
        return np.vstack([picture, caption])


def _caption(entry: Entry) -> list[str]:
    said = entry.verdict
    parts = [f"{entry.time_s:.1f} s: {', '.join(said.situation)}"]
    if said.remaining is not None:
        parts.append(f"{said.remaining:.0%} left ({said.remaining_low:.0%} to {said.remaining_high:.0%})")
    return ["; ".join(filter(None, [*parts, said.events, said.flags])), said.why]
