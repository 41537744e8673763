"""Commands that set a device up: engines, INT8 and checks."""

import json
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from deploy.command_line import JsonOption, ModelOption, PrecisionOption, new_app, parse_size
from deploy.errors import UserError
from deploy.inference.backend import Backend, Precision

calibrate = new_app("Fit a model to your own frames.")


def engine(
    model: ModelOption = None,
    precision: PrecisionOption = Precision.AUTO,
    size: Annotated[str, Option(help="The camera's frame size. Frames of one aspect share an engine.")] = "1280x720",
) -> None:
    """Build a TensorRT engine, check it against ONNX Runtime, and cache it."""
    from deploy.assets import STARTER_MODEL
    from deploy.inference.forms import choose_precision
    from deploy.inference.model_file import read_model
    from deploy.inference.tensorrt.engines import engine_path, open_engine
    from deploy.inference.tensorrt.libraries import open_gpu

    model_file = read_model(model or STARTER_MODEL)
    input_size = model_file.info.resize.input_size(parse_size(size))
    wanted = (open_gpu(), model_file, input_size, choose_precision(model_file, Backend.TENSORRT, precision))
    with closing(open_engine(*wanted)):
        print(engine_path(*wanted))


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
    for finding in Doctor(
        load_settings({"source": source, "mqtt": mqtt, "model": model, "backend": backend}, config)
    ).examine():
        findings.append(finding)
        if not as_json:
            print(f"{finding.verdict.value:7}{finding.check:12}{finding.text}", flush=True)
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings]))
    if failed := [finding.check for finding in findings if finding.verdict is Verdict.FAILED]:
        raise UserError(f"These checks failed: {', '.join(failed)}. Each names its fix.")


@calibrate.command()
def int8(
    source: Annotated[str, Argument(help="A folder of photos, a video or a camera, with meals in view.")],
    out: Annotated[Path, Option(help="The model file to write: the same model, with its INT8 ranges.")],
    model: ModelOption = None,
    frames: Annotated[int, Option(min=8, max=1000, help="Half set the ranges, and half check them.")] = 120,
    as_json: JsonOption = False,
) -> None:
    """Find a model's INT8 ranges, for the CPU and for TensorRT."""
    from calibration.frames import sample_frames
    from calibration.int8 import calibrate_file
    from deploy.assets import STARTER_MODEL

    agreements = calibrate_file(model or STARTER_MODEL, sample_frames(source, frames), out)
    if as_json:
        print(
            json.dumps(
                {backend.value: asdict(result) | {"holds": result.holds} for backend, result in agreements.items()}
            )
        )
        return
    for backend, result in agreements.items():
        print(
            f"{backend.value}, against float: food IoU {result.food_iou:.3f}, same class {result.same_class:.1%}, "
            f"same group {result.same_group:.1%}; {len(result.float_layers)} layers stay float"
            + ("" if result.holds else "; too far off, refused")
        )
