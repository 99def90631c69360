"""Serves the API and the page under the sub-path at which a proxy publishes them."""

from starlette.datastructures import MutableHeaders
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

ADDRESS_HEADERS = ("Location", "Content-Location")


class SubPath:
    """Takes a request whether or not the proxy has removed `root` from its path.

    Routes give addresses as paths within the service, and this adds `root` to those in headers.
    """

    def __init__(self, app: ASGIApp, root: str) -> None:
        self.app, self.root = app, root

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_root(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name in ADDRESS_HEADERS:
                    if headers.get(name, "").startswith("/"):
                        headers[name] = self.root + headers[name]
            await send(message)

        if scope["type"] == "http" and scope["path"] == self.root:
            # The page's addresses are relative, so its own must end with a slash.
            await RedirectResponse(f"{self.root}/")(scope, receive, send)
            return
        if not scope["path"].startswith(f"{self.root}/"):
            scope["path"] = self.root + scope["path"]  # In ASGI, `path` includes `root_path`.
        scope["root_path"] = self.root
        await self.app(scope, receive, send_with_root)


def route_path(scope: Scope) -> str:
    """Returns the request's path within the service."""
    return scope["path"].removeprefix(scope.get("root_path", ""))
