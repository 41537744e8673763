"""Who may ask: with a password, whoever knows it; without, only this machine. Never another site's page."""

import base64
import hmac
import time
from collections import deque
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
MAX_WRONG_PASSWORDS, WRONG_PASSWORDS_WITHIN_S = 10, 60.0  # different ones, from one address
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, password: str | None) -> None:
        self._app, self._password = app, password
        self._wrong: deque[tuple[str, int, float]] = deque(maxlen=100 * MAX_WRONG_PASSWORDS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        is_link = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
        is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_link
        if is_foreign or (origin and origin.partition("://")[2] != host):
            return PlainTextResponse("Other sites may not use this dashboard.", 403)
        if self._password is not None:
            return self._login_refusal(headers.get("authorization", ""), (scope.get("client") or ("",))[0])
        # A site can point its own name at 127.0.0.1, and would then be the same origin.
        return None if _is_loopback_name(host) else PlainTextResponse("Open it as localhost or 127.0.0.1.", 403)

    def _login_refusal(self, authorization: str, client: str) -> Response | None:
        since_s = time.monotonic() - WRONG_PASSWORDS_WITHIN_S
        tried = {guess for who, guess, at_s in self._wrong if who == client and at_s > since_s}
        if len(tried) >= MAX_WRONG_PASSWORDS:
            return PlainTextResponse("Too many wrong passwords. Wait a minute.", 429)
        try:
            given = base64.b64decode(authorization.partition(" ")[2]).partition(b":")[2]
        except ValueError:
            given = b""
        if self._password and hmac.compare_digest(given, self._password.encode()):
            return None
        # A page that was left open repeats the old password, which is no guessing.
        if given and hash(given) not in tried:
            self._wrong.append((client, hash(given), time.monotonic()))
        return PlainTextResponse(
            "It needs its password.", 401, {"WWW-Authenticate": 'Basic realm="platewatch", charset="UTF-8"'}
        )


def _is_loopback_name(host: str) -> bool:
    try:
        return urlsplit(f"//{host}").hostname in LOOPBACK_NAMES
    except ValueError:
        return False
