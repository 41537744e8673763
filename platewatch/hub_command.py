"""The options of the hub."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from platewatch.deploy.station.command_line import ConfigOption, KeepDaysOption, MealTimesOption, SeatPlanOption


def hub(
    context: typer.Context,
    mqtt: Annotated[str | None, Option(help="mqtt://HOST:PORT or mqtts://...", show_default="localhost:1883")] = None,
    state_dir: Annotated[Path | None, Option(help="The folder of the site's journal.")] = None,
    dashboard: Annotated[str | None, Option(help="PORT or HOST:PORT; or off.", show_default="8080")] = None,
    dashboard_password_file: Annotated[Path | None, Option(help="Or set PLATEWATCH_DASHBOARD_PASSWORD.")] = None,
    metrics: Annotated[str | None, Option(help="Serve only /metrics and /health, on PORT or HOST:PORT.")] = None,
    seat_plan: SeatPlanOption = None,
    meal_times: MealTimesOption = None,
    keep_days: KeepDaysOption = None,
    mqtt_username: str | None = None,
    mqtt_password_file: Annotated[Path | None, Option(help="Or set PLATEWATCH_MQTT_PASSWORD.")] = None,
    mqtt_ca: Annotated[Path | None, Option(help="The broker's CA.", show_default="the system's trust store")] = None,
    mqtt_cert: Annotated[Path | None, Option(help="A client certificate.")] = None,
    mqtt_key: Annotated[Path | None, Option(help="Its private key.")] = None,
    config: ConfigOption = None,
) -> None:
    """Keep the meals of every device on a broker in one journal, and serve one dashboard."""
    from platewatch.deploy.hub.hub import run_hub
    from platewatch.deploy.station.settings import load_settings

    run_hub(load_settings({name: value for name, value in context.params.items() if name != "config"}, config))
