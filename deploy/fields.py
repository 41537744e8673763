"""Field types that several message models share."""

from datetime import datetime, timezone
from typing import Annotated, TypeVar

from pydantic import AfterValidator, AwareDatetime, Field, PlainSerializer, StringConstraints

FIRST_DATE, LAST_DATE = (datetime(year, 1, 1, tzinfo=timezone.utc) for year in (1969, 2190))


def date_text(date: datetime) -> str:
    """In UTC, so that dates sort as text."""
    return date.astimezone(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _plausible(date: datetime) -> datetime:
    if not FIRST_DATE < date < LAST_DATE:
        raise ValueError(f"the year must lie from {FIRST_DATE.year} to {LAST_DATE.year}")
    return date


Value = TypeVar("Value")
IfKnown = Annotated[Value | None, Field(exclude_if=lambda value: value is None)]
Date = Annotated[AwareDatetime, AfterValidator(_plausible), PlainSerializer(date_text, str, "json")]
Share = Annotated[float, Field(ge=0, le=1)]
Label = Annotated[str, StringConstraints(min_length=1, max_length=200)]
