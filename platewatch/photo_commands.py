"""Commands that run a model outside the loop."""

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.choices import BasisChoice
from platewatch.deploy.inference.backend import Backend, Precision
from platewatch.deploy.meal.settings import MealSettings
from platewatch.deploy.station.command_line import (
    BackendOption,
    CalibrationOption,
    JsonOption,
    MaskOption,
    MenuOption,
    ModelOption,
    PrecisionOption,
    RecogniserOption,
    RegionOption,
    parse_size,
)

if TYPE_CHECKING:
    from platewatch.deploy.meal.comparison import Comparison


def segment(
    photos: Annotated[list[Path], Argument(help="Photos, or folders of them.")],
    out: Annotated[Path, Option(help="The folder for masks, overlays and the lists of their names.")],
    menu: MenuOption = None,
    model: ModelOption = STARTER_MODEL,
    recogniser: RecogniserOption = None,
    backend: BackendOption = Backend.ONNXRUNTIME,
    precision: PrecisionOption = Precision.AUTO,
    pieces: Annotated[bool, Option("--pieces", help="Also write the pieces that a robot could pick.")] = False,
    min_bite: Annotated[float, Option(min=1e-5, max=0.05, help="As a share of the dish.")] = MealSettings.min_bite,
    calibration: CalibrationOption = None,
    region: RegionOption = None,
    mask: MaskOption = None,
) -> None:
    """Write a mask and an overlay for each photo."""
    from platewatch.deploy.station.models import open_models
    from platewatch.deploy.station.segment_photos import segment_photos
    from platewatch.deploy.station.settings import settings_from_flags

    models = {"model": model, "recogniser": recogniser, "menu": menu, "backend": backend, "precision": precision}
    with open_models(
        settings_from_flags(models | {"calibration": calibration, "region": region, "mask": mask})
    ) as opened:
        segment_photos(opened, photos, out, min_bite if pieces else None)


def compare(
    before: Annotated[Path, Argument(help="A photo of the meal as served.")],
    after: Annotated[Path, Argument(help="A photo of what was left.")],
    menu: MenuOption = None,
    model: ModelOption = STARTER_MODEL,
    recogniser: RecogniserOption = None,
    backend: BackendOption = Backend.ONNXRUNTIME,
    precision: PrecisionOption = Precision.AUTO,
    basis: Annotated[BasisChoice, Option(case_sensitive=False)] = BasisChoice.AUTO,
    calibration: CalibrationOption = None,
    region: RegionOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say how much of a meal is left, from two photos."""
    from platewatch import photos

    models = {"model": model, "recogniser": recogniser, "menu": menu, "backend": backend, "precision": precision}
    result = photos.compare(before, after, **models, basis=basis, calibration=calibration, region=region)
    print(result.model_dump_json() if as_json else "\n".join(_in_words(result)))


def _in_words(result: "Comparison") -> Iterator[str]:
    if result.remaining is None:
        yield "No food was found in the first photo."
    else:
        yield f"{result.remaining:4.0%} left in all ({result.remaining_low:.0%} to {result.remaining_high:.0%})"
    for name, food in result.foods.items():
        yield f"{food.remaining:4.0%} of the {name}"
    for name, item in result.items.items():
        amounts = {"g": item.eaten_grams, "kcal": item.eaten_kcal, "g of protein": item.eaten_protein_g}
        eaten = ", ".join(f"{amount:.0f} {unit}" for unit, amount in amounts.items() if amount is not None)
        if eaten or name not in result.foods:
            yield f"{item.remaining:4.0%} of the {name}" + f" (eaten: {eaten})" * bool(eaten)
    for when, grams in (("served", result.served_grams), ("left", result.grams)):
        if grams:
            yield f"About {grams.estimate} g {when} ({grams.low} to {grams.high} g, {grams.coverage:.0%} of the time)"
    if result.flags:
        yield f"Check: {', '.join(result.flags)}"


def bench(
    model: ModelOption = STARTER_MODEL,
    backend: BackendOption = Backend.AUTO,
    precision: PrecisionOption = Precision.AUTO,
    size: Annotated[str, Option(help="The frame size.")] = "1280x720",
    frames: Annotated[int, Option(min=10, max=1_000_000, help="How many frames to time.")] = 600,
    as_json: JsonOption = False,
) -> None:
    """Time a 1280x720 frame in memory to its reading."""
    from platewatch.deploy.inference.segmenter import Segmenter
    from platewatch.deploy.station.bench import time_readings

    with closing(Segmenter(model, backend, precision)) as segmenter:
        timing = time_readings(segmenter, frames, parse_size(size))
        runs_on = segmenter.description
    width, height = timing.input_size
    plain = f"{timing.median_ms} ms a frame ({timing.p99_ms} ms at the 99th percentile), {width}x{height}, {runs_on}"
    print(json.dumps(asdict(timing)) if as_json else plain)
