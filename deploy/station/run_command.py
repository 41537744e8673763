"""The options of the main job."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from platewatch.deploy.choices import BasisChoice, Trigger
from platewatch.deploy.inference.backend import Backend, Precision
from platewatch.deploy.station.command_line import (
    CalibrationOption,
    ConfigOption,
    KeepDaysOption,
    MaskOption,
    MealTimesOption,
    MenuOption,
    ModelSetting,
    RecogniserOption,
    RegionOption,
    SeatPlanOption,
)


def run(
    context: typer.Context,
    source: Annotated[
        str | None,
        Option(
            help="Camera number, /dev/video0, csi://0, realsense, rtsp://..., video, or folder of frames.",
            show_default="the demo",
        ),
    ] = None,
    model: ModelSetting = None,
    menu: MenuOption = None,
    recogniser: RecogniserOption = None,
    backend: Annotated[Backend | None, Option(case_sensitive=False, show_default="auto")] = None,
    precision: Annotated[Precision | None, Option(case_sensitive=False, show_default="auto")] = None,
    mqtt: Annotated[
        str | None,
        Option(help="mqtt://HOST:PORT, mqtts://... or off.", show_default="localhost:1883, embedded if none answers"),
    ] = None,
    station: Annotated[str | None, Option(help="The name in topics.", show_default="host name, replay or demo")] = None,
    state_dir: Annotated[Path | None, Option(help="The folder of the meal journal.")] = None,
    jsonl: Annotated[
        str | None, Option(help="Write one reading per frame to this file, to - (stdout), or off.")
    ] = None,
    realtime: Annotated[
        bool | None, Option(help="Play a recording at its own speed.", show_default="demo only")
    ] = None,
    fps: Annotated[float | None, Option(help="The frame rate of a folder of frames.", show_default="10")] = None,
    every_frame: Annotated[bool | None, Option("--every-frame", help="Run the model on unchanged frames too.")] = None,
    min_bite: Annotated[
        float | None, Option(help="The smallest piece that counts, as a share of its dish.", show_default="0.002")
    ] = None,
    trigger: Annotated[
        Trigger | None, Option(case_sensitive=False, help="`request`: look only when asked.", show_default="continuous")
    ] = None,
    pieces: Annotated[bool | None, Option("--pieces", help="Publish the pieces on the plate too.")] = None,
    basis: Annotated[BasisChoice | None, Option(case_sensitive=False, show_default="auto")] = None,
    calibration: CalibrationOption = None,
    region: RegionOption = None,
    mask: MaskOption = None,
    camera: Annotated[list[str] | None, Option(help="NAME=SOURCE, once for each of several stations.")] = None,
    dashboard: Annotated[str | None, Option(help="Serve the dashboard on PORT or HOST:PORT; or off.")] = None,
    dashboard_password_file: Annotated[Path | None, Option(help="Or set PLATEWATCH_DASHBOARD_PASSWORD.")] = None,
    metrics: Annotated[str | None, Option(help="Serve only /metrics and /health, on PORT or HOST:PORT.")] = None,
    home_assistant: Annotated[bool | None, Option("--home-assistant", help="Announce each station to it.")] = None,
    record: Annotated[
        str | None, Option(help="Save what the camera sees: a new .mp4 file, or a folder; or off.")
    ] = None,
    mqtt_username: str | None = None,
    mqtt_password_file: Annotated[Path | None, Option(help="Or set PLATEWATCH_MQTT_PASSWORD.")] = None,
    mqtt_ca: Annotated[Path | None, Option(help="The broker's CA.", show_default="the system's trust store")] = None,
    mqtt_cert: Annotated[Path | None, Option(help="A client certificate.")] = None,
    mqtt_key: Annotated[Path | None, Option(help="Its private key.")] = None,
    explain: Annotated[
        str | None, Option(metavar="FOLDER", help="For a recording: write its curve, and why each state was chosen.")
    ] = None,
    seat_plan: SeatPlanOption = None,
    meal_times: MealTimesOption = None,
    keep_days: KeepDaysOption = None,
    config: ConfigOption = None,
) -> None:
    """Watch a plate, and publish over MQTT how much food is left."""
    from platewatch.deploy.station.device import run_device
    from platewatch.deploy.station.settings import load_settings

    run_device(load_settings({name: value for name, value in context.params.items() if name != "config"}, config))
