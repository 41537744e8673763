"""Settings with a few values to choose from. Apart from the settings, so that `--help` need not load them."""

from enum import Enum


class Trigger(str, Enum):
    CONTINUOUS = "continuous"
    REQUEST = "request"


class BasisChoice(str, Enum):
    AUTO = "auto"
    AREA = "area"
    AMOUNT = "amount"
