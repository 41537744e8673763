"""The models that a set of settings names, ready to look at frames."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass

from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.segmenter import Segmenter
from platewatch.deploy.meal_times import parse_meal_times
from platewatch.deploy.menu.menu import Menu
from platewatch.deploy.perception.recogniser import Recogniser
from platewatch.deploy.perception.viewer import Viewer
from platewatch.deploy.station.namer import Namer
from platewatch.deploy.station.placement import read_placement
from platewatch.deploy.station.settings import Settings


@dataclass(frozen=True)
class Models:
    viewer: Viewer
    namer: Namer | None

    @classmethod
    def of(cls, settings: Settings, segmenter: Segmenter, recogniser: Recogniser | None) -> "Models":
        """For one camera. The segmenter and the recogniser may serve others too."""
        viewer = Viewer(segmenter, read_placement(settings), settings.basis)
        if not recogniser:
            if settings.menu:
                raise UserError("A menu needs the recogniser, which is set to off. Leave one of the two out.")
            return cls(viewer, None)
        meal_times = parse_meal_times(settings.meal_times or "")
        menu = Menu(settings.menu, recogniser, segmenter, meal_times) if settings.menu else None
        return cls(viewer, Namer(recogniser, menu))


def open_recogniser(settings: Settings, cameras: int = 1) -> AbstractContextManager[Recogniser | None]:
    return closing(Recogniser(settings.recogniser, settings.backend, cameras)) if settings.recogniser else nullcontext()


@contextmanager
def open_models(settings: Settings) -> Iterator[Models]:
    with (
        closing(Segmenter(settings.model, settings.backend, settings.precision)) as segmenter,
        open_recogniser(settings) as recogniser,
    ):
        yield Models.of(settings, segmenter, recogniser)
