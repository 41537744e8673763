"""Field types that several message models share."""

from typing import Annotated, TypeVar

from pydantic import Field

Value = TypeVar("Value")
IfKnown = Annotated[Value | None, Field(exclude_if=lambda value: value is None)]
