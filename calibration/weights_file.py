"""The spreadsheet of what each photographed plate weighed."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from platewatch.deploy.errors import UserError
from platewatch.deploy.media.names import name_key
from platewatch.deploy.media.photo_index import PhotoIndex
from platewatch.deploy.media.photos import list_photos
from platewatch.deploy.media.spreadsheets import PHOTO_COLUMN, Row, ambiguous_columns, read_table, words_of

COLUMNS = {
    "image": PHOTO_COLUMN,
    "weight": ["gram", "mass", "g", "kg", "oz", "net weight", "food weight", "net"],
    "food": ["ingredient", "item"],
    "meal": [],
    "unit": ["weight unit"],
}
GRAMS_PER_UNIT = {
    r"g|gr|gm|gram(me)?s?": 1.0,
    r"kgs?|kilos?|kilogram(me)?s?": 1000.0,
    r"oz|ounces?": 28.3495,
    r"lbs?|pounds?": 453.592,
}
PLATE_GRAMS = (2, 10_000)
WEIGHT_WORDS = {"weight", "weights", "wt", "mass", "net", "gross", "tare"}
DISH_WORDS = {"plate", "plates", "dish", "bowl", "tray", "container", "gross", "tare"}
WITHOUT_WORDS = {"without", "excl", "excluding", "minus", "less", "no", "net"}
TOTAL_WORDS = set(
    "total totals subtotal sum summe gesamt totale totaal totalt suma somme soma overall 合計 合计".split()
)
BESIDE_TOTAL = set("grand sub of the for all in meal food photo".split()) | WEIGHT_WORDS | DISH_WORDS
ROUNDING_SHARE, ROUNDING_GRAMS = 0.01, 0.5  # the second for each row


@dataclass
class Weighed:
    grams: float
    meal: str


def read_weights(path: Path, images: Path) -> dict[Path, Weighed]:
    """The rows of one photo are added up."""
    index = PhotoIndex(list_photos(images))
    rows = read_table(path, COLUMNS, optional=["food", "meal", "unit"])
    if rows:
        _require_the_food_alone(path, rows[0])
    by_photo = defaultdict[Path, list[Row]](list)
    weighed, problems = {}, []
    for row in rows:
        try:
            if photo := index.find(row["image"]):
                by_photo[photo].append(row)
            elif not (_is_total(row) or TOTAL_WORDS & set(words_of(row["image"]))):
                raise UserError(f"{row.place}: {images} has no photo named {row['image']!r}.")
        except UserError as problem:
            problems.append(str(problem))
    for photo, own in by_photo.items():
        try:
            weighed[photo] = Weighed(_plate_grams(photo, own), name_key(own[0]["meal"]) or str(photo))
        except UserError as problem:
            problems.append(str(problem))
    if problems:
        raise UserError("\n".join(problems))
    return weighed


def _require_the_food_alone(path: Path, row: Row) -> None:
    """A wrong column still fits well, so nothing later would show it."""
    heading = row.headings["weight"]
    if rivals := [other for other, _ in row.others if _names_a_weight(words_of(other))]:
        raise ambiguous_columns(path, "weight", [heading, *rivals])
    words = set(words_of(heading))
    if words & DISH_WORDS and not words & WITHOUT_WORDS:
        raise UserError(
            f"{path}: `{heading}` seems to count the plate. Give the food alone, in a column named `weight`."
        )


def _names_a_weight(words: Sequence[str]) -> bool:
    """Also `plate (g)` and `kg`, but not `protein (g)`."""
    rest = {word for word in words if not _unit(word)}
    has_unit = len(rest) < len(set(words))
    return bool(rest & WEIGHT_WORDS) or (has_unit and (not rest or bool(rest & (DISH_WORDS | TOTAL_WORDS))))


def _is_total(row: Row) -> bool:
    """By a whole cell, since dim sum is a food."""
    cells = [row["food"], row["meal"], *(cell for _, cell in row.others)]
    marks = ({word for word in words_of(cell) if not _unit(word)} - BESIDE_TOTAL for cell in cells)
    return any(words and words <= TOTAL_WORDS for words in marks)


def _plate_grams(photo: Path, rows: Sequence[Row]) -> float:
    totals, parts = [row for row in rows if _is_total(row)], [row for row in rows if not _is_total(row)]
    grams = sum(map(grams_in, parts or totals[:1]))

    def are_equal(one: float, other: float) -> bool:
        return math.isclose(one, other, rel_tol=ROUNDING_SHARE, abs_tol=ROUNDING_GRAMS * len(rows))

    whole = max((row for row in totals if row["weight"]), key=grams_in, default=None)
    if whole and not are_equal(grams_in(whole), grams):
        raise UserError(
            f"{whole.place}: the total of {photo.name} is {grams_in(whole):g} g, but its other rows make {grams:g} g. "
            "Correct them, or keep only the total."
        )
    for row in parts:
        food = set(words_of(row["food"]))
        if food & DISH_WORDS and food <= DISH_WORDS | WEIGHT_WORDS | {"empty"}:
            raise UserError(f"{row.place}: {row['food']!r} is not food. Give the food alone, without its plate.")
        could_be_total = food & TOTAL_WORDS or (not food and len(parts) > 2)
        if could_be_total and not totals and len(parts) > 1 and are_equal(2 * grams_in(row), grams):
            raise UserError(
                f"{row.place} weighs as much as the other rows of {photo.name} together. "
                "In a column named `food`, mark it as Total, or name its food."
            )
    if not PLATE_GRAMS[0] <= grams <= PLATE_GRAMS[1]:
        raise UserError(f"The food in {photo.name} would weigh {grams:g} g. Name the unit, as in weight (kg).")
    return grams


def grams_in(row: Row) -> float:
    text = re.sub(r"(?<=\d)[\s'](?=\d{3})", "", row["weight"].casefold())  # as in 1 250
    cell = re.fullmatch(r"(\d*)(?:([.,])(\d+))?(e[+-]?\d\d?)?\s*([a-z]*)\.?", text)
    in_heading = [unit for word in re.findall("[a-z]+", row.headings["weight"].casefold()) if (unit := _unit(word))]
    if not cell or not (cell[1] or cell[3]) or (cell[5] and not _unit(cell[5])):
        raise UserError(f"{row.place}: {row['weight']!r} is not a weight. Write it as 125, 12,5 g or 0.125 kg.")
    whole, mark, decimals, exponent, unit_name = cell.groups("")
    if row["unit"] and not _unit(name_key(row["unit"])):
        raise UserError(f"{row.place}: {row['unit']!r} is not a unit of weight. Use g, kg, oz or lb.")
    unit = _unit(unit_name) or _unit(name_key(row["unit"])) or [*in_heading, 1.0][0]
    # No plate weighs a thousand of any other unit.
    if unit == 1 and not exponent and len(decimals) == 3 and re.fullmatch("[1-9]", whole):
        raise UserError(
            f"{row.place}: {row['weight']} may be about {whole} g or {whole}{decimals} g. "
            f"Write it without the `{mark}`, or with two decimals."
        )
    return float(f"0{whole}.{decimals}0{exponent}") * unit


def _unit(name: str) -> float | None:
    return next((grams for names, grams in GRAMS_PER_UNIT.items() if re.fullmatch(names, name)), None)
