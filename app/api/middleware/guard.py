"""Checks a request's Host, Origin, key and size before any of its body is read."""

from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from talkface.app.api.keys import digest
from talkface.app.api.middleware.sub_path import route_path
from talkface.app.api.problems import ApiError, too_large
from talkface.app.live.protocol import SOCKET_PREFIX
from talkface.app.settings import ServerSettings, items

OPEN_PATHS = {"/", "/docs", "/openapi.json", "/healthz", "/readyz", "/health-check"}
OPEN_FOLDERS = ("/static/", "/static-offline-docs/")

_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",  # Other sites cannot embed a video.
    "Cache-Control": "private, no-cache",
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _socket_owner(scope: Scope) -> str:
    """Lets a live socket through without a key, which browsers cannot send. Its route checks its ticket."""
    if not route_path(scope).startswith(SOCKET_PREFIX):
        raise ApiError(404, "not_found", "There is no WebSocket here. Get an address from POST /v1/live.")
    return ""


class AccessControl:
    """Refuses requests that are not allowed, and records the others' owner in `request.state`."""

    def __init__(self, app: ASGIApp, settings: ServerSettings, owners: set[str]) -> None:
        self.app, self.settings, self.owners = app, settings, owners
        # Without a key, a site could point its own name at 127.0.0.1 and read the jobs.
        self.checks_host = bool(items(settings.allowed_hosts)) or not owners

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers = Headers(scope=scope)
        app: ASGIApp
        try:
            self._check_site(headers)
            is_socket = scope["type"] == "websocket"
            owner = _socket_owner(scope) if is_socket else self._owner(route_path(scope), headers)
            max_bytes = self.settings.max_upload_bytes
            if int(headers.get("content-length", 0)) > max_bytes:
                raise too_large(max_bytes)
            scope.setdefault("state", {}).update(owner=owner, max_bytes=max_bytes)
            app = RequestBodyLimitMiddleware(self.app, max_bytes)
        except ApiError as api_error:
            app = api_error.response()
        await app(scope, receive, send_with_headers)

    def _check_site(self, headers: Headers) -> None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        name = ""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
        if self.checks_host and not (is_loopback(name) or self.settings.hosts.fullmatch(host)):
            raise ApiError(400, "bad_host", "This name is not one of the server's allowed hosts.")
        own_origins = (f"http://{host}", f"https://{host}")
        if origin and origin not in own_origins and not self.settings.origins.fullmatch(origin):
            raise ApiError(403, "bad_origin", "That site is not one of the server's allowed origins.")

    def _owner(self, path: str, headers: Headers) -> str:
        if not self.owners or path in OPEN_PATHS or path.startswith(OPEN_FOLDERS):
            return ""
        scheme, _, key = headers.get("authorization", "").partition(" ")
        # Digests are compared, so the time that it takes reveals nothing about a key.
        if scheme.lower() != "bearer" or (owner := digest(key.strip())) not in self.owners:
            detail = "Send a valid API key, as `Authorization: Bearer KEY`."
            raise ApiError(401, "unauthorized", detail, {"WWW-Authenticate": "Bearer"})
        return owner
