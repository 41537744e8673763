"""A guarded web server, on a thread of its own. It does no work until it is asked."""

import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import urlsplit

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute

from platewatch.deploy.dashboard.guard import LOOPBACK_NAMES, Guard
from platewatch.deploy.errors import UserError, describe_invalid

MAX_BODY_BYTES = 64 * 1024


async def json_body(request: Request, max_bytes: int = MAX_BODY_BYTES) -> bytes:
    # No form can send this type, and a script of another site would first have to ask.
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        raise HTTPException(415)
    if int(request.headers.get("content-length", max_bytes + 1)) > max_bytes:
        raise HTTPException(413)
    return await request.body()


def _refusal(_request: Request, error: Exception) -> Response:
    cause = describe_invalid(error) if isinstance(error, ValidationError) else str(error)
    return JSONResponse({"ok": False, "error": cause}, 400)


@contextmanager
def serving(place: str, password: str | None, routes: Sequence[BaseRoute]) -> Iterator[str]:
    """`place` is PORT or HOST:PORT. Yields the address to open."""
    with _listener(place, password is not None) as listener:
        app = Starlette(routes=routes, exception_handlers={UserError: _refusal, ValidationError: _refusal})
        options = {"lifespan": "off", "ws": "none", "log_config": None, "log_level": "error", "proxy_headers": False}
        config = uvicorn.Config(Guard(app, password), timeout_graceful_shutdown=1, **options)  # type: ignore[arg-type]
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="dashboard", daemon=True)
        host, port = listener.getsockname()[:2]
        thread.start()
        try:
            shown = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
            yield f"http://{shown}:{port}/"
        finally:
            server.should_exit = True
            thread.join(2)


def _listener(place: str, has_password: bool) -> socket.socket:
    try:
        url = urlsplit(f"//{place}" if ":" in place else f"//127.0.0.1:{place}")
        host, port = url.hostname, url.port
    except ValueError:
        host = port = None
    if not host or port is None:
        raise UserError("--dashboard and --metrics take PORT or HOST:PORT, such as 8080 or 0.0.0.0:8080.")
    if host not in LOOPBACK_NAMES and not has_password:
        raise UserError(f"Others could reach {host}:{port}, so it needs a password. Set PLATEWATCH_DASHBOARD_PASSWORD.")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(f"Nothing can be served on {host}:{port}: {error.strerror}. Choose another port.") from None
