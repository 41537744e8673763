"""Names as people type and paste them, where two that look the same are the same."""

import unicodedata


def tidy(name: str) -> str:
    """With plain single spaces, and without characters that cannot be seen."""
    visible = "".join(character for character in name if unicodedata.category(character) != "Cf")
    return " ".join(unicodedata.normalize("NFC", visible).split())


def name_key(name: str) -> str:
    return unicodedata.normalize("NFKC", tidy(name)).casefold()
