"""Requests to the URLs that callers give, which must not reach the server's own network."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Any

import httpx

from talkface.pipelines.errors import InputError

Networks = Sequence[IPv4Network | IPv6Network]

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Python calls these global: protocol assignments (before 3.11.10), and Azure's host agent.
_INTERNAL = [IPv4Network("192.0.0.0/24"), IPv4Network("168.63.129.16/32")]

_tls = cache(httpx.create_ssl_context)


class UrlError(InputError):
    code = "bad_url"


def is_allowed(address: IPv4Address | IPv6Address, networks: Networks = ()) -> bool:
    """Whether the address is public, or in one of `networks`."""
    if any(address in network for network in networks):
        return True
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast and not any(address in n for n in _INTERNAL)
    carried = (
        IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
    )
    if carried:
        return is_allowed(carried, networks)
    return address.is_global and address in _GLOBAL_UNICAST


def resolve(url: httpx.URL | str, networks: Networks) -> list[str]:
    """The addresses of the URL's host. Raises UrlError unless all of them are allowed."""
    try:
        url = httpx.URL(url)
        if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 65536:
            raise httpx.InvalidURL("")
        found = socket.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
    except (httpx.InvalidURL, UnicodeError):
        raise UrlError("A URL must look like https://HOST/PATH.") from None
    except socket.gaierror:
        raise UrlError(f"The host {httpx.URL(url).host} was not found.") from None
    addresses = [str(entry[4][0]) for entry in found]
    if not all(is_allowed(ip_address(address), networks) for address in addresses):
        raise UrlError(f"{url.host} is not a public address. The server's --allowed-networks can admit it.")
    return addresses


class _Guard(httpx.HTTPTransport):
    """Connects to the very address that it checked, whatever DNS says next. Redirects pass here too."""

    def __init__(self, networks: Networks) -> None:
        # Connections are pooled by address: a reused one would skip the next host's certificate check.
        super().__init__(verify=_tls(), limits=httpx.Limits(max_keepalive_connections=0))
        self.networks = networks

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        *others, last = resolve(request.url, self.networks)
        for address in others:
            try:
                return self._send(request, address)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
        return self._send(request, last)

    def _send(self, request: httpx.Request, address: str) -> httpx.Response:
        pinned = httpx.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode()},
        )
        response = super().handle_request(pinned)
        if response.has_redirect_location:  # httpx would read its whole body, however long, into memory
            response.close()
            return httpx.Response(response.status_code, headers={"Location": response.headers["Location"]})
        return response


@contextmanager
def request(method: str, url: str, networks: Networks, **options: Any) -> Iterator[httpx.Response]:
    """A successful response, not yet read. Messages name the host alone, since a URL can hold a token."""
    client = httpx.Client(transport=_Guard(networks), timeout=15, max_redirects=5, trust_env=False)
    try:
        with client, client.stream(method, url, follow_redirects=method == "GET", **options) as response:
            if not response.is_success:
                raise UrlError(
                    f"{response.url.host} answered {response.status_code} {response.reason_phrase}."
                )
            yield response
    except (httpx.InvalidURL, UnicodeError):
        raise UrlError("A URL must look like https://HOST/PATH.") from None
    except httpx.HTTPError as error:
        raise UrlError(f"The request to {httpx.URL(url).host} failed: {error}") from None
