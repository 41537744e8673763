"""What every command shares: options, logging, and errors without a traceback."""

import io
import logging
import re
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from platewatch.deploy.errors import UserError
from platewatch.deploy.inference.backend import Backend, Precision
from platewatch.deploy.passwords import without_passwords
from platewatch.deploy.progress import console

MIN_SIDE_PX, MAX_SIDE_PX = 64, 8192
UsageError: Any = typer.BadParameter.__base__  # Typer does not export it, and its module differs between versions

MODEL_OPTION = typer.Option(help="A model file.", show_default="the starter model")
ModelOption = Annotated[Path, MODEL_OPTION]
ModelSetting = Annotated[Path | None, MODEL_OPTION]  # None leaves it to the environment and the settings file
BackendOption = Annotated[Backend, typer.Option(case_sensitive=False, help="`auto` takes TensorRT where it works.")]
PrecisionOption = Annotated[
    Precision,
    typer.Option(case_sensitive=False, help="`auto` is FP16 on TensorRT, and INT8 on a CPU that is fast at it."),
]
CalibrationOption = Annotated[Path | None, typer.Option(help="From `calibrate camera`. Adds cm², mm and grams.")]
RegionOption = Annotated[str | None, typer.Option(help="Only dishes in left,top,right,bottom, in percent, count.")]
MaskOption = Annotated[Path | None, typer.Option(help="An image, white where the robot's own fork is.")]
MenuOption = Annotated[Path | None, typer.Option(help="A spreadsheet of the kitchen's dishes, to name foods by.")]
RecogniserOption = Annotated[
    str | None, typer.Option(help="The file of the model that names foods, or off.", show_default="the shipped one")
]
ConfigOption = Annotated[Path | None, typer.Option(envvar="PLATEWATCH_CONFIG", help="A TOML file of settings.")]
MealTimesOption = Annotated[str | None, typer.Option(help="Such as 'lunch 11:30-13:30, supper 17:00-19:00'.")]
SeatPlanOption = Annotated[Path | None, typer.Option(help="A spreadsheet of who eats at which table.")]
KeepDaysOption = Annotated[int | None, typer.Option(help="Erase older meals.", show_default="keep all")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


class ConsoleHandler(logging.Handler):
    """Through the console, so that a message lands above a live panel instead of across it."""

    def emit(self, record: logging.LogRecord) -> None:
        console.print(record.getMessage(), style="yellow" if record.levelno >= logging.WARNING else None)


def parse_size(text: str) -> tuple[int, int]:
    sides = re.fullmatch(r"\s*(\d+)\s*[xX\u00d7]\s*(\d+)\s*", text)
    if not sides or not all(MIN_SIDE_PX <= int(side) <= MAX_SIDE_PX for side in sides.groups()):
        raise UserError(f"--size {text} is not a size. Write WxH, each from {MIN_SIDE_PX} to {MAX_SIDE_PX}: 512x384.")
    return int(sides[1]), int(sides[2])


def new_app(description: str | None = None) -> typer.Typer:
    # Typer's own tracebacks can show local variables, and so passwords.
    return typer.Typer(help=description, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def run_app(app: typer.Typer) -> None:
    log = logging.getLogger("platewatch.deploy")
    log.addHandler(ConsoleHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    if not sys.warnoptions:  # those of libraries say nothing that a user can act on; python -W shows them
        warnings.simplefilter("ignore")
    try:
        sys.exit(app(standalone_mode=False))  # on its own, Typer would repeat a misplaced URL with its password
    except UsageError as error:
        error.show(usage := io.StringIO())
        message, status = usage.getvalue().rstrip(), error.exit_code
    except typer.Abort:
        message, status = "Aborted.", 1
    except UserError as error:
        message, status = f"Error: {error}", 1
    except OSError as error:
        message, status = f"Error: {error.filename or 'A file'} cannot be used: {error.strerror or error}.", 1
    print(without_passwords(message, sys.argv[1:]), file=sys.stderr)
    sys.exit(status)
