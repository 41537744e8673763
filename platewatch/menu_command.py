"""The command that checks a menu and prepares it for a device."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from platewatch.deploy.assets import RECOGNISER, STARTER_MODEL
from platewatch.deploy.errors import require_extra


def menu(
    file: Annotated[Path, Argument(help="The menu: a spreadsheet with a column `item`.")],
    recogniser: Annotated[Path, Option(help="A recogniser's file.", show_default="the shipped one")] = RECOGNISER,
    encoder: Annotated[
        str | None,
        Option(envvar="PLATEWATCH_ENCODER", help="A folder with the text encoder.", show_default="the model hub's"),
    ] = None,
    cache_only: Annotated[bool, Option(hidden=True)] = False,
) -> None:
    """Check a menu, and write its new names into a file beside it, for a device without PyTorch."""
    from rich.console import Console
    from rich.table import Table

    from platewatch.deploy.inference.segmenter import Segmenter
    from platewatch.deploy.menu.menu import Menu, foods_on, new_words
    from platewatch.deploy.menu.words import ENCODER_LIBRARIES, stored_words, words_beside
    from platewatch.deploy.perception.recogniser import Recogniser
    from platewatch.deploy.progress import console

    loaded = Recogniser(recogniser)
    if new := new_words(foods_on(file, loaded), loaded):
        if not set(new) <= stored_words(file, loaded.vocabulary).keys():
            require_extra("train", *ENCODER_LIBRARIES)
        from platewatch.training.recogniser.words import learn_words

        learn_words(file, loaded, encoder, writes_beside=not cache_only)
    if cache_only:
        return
    table = Table("item", "group", "grams", "kcal", "protein_g", box=None)
    for item in Menu(file, loaded, Segmenter(STARTER_MODEL)).items:
        table.add_row(
            *("" if value is None else f"{value:g}" if isinstance(value, float) else value for _, value in item)
        )
    Console(markup=False, emoji=False, highlight=False).print(table)
    if new:
        console.print(f"Wrote {words_beside(file)}. Copy it to the device with the menu.")
