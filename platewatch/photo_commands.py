"""Commands that run a model outside the loop."""

import json
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.choices import BasisChoice, ReportFormat
from platewatch.deploy.errors import UserError
from platewatch.deploy.files import default_state_folder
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
    before: Annotated[Path | None, Argument(help="A photo of the meal as served.")] = None,
    after: Annotated[Path | None, Argument(help="A photo of what was left.")] = None,
    pairs: Annotated[Path | None, Option(help="Or a spreadsheet of such pairs, to be stored as records.")] = None,
    state_dir: Annotated[
        Path | None, Option(help="With --pairs: the journal's folder.", show_default="as for run")
    ] = None,
    station: Annotated[str, Option(help="With --pairs: the name that the records go by.")] = "tray-line",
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

    chosen = {"model": model, "recogniser": recogniser, "menu": menu, "backend": backend, "precision": precision}
    chosen |= {"basis": basis, "calibration": calibration, "region": region}
    if pairs and not before:
        _compare_pairs(pairs, chosen | {"station": station}, state_dir, as_json)
    elif before and after and not (pairs or state_dir):
        result = photos.compare(before, after, **chosen)
        print(result.model_dump_json() if as_json else "\n".join(_in_words(result)))
    else:
        raise UserError("Give two photos, or else --pairs FILE. Only --pairs stores anything in --state-dir.")


def _compare_pairs(sheet: Path, flags: Mapping[str, object], state_dir: Path | None, as_json: bool) -> None:
    from platewatch.deploy.records.report import Report
    from platewatch.deploy.records.rows import Scope
    from platewatch.deploy.station.models import open_models
    from platewatch.deploy.station.photo_pairs import read_pairs, store_pairs
    from platewatch.deploy.station.settings import load_settings, settings_from_flags

    settings, pairs = settings_from_flags(flags), read_pairs(sheet)
    config = os.environ.get("PLATEWATCH_CONFIG")
    folder = (
        load_settings({"state_dir": state_dir}, Path(config) if config else None).state_dir or default_state_folder()
    )
    with open_models(settings) as models:
        records = store_pairs(models, pairs, settings.station or "", folder)
    report = Report.of(records, Scope(time.time()))
    sys.stdout.buffer.write(report.written(ReportFormat.JSON if as_json else ReportFormat.CSV))


def _in_words(result: "Comparison") -> Iterator[str]:
    if "different_meal" in result.flags:
        yield "These look like two different meals (different_meal), so there is no figure. Check the photos."
        return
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
