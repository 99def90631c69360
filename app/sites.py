"""Turns the allowed hosts and origins into patterns for the Host and Origin headers."""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv6Address

ANY = "*"
_DEFAULT_PORTS = {"http": "80", "https": "443"}
_AUTHORITY = re.compile(r"(?P<subdomains>\*\.)?(?P<name>[\w.-]+|\[[0-9a-f:.]+\])(?::(?P<port>\d+|\*))?/?")
_ANY_PORT = r"(:\d+)?"


def hosts_pattern(hosts: Iterable[str]) -> re.Pattern[str]:
    """Raises ValueError for an item that no Host header could match."""
    return re.compile("|".join(map(_host, hosts)) or "(?!)", re.IGNORECASE)


def origins_pattern(origins: Iterable[str]) -> re.Pattern[str]:
    """Raises ValueError for an item that no Origin header could match."""
    return re.compile("|".join(map(_origin, origins)) or "(?!)")


def _host(item: str) -> str:
    if item == ANY:
        return ".*"
    with suppress(ValueError):
        item = f"[{IPv6Address(item)}]"
    if not (parts := _AUTHORITY.fullmatch(item.lower())):
        raise ValueError(f"{item} must look like studio.example, studio.example:8000 or *.studio.example")
    return _name(parts) + _port(parts["port"] or ANY, _DEFAULT_PORTS.values())


def _origin(item: str) -> str:
    if item in (ANY, "null"):  # Browsers send null for local files and sandboxed frames.
        return ".*" if item == ANY else item
    scheme, _, authority = item.lower().partition("://")
    if not (scheme.replace("-", "").isalnum() and (parts := _AUTHORITY.fullmatch(authority))):
        raise ValueError(f"{item} must look like https://app.example or https://*.app.example, with no path")
    port = _port(parts["port"], [_DEFAULT_PORTS.get(scheme, "")]) if parts["port"] else ""
    return f"{re.escape(scheme)}://{_name(parts)}{port}"


def _name(parts: re.Match[str]) -> str:
    subdomains = r"([\w-]+\.)+" if parts["subdomains"] else ""
    return subdomains + re.escape(parts["name"].encode("idna").decode())


def _port(port: str, defaults: Iterable[str]) -> str:
    """Returns a pattern in which a default port is optional, because clients leave it out."""
    if port == ANY:
        return _ANY_PORT
    return f"(:{port})?" if port in defaults else f":{port}"
