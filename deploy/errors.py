"""The one error that users are meant to read."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class UserError(Exception):
    """Bad input or a missing part. The message names the cause and the fix, and is shown without a traceback."""


def describe_invalid(error: "ValidationError") -> str:
    """One line that names each bad field. The values are left out, since one may be a password."""
    return "; ".join(f"{'.'.join(map(str, item['loc'])) or 'input'}: {item['msg']}" for item in error.errors()[:5])
