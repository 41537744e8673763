"""Meals as a bundle of FHIR R5 `NutritionIntake`."""

import uuid
from collections.abc import Iterable
from typing import Any

from platewatch.deploy.records.rows import Row
from platewatch.deploy.records.sittings import NOT_REAL

UCUM = "http://unitsofmeasure.org"
STATUSES = {"ok": "completed", "void": "entered-in-error"}  # so that a meal that was exported can be taken back
NUTRIENTS = {"eaten_kcal": ("Energy", "kcal"), "eaten_protein_g": ("Protein", "g")}


def bundle_of(rows: Iterable[Row]) -> dict[str, Any]:
    """A record needs a person, so a meal without a name is left out. So is one that needs a check."""
    real = (row for row in rows if row["subject"] and row["source"] not in NOT_REAL)
    entries = [_entry(row) for row in real if row["status"] in STATUSES]
    return _without_empty({"resourceType": "Bundle", "type": "collection", "entry": entries})


def _entry(row: Row) -> dict[str, Any]:
    own_id = uuid.uuid5(uuid.NAMESPACE_URL, f"platewatch:{row['meal_ids'][0]}")
    meal = {
        "type": {"text": "Solid food"},
        "nutritionProduct": {"concept": {"text": row["meal"] or "Meal"}},
        "amount": _quantity(row["eaten_percent"], "%"),
    }
    notes = [f"{each['change']}, by {each['by']} at {each['at']}: {each['reason']}" for each in row["corrections"]]
    if row["estimate_percent"] is not None:
        foods = "".join(f"; {name} {percent}%" for name, percent in row["items"].items())
        notes.insert(0, f"A camera's estimate: {row['estimate_percent']}% eaten{foods}")
    resource = {
        "resourceType": "NutritionIntake",
        "id": str(own_id),
        "identifier": [{"system": "urn:ietf:rfc:3986", "value": own_id.urn}],
        "status": STATUSES[row["status"]],
        "subject": {"display": row["subject"]},
        "occurrencePeriod": {"start": row["start"], "end": row["end"]},
        "consumedItem": [_without_empty(meal)],
        "ingredientLabel": [
            {"nutrient": {"concept": {"text": name}}, "amount": _quantity(row[column], unit)}
            for column, (name, unit) in NUTRIENTS.items()
            if row[column] is not None
        ],
        "location": {"display": row["station"]},
        "note": [{"text": note} for note in notes],
    }
    return {"fullUrl": own_id.urn, "resource": _without_empty(resource)}


def _quantity(value: int | None, unit: str) -> dict[str, Any] | None:
    return None if value is None else {"value": value, "unit": unit, "system": UCUM, "code": unit}


def _without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    """FHIR allows no null and no empty list."""
    return {name: value for name, value in fields.items() if value}
