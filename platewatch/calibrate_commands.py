"""Commands that fit platewatch to one camera, kitchen or device."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from pydantic_core import to_json
from typer import Argument, Option

from platewatch.deploy.assets import STARTER_MODEL
from platewatch.deploy.errors import UserError, require_extra
from platewatch.deploy.station.command_line import CalibrationOption, JsonOption, ModelOption, new_app

calibrate = new_app("Fit platewatch to your own camera, foods and frames.")

PlateOption = Annotated[float | None, Option(min=60, max=600, help="The diameter of the round plate in view.")]


@calibrate.command()
def camera(
    views: Annotated[
        list[str] | None, Argument(help="Photos, a folder, a video or a camera. Without any, the board is written.")
    ] = None,
    out: Annotated[Path, Option(help="The calibration file to write.")] = Path("camera.json"),
    board: Annotated[Path, Option(help="Where to write the board: a .pdf or .png.")] = Path("board.pdf"),
    square_mm: Annotated[float, Option(min=10, max=200, help="A square of the board, as printed.")] = 30,
    plate_mm: PlateOption = None,
    field_of_view: Annotated[float, Option(min=20, max=120, help="With --plate-mm: degrees across the frame.")] = 70,
    model: ModelOption = STARTER_MODEL,
) -> None:
    """Find the lens and the table from views of a printed board, or from one plate's diameter."""
    from platewatch.calibration.board import write_board
    from platewatch.calibration.camera import by_board, by_plate
    from platewatch.deploy.inference.segmenter import Segmenter
    from platewatch.deploy.perception.viewer import Viewer
    from platewatch.deploy.progress import console

    if not views and plate_mm:
        raise UserError("--plate-mm needs a photo of the plate, or the camera: calibrate camera 0 --plate-mm 260")
    if not views:
        write_board(board)
        console.print(
            f"Print {board} and glue it to something flat. Take one view of it lying on a plate, and five or more of "
            "it tilted, all over the frame. Then run: platewatch calibrate camera FOLDER"
        )
    elif plate_mm:
        by_plate(views, Viewer(Segmenter(model)), plate_mm, field_of_view, out)
    else:
        by_board(views, square_mm, out)


@calibrate.command()
def portions(
    images: Annotated[Path, Argument(help="A folder of photos, of one plate each.")],
    weights: Annotated[
        Path, Argument(help="A CSV file with the columns image and weight: the food, without its plate.")
    ],
    out: Annotated[Path, Option(help="The model file to write: the same model, weighing your foods.")],
    model: ModelOption = STARTER_MODEL,
    calibration: CalibrationOption = None,
    plate_mm: PlateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit what your own foods weigh, and report the cross-validated error."""
    require_extra("plots", "matplotlib")
    from platewatch.calibration.portions import calibrate_portions, scale_by_calibration, scale_by_plate
    from platewatch.deploy.inference.segmenter import Segmenter
    from platewatch.deploy.perception.camera_file import read_calibration
    from platewatch.deploy.perception.viewer import Viewer

    scale = None
    if calibration:
        scale = scale_by_calibration(read_calibration(calibration))
    elif plate_mm:
        scale = scale_by_plate(Viewer(Segmenter(model)), plate_mm)
    result = calibrate_portions(model, images, weights, scale, out)
    before = "" if result.error_before is None else f", {result.error_before:.1%} before"
    plain = (
        f"Cross-validated on {result.photos} photos: {result.error:.1%} off{before}, {result.error_by_area:.1%} by "
        f"area alone. Wrote {out} and {result.plot}."
    )
    print(to_json(result).decode() if as_json else plain)


@calibrate.command()
def int8(
    source: Annotated[str, Argument(help="A folder of photos, a video or a camera, with meals in view.")],
    out: Annotated[Path, Option(help="The model file to write: the same model, with its INT8 ranges.")],
    model: ModelOption = STARTER_MODEL,
    frames: Annotated[int, Option(min=8, max=1000, help="Half set the ranges, and half check them.")] = 120,
    as_json: JsonOption = False,
) -> None:
    """Find a model's INT8 ranges, for the CPU and for TensorRT."""
    from platewatch.calibration.frames import sample_frames
    from platewatch.calibration.int8 import calibrate_file

    agreements = calibrate_file(model, sample_frames(source, frames), out)
    if as_json:
        fields = {backend.value: asdict(result) | {"holds": result.holds} for backend, result in agreements.items()}
        print(json.dumps(fields))
        return
    for backend, result in agreements.items():
        print(
            f"{backend.value}, against float: food IoU {result.food_iou:.3f}, same class {result.same_class:.1%}, "
            f"same group {result.same_group:.1%}; {len(result.float_layers)} layers stay float"
            + ("" if result.holds else "; too far off, refused")
        )
