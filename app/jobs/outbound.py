"""Makes requests to the URLs that callers give, which must not reach the server's own network."""

import socket
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import cache, partial
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Any

import anyio
import httpx
from anyio import to_thread

from talkface.pipelines.errors import InputError

Networks = Sequence[IPv4Network | IPv6Network]

CONNECT_SECONDS = 15  # Each of a host's addresses gets this long.
MAX_REDIRECTS = 5

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Python calls these global: the protocol assignments (before 3.11.10), and Azure's host agent.
_INTERNAL = [IPv4Network("192.0.0.0/24"), IPv4Network("168.63.129.16/32")]

_tls = cache(httpx.create_ssl_context)


class UrlError(InputError):
    code = "bad_url"


class StatusError(UrlError):
    """The host answered, but not with success."""

    def __init__(self, response: httpx.Response) -> None:
        super().__init__(f"{response.url.host} answered {response.status_code} {response.reason_phrase}.")
        self.response = response


def is_allowed(address: IPv4Address | IPv6Address, networks: Networks = ()) -> bool:
    """Tells whether the address is public, or in one of `networks`."""
    if any(address in network for network in networks):
        return True
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast and not any(address in n for n in _INTERNAL)
    # Some IPv6 addresses are routed to the IPv4 address that they contain.
    if address in _NAT64:
        return is_allowed(IPv4Address(address.packed[-4:]), networks)
    if embedded := address.ipv4_mapped or address.sixtofour:
        return is_allowed(embedded, networks)
    return address.is_global and address in _GLOBAL_UNICAST


async def check_url(url: str, networks: Networks, seconds: float) -> None:
    """Raises UrlError unless the URL may be called."""
    with _errors(url, seconds):
        await _resolve(httpx.URL(url), networks)


@asynccontextmanager
async def request(
    method: str, url: str, networks: Networks, seconds: float, **options: Any
) -> AsyncIterator[httpx.Response]:
    """Yields a successful, unread response. The look-up, redirects and the block together get `seconds`."""
    client = httpx.AsyncClient(
        transport=_PinnedTransport(networks),
        timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
        max_redirects=MAX_REDIRECTS,
        headers={"User-Agent": "talkface"},
        trust_env=False,
    )
    with _errors(url, seconds):
        async with (
            client,
            client.stream(method, url, follow_redirects=method == "GET", **options) as response,
        ):
            if not response.is_success:
                raise StatusError(response)
            yield response


@contextmanager
def _errors(url: str, seconds: float) -> Iterator[None]:
    """Applies the time limit. A `UrlError` names only the host, since a URL can hold a token."""
    try:
        with anyio.move_on_after(seconds) as deadline:
            yield
    except (httpx.InvalidURL, UnicodeError):
        raise UrlError("A URL must look like https://HOST/PATH.") from None
    except httpx.HTTPError as error:
        cause = str(error) or type(error).__name__
        raise UrlError(f"The request to {httpx.URL(url).host} failed: {cause}") from None
    if deadline.cancelled_caught:
        raise UrlError(f"The request to {httpx.URL(url).host} took more than {seconds:.3g} s.")


async def _resolve(url: httpx.URL, networks: Networks) -> list[str]:
    """Returns the addresses of the URL's host, if all of them are allowed."""
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 65536:
        raise httpx.InvalidURL("")
    look_up = partial(socket.getaddrinfo, url.raw_host, None, type=socket.SOCK_STREAM)
    try:
        # A look-up cannot be interrupted, so it gets a thread that nothing else waits for.
        found = await to_thread.run_sync(look_up, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))
    except socket.gaierror:
        raise UrlError(f"The host {url.host} was not found.") from None
    addresses = [str(entry[4][0]) for entry in found]
    if not all(is_allowed(ip_address(address), networks) for address in addresses):
        raise UrlError(f"{url.host} is not a public address. It is not in the server's allowed networks.")
    return addresses


class _PinnedTransport(httpx.AsyncHTTPTransport):
    """Connects to the very address that it checked, whatever DNS says next. Redirects pass here too."""

    def __init__(self, networks: Networks) -> None:
        # Connections are pooled by address: a reused one would skip the next host's certificate check.
        super().__init__(verify=_tls(), limits=httpx.Limits(max_keepalive_connections=0))
        self.networks = networks

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        *others, last = await _resolve(request.url, self.networks)
        for address in others:
            try:
                return await self._send(request, address)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
        return await self._send(request, last)

    async def _send(self, request: httpx.Request, address: str) -> httpx.Response:
        pinned = httpx.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode()},
        )
        response = await super().handle_async_request(pinned)
        # Otherwise httpx would read its whole body, however long, into memory.
        if response.has_redirect_location:
            await response.aclose()
            return httpx.Response(response.status_code, headers={"Location": response.headers["Location"]})
        return response
