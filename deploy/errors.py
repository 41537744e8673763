"""The one error that users are meant to read."""

import importlib.util
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class UserError(Exception):
    """Bad input or a missing part. The message names the cause and the fix, and is shown without a traceback."""


def describe_invalid(error: "ValidationError") -> str:
    """One line that names each bad field. The values are left out, since one may be a password."""
    return "; ".join(f"{'.'.join(map(str, item['loc'])) or 'input'}: {item['msg']}" for item in error.errors()[:5])


def require_extra(extra: str, *libraries: str) -> None:
    if missing := [name for name in libraries if importlib.util.find_spec(name) is None]:
        raise UserError(f"This needs {missing[0]}. In the platewatch folder, run: pip install '.[{extra}]'")
