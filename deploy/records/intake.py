"""How a care home's food chart grades what was eaten."""

BANDS = ("0-25%", "26-50%", "51-75%", "76-100%")
LOW_INTAKE_PERCENT = 75  # the level at which a US care home has to assess a resident


def band_of(eaten_percent: int) -> str:
    return BANDS[max(eaten_percent - 1, 0) // 25]
