"""Settings with a few values to choose from. Apart from the settings, so that `--help` need not load them."""

from enum import Enum


class Trigger(str, Enum):
    CONTINUOUS = "continuous"
    REQUEST = "request"


class BasisChoice(str, Enum):
    AUTO = "auto"
    AREA = "area"
    AMOUNT = "amount"


class ReportFormat(str, Enum):
    CSV = "csv"
    JSON = "json"
    HTML = "html"
    FHIR = "fhir"


class ReportBy(str, Enum):
    DAY = "day"
    SUBJECT = "subject"
    DISH = "dish"
