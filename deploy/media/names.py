"""Names as people type and paste them, where two that look the same are the same."""

import re
import unicodedata
from functools import lru_cache


def tidy(name: str) -> str:
    """With plain single spaces, and without characters that cannot be seen."""
    visible = "".join(character for character in name if unicodedata.category(character) != "Cf")
    return " ".join(unicodedata.normalize("NFC", visible).split())


@lru_cache(4096)  # a report asks for the same few names thousands of times
def name_key(name: str) -> str:
    return unicodedata.normalize("NFKC", tidy(name)).casefold()


def counting_key(name: str) -> list[tuple[int, str]]:
    """Table 2 before table 10, and an accented letter beside the plain one."""
    parts = re.split("([0-9]+)", unicodedata.normalize("NFKD", name).casefold())
    return [(len(part.lstrip("0")), part.lstrip("0")) if index % 2 else (0, part) for index, part in enumerate(parts)]
