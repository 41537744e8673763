"""What a model's `mass` output means, and how far it can be trusted."""

from pydantic import BaseModel, Field, PositiveFloat

GRAMS_PER_CM2_PER_LEVEL = 0.025


class GramsInterval(BaseModel):
    """The true weight lies between these multiples of the estimate, in this share of dishes."""

    low: PositiveFloat
    high: PositiveFloat
    coverage: float = Field(gt=0, lt=1)
