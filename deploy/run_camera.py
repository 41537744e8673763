"""The main job, the same as `platewatch run`. Works from any folder."""

import sys
from pathlib import Path

if __name__ == "__main__":
    checkout = Path(__file__).resolve().parents[1]
    if not __package__:
        sys.path[0] = str(checkout)  # instead of deploy/ itself, whose modules would shadow others
    try:
        from platewatch.deploy.station.command_line import new_app, run_app
        from platewatch.deploy.station.run_command import run

        app = new_app()
        app.command()(run)
        run_app(app)
    except ModuleNotFoundError as error:
        sys.exit(
            f"Error: {sys.executable} lacks {error.name}. Run `pip install {checkout}`, or `make demo` in that folder."
        )
