"""Commands that set a device up: engines and checks."""

import json
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.backend import Backend, Precision
from platewatch.deploy.station.command_line import (
    JsonOption,
    ModelOption,
    ModelSetting,
    PrecisionOption,
    RecogniserOption,
    parse_size,
)


def engine(
    model: ModelOption = STARTER_MODEL,
    precision: PrecisionOption = Precision.AUTO,
    recogniser: RecogniserOption = None,
    size: Annotated[str, Option(help="The camera's frame size. Frames of one aspect share an engine.")] = "1280x720",
) -> None:
    """Build the TensorRT engines, check them against ONNX Runtime, and cache them."""
    from platewatch.deploy.inference.segmenter import Segmenter
    from platewatch.deploy.meal.settings import MealSettings
    from platewatch.deploy.perception.last_bite import LastBiteSearch
    from platewatch.deploy.perception.piece_finder import PieceFinder
    from platewatch.deploy.perception.viewer import Viewer
    from platewatch.deploy.station.models import open_recogniser
    from platewatch.deploy.station.settings import settings_from_flags

    frame_size = parse_size(size)
    settings = settings_from_flags({"recogniser": recogniser, "backend": Backend.TENSORRT})
    with closing(Segmenter(model, Backend.TENSORRT, precision)) as segmenter:
        input_size = segmenter.model.info.resize.input_size(frame_size)
        segmenter.load(input_size)
        Viewer(segmenter).load()
        LastBiteSearch(segmenter).load()
        PieceFinder(segmenter, MealSettings.min_bite).load()
        with open_recogniser(settings) as opened:
            if opened:
                opened.prepare()
        print(segmenter.engine_file(input_size))


def doctor(
    source: Annotated[str | None, Option(help="The camera, as for `run`.")] = None,
    mqtt: Annotated[str | None, Option(help="The broker, as for `run`.")] = None,
    model: ModelSetting = None,
    backend: Annotated[Backend | None, Option(case_sensitive=False)] = None,
    config: Annotated[Path | None, Option(envvar="PLATEWATCH_CONFIG", help="The station's TOML file.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Check the device, camera and broker, and say how to fix what is wrong."""
    from platewatch.deploy.station.doctor import Doctor, Verdict
    from platewatch.deploy.station.settings import load_settings

    findings = []
    settings = load_settings({"source": source, "mqtt": mqtt, "model": model, "backend": backend}, config)
    for number, station in enumerate(settings.of_each_station()):
        for finding in Doctor(station).examine(is_first=number == 0):
            findings.append(finding)
            if not as_json:
                print(f"{finding.verdict.value:7}{finding.check:14}{finding.text}", flush=True)
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings]))
    if failed := [finding.check for finding in findings if finding.verdict is Verdict.FAILED]:
        raise UserError(f"These checks failed: {', '.join(failed)}. Each names its fix.")
