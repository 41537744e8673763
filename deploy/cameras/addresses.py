"""A camera's URL, whose password is typed as it is: with @, # and whatever else it holds."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, urlsplit

from platewatch.deploy.errors import UserError

UNCLEAR = (
    "The source is not a valid URL. Write it as rtsp://USER:PASSWORD@HOST:PORT/PATH, "
    "with %2F for a / and %3F for a ? in the password."
)


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str
    name: str  # safe to show: the login, path and query, any of which may hold a password, are left out
    url: str = field(repr=False)


def parse_address(text: str) -> Address:
    scheme, _, rest = text.strip().partition("://")
    scheme = scheme.lower()  # FFmpeg knows schemes in lower case only
    login, at, place = rest.rpartition("@")
    is_clear = not re.search("[/?]", login)
    if is_clear:
        rest = quote(login, safe="%:!$&'()*+,;=", errors="surrogateescape") + at + place
    try:
        url = urlsplit(f"{scheme}://{rest}")
        host, port = url.hostname or "", url.port
    except ValueError:
        raise UserError(UNCLEAR) from None
    # An @ after a / or ? is in the path, or else ends a password, a part of which would then be taken for the host.
    if not is_clear and ":" in login and not re.search(r"[.:]|^localhost$", host):
        raise UserError(UNCLEAR)
    shown = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    return Address(scheme, host, f"{scheme}://{shown if is_clear else '...'}", f"{scheme}://{rest}")
