"""The spreadsheet of what each photographed plate weighed."""

import re
from dataclasses import dataclass
from pathlib import Path

from platewatch.deploy.errors import UserError
from platewatch.deploy.media.photo_index import PhotoIndex
from platewatch.deploy.media.photos import list_photos
from platewatch.deploy.media.spreadsheets import PHOTO_COLUMN, Row, read_table

COLUMNS = {"image": PHOTO_COLUMN, "weight": ["gram", "mass", "g", "kg", "oz"], "food": ["ingredient"], "meal": []}
GRAMS_PER_UNIT = {
    r"g|gr|gm|gram(me)?s?": 1.0,
    r"kgs?|kilos?|kilogram(me)?s?": 1000.0,
    r"oz|ounces?": 28.3495,
    r"lbs?|pounds?": 453.592,
}
PLATE_GRAMS = (2, 10_000)
TOTAL_ROWS = {"total", "totals", "sum"}


@dataclass
class Weighed:
    grams: float
    meal: str


def read_weights(path: Path, images: Path) -> dict[Path, Weighed]:
    """The rows of one photo are added up."""
    index = PhotoIndex(list_photos(images))
    weighed = dict[Path, Weighed]()
    problems = []
    for row in read_table(path, COLUMNS, optional=["food", "meal"]):
        try:
            if {row["image"].casefold(), row["food"].casefold()} & TOTAL_ROWS:
                continue
            if not (photo := index.find(row["image"])):
                raise UserError(f"{row.place}: {images} has no photo named {row['image']!r}.")
            weighed.setdefault(photo, Weighed(0, row["meal"].casefold() or str(photo))).grams += grams_in(row)
        except UserError as problem:
            problems.append(str(problem))
    for photo, plate in weighed.items():
        if not problems and not PLATE_GRAMS[0] <= plate.grams <= PLATE_GRAMS[1]:
            problems.append(
                f"The food in {photo.name} would weigh {plate.grams:g} g. Name the unit, as in weight (kg)."
            )
    if problems:
        raise UserError("\n".join(problems))
    return weighed


def grams_in(row: Row) -> float:
    text = re.sub(r"(?<=\d)[\s'](?=\d{3})", "", row["weight"].casefold())  # as in 1 250
    cell = re.fullmatch(r"(\d*)(?:([.,])(\d+))?(e[+-]?\d\d?)?\s*([a-z]*)\.?", text)
    in_heading = [unit for word in re.findall("[a-z]+", row.headings["weight"].casefold()) if (unit := _unit(word))]
    if not cell or not (cell[1] or cell[3]) or (cell[5] and not _unit(cell[5])):
        raise UserError(f"{row.place}: {row['weight']!r} is not a weight. Write it as 125, 12,5 g or 0.125 kg.")
    whole, mark, decimals, exponent, unit_name = cell.groups("")
    unit = _unit(unit_name) or [*in_heading, 1.0][0]
    # No plate weighs a thousand of any other unit.
    if unit == 1 and not exponent and len(decimals) == 3 and re.fullmatch("[1-9]", whole):
        raise UserError(
            f"{row.place}: {row['weight']} may be about {whole} g or {whole}{decimals} g. "
            f"Write it without the `{mark}`, or with two decimals."
        )
    return float(f"0{whole}.{decimals}0{exponent}") * unit


def _unit(name: str) -> float | None:
    return next((grams for names, grams in GRAMS_PER_UNIT.items() if re.fullmatch(names, name)), None)
