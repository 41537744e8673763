"""Commands that change the records."""

import getpass
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from platewatch.deploy.errors import UserError
from platewatch.deploy.files import default_state_folder
from platewatch.deploy.progress import console
from platewatch.deploy.station.command_line import ConfigOption, MealTimesOption, new_app

meals = new_app("Correct or erase meals.")

StateOption = Annotated[Path | None, Option(help="A station's or a hub's state folder.", show_default="as for run")]


@meals.command()
def amend(
    reason: Annotated[str, Option(help="Why.")],
    meal_ids: Annotated[
        list[str] | None, Argument(help="From a report; the first 6 characters do. With none, a meal is entered.")
    ] = None,
    subject: Annotated[
        str | None, Option("--subject", "--resident", help="Whose meal it was; '' for nobody's.")
    ] = None,
    percent: Annotated[int | None, Option(min=0, max=100, help="How much was eaten.")] = None,
    confirm: Annotated[bool, Option("--confirm", help="Chart the camera's figure of a `check`.")] = False,
    void: Annotated[bool | None, Option("--void/--restore", help="It was no meal; or it was, after all.")] = None,
    undo_end: Annotated[bool, Option("--undo-end", help="Let a meal that was ended by mistake go on.")] = False,
    at: Annotated[
        datetime | None, Option(formats=["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M"], help="When an entered meal was eaten.")
    ] = None,
    station: Annotated[str | None, Option(help="Where an entered meal was eaten.")] = None,
    by: Annotated[str | None, Option(help="Who makes the correction.", show_default="your login")] = None,
    state_dir: StateOption = None,
    config: ConfigOption = None,
) -> None:
    """Correct a meal, or enter one that no camera saw. What was measured stays beside it."""
    from platewatch.deploy.records.amending import Change, amend
    from platewatch.deploy.station.settings import load_settings

    folder = _journal_in(load_settings({"state_dir": state_dir}, config).state_dir)
    change = Change(
        meal_ids=meal_ids or [],
        by=by or getpass.getuser(),
        reason=reason,
        subject=subject,
        eaten_percent=percent,
        void=void,
        confirm=confirm,
        undo_end=undo_end,
        station=station,
        started_at=at,
    )
    correction = amend(folder, change)
    print("Entered" if correction.entered else "Corrected", *correction.meal_ids)


@meals.command()
def erase(
    subject: Annotated[str | None, Option("--subject", "--resident", help="Every meal of this person.")] = None,
    older_than_days: Annotated[int | None, Option(min=1, max=15_000, help="Or everyone's, beyond this age.")] = None,
    meal_times: MealTimesOption = None,
    state_dir: StateOption = None,
    config: ConfigOption = None,
) -> None:
    """Remove meals for good. A hub passes this on to its devices."""
    from platewatch.deploy.outputs.amendments import Erasure
    from platewatch.deploy.records import erasing
    from platewatch.deploy.station.settings import load_settings

    if bool(subject and subject.strip()) == bool(older_than_days):
        raise UserError("Give either --subject NAME or --older-than-days DAYS.")
    settings = load_settings({"state_dir": state_dir, "meal_times": meal_times}, config)
    order = erasing.by_age(older_than_days) if older_than_days else Erasure.of_person(subject or "")
    with console.status("Erasing"):
        count = erasing.erase(_journal_in(settings.state_dir), order, settings.meal_times_by_station())
    print(f"Meals erased: {count}." + " Check how the name is spelled in a report." * bool(subject and not count))
    if subject:
        print("If the name is still in the seat plan, it will be stored again: take it out, and run this once more.")


def _journal_in(state_dir: Path | None) -> Path:
    from platewatch.deploy.records.journal_file import require_journal

    require_journal(folder := state_dir or default_state_folder())
    return folder
