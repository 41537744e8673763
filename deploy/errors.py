"""The one error that users are meant to read."""

import importlib.util
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class UserError(Exception):
    """Bad input or a missing part. The message names the cause and the fix, and is shown without a traceback."""


def describe_invalid(error: "ValidationError") -> str:
    """One line that names each bad field. The values are left out, since one may be a password."""
    # A bad key is a value too: it may be a camera's URL, typed where its name belongs.
    places = [
        (item["loc"][:-2] if item["loc"][-1:] == ("[key]",) else item["loc"], item["msg"]) for item in error.errors()
    ]
    return "; ".join(f"{'.'.join(map(str, place)) or 'input'}: {message}" for place, message in places[:5])


def require_extra(extra: str, *libraries: str) -> None:
    if missing := [name for name in libraries if importlib.util.find_spec(name) is None]:
        raise UserError(f"This needs {missing[0]}. In the platewatch folder, run: pip install '.[{extra}]'")
