"""The table of commands."""

from platewatch import (
    calibrate_commands,
    device_commands,
    hub_command,
    meals_commands,
    menu_command,
    photo_commands,
    report_command,
    training_commands,
)
from platewatch.deploy.station.command_line import new_app, run_app
from platewatch.deploy.station.run_command import run

app = new_app("How much food is left on a plate, from a camera, over MQTT.")
for command in (
    run,
    photo_commands.segment,
    photo_commands.compare,
    photo_commands.bench,
    menu_command.menu,
    report_command.report,
    hub_command.hub,
    device_commands.engine,
    device_commands.doctor,
    training_commands.check,
    training_commands.train,
    training_commands.contours,
    training_commands.evaluate,
    training_commands.label,
    training_commands.starter,
):
    app.command()(command)
app.add_typer(meals_commands.meals, name="meals")
app.add_typer(calibrate_commands.calibrate, name="calibrate")


def main() -> None:
    run_app(app)


if __name__ == "__main__":
    main()
