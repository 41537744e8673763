"""Commands that set a device up: engines and checks."""

import json
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from deploy.command_line import JsonOption, ModelOption, PrecisionOption, parse_size
from deploy.errors import UserError
from deploy.inference.backend import Backend, Precision


def engine(
    model: ModelOption = None,
    precision: PrecisionOption = Precision.AUTO,
    size: Annotated[str, Option(help="The camera's frame size. Frames of one aspect share an engine.")] = "1280x720",
) -> None:
    """Build the TensorRT engines, check them against ONNX Runtime, and cache them."""
    from deploy.assets import STARTER_MODEL
    from deploy.inference.forms import choose_precision
    from deploy.inference.model_file import CLASSES_OUTPUT, read_model
    from deploy.inference.tensorrt.engines import engine_path, open_engine
    from deploy.inference.tensorrt.libraries import open_gpu
    from deploy.pieces import finder, last_bite

    model_file = read_model(model or STARTER_MODEL)
    input_size = model_file.info.resize.input_size(parse_size(size))
    gpu, chosen = open_gpu(), choose_precision(model_file, Backend.TENSORRT, precision)
    for side_px, outputs in (last_bite.NETWORK, finder.NETWORK):
        open_engine(
            gpu, model_file, (side_px, side_px), chosen, model_file.offers(*outputs) or (CLASSES_OUTPUT,)
        ).close()
    with closing(open_engine(gpu, model_file, input_size, chosen, model_file.loop_outputs)):
        print(engine_path(gpu, model_file, input_size, chosen, model_file.loop_outputs))


def doctor(
    source: Annotated[str | None, Option(help="The camera, as for `run`.")] = None,
    mqtt: Annotated[str | None, Option(help="The broker, as for `run`.")] = None,
    model: ModelOption = None,
    backend: Annotated[Backend | None, Option(case_sensitive=False)] = None,
    config: Annotated[Path | None, Option(envvar="PLATEWATCH_CONFIG", help="The station's TOML file.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Check the device, camera and broker, and say how to fix what is wrong."""
    from deploy.doctor import Doctor, Verdict
    from deploy.settings import load_settings

    findings = []
    settings = load_settings({"source": source, "mqtt": mqtt, "model": model, "backend": backend}, config)
    for number, station in enumerate(settings.of_each_station()):
        for finding in Doctor(station).examine(is_first=number == 0):
            findings.append(finding)
            if not as_json:
                print(f"{finding.verdict.value:7}{finding.check:12}{finding.text}", flush=True)
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings]))
    if failed := [finding.check for finding in findings if finding.verdict is Verdict.FAILED]:
        raise UserError(f"These checks failed: {', '.join(failed)}. Each names its fix.")
