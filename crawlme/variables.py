"""Environment variables that can be mistyped. Each error names its variable."""

import ipaddress
import os
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from ada_url import URL
from django.core.exceptions import ImproperlyConfigured


def text(name: str) -> str:
    """Not through django-environ, which reads a value that starts with `$` as another name."""
    return os.environ.get(name, "").strip()


def together(*names: str) -> None:
    if any(map(text, names)) and not all(map(text, names)):
        raise ImproperlyConfigured(f"Set {' and '.join(names)} together, or neither.")


def whole_number(name: str, *, default: int, highest: int) -> int:
    digits = text(name) or str(default)
    if not (digits.isdecimal() and 1 <= int(digits) <= highest):
        raise ImproperlyConfigured(f"{name} must be a whole number from 1 to {highest}.")
    return int(digits)


def switch(name: str) -> bool:
    word = text(name).lower()
    if word not in ("true", "1", "false", "0", ""):
        raise ImproperlyConfigured(f"{name} must be true or false.")
    return word in ("true", "1")


def networks(name: str) -> list[str]:
    try:
        return [str(ipaddress.ip_network(entry)) for entry in text(name).replace(",", " ").split()]
    except ValueError as error:
        raise ImproperlyConfigured(
            f"{name} must list addresses or networks, such as 127.0.0.1,10.0.0.0/8: {error}."
        ) from None


def socket_address(name: str, *, default_port: int) -> tuple[str, int] | None:
    if not text(name):
        return None
    try:
        parts = urlsplit(f"//{text(name)}")
        return str(ipaddress.ip_address(parts.hostname or "")), parts.port or default_port
    except ValueError:
        raise ImproperlyConfigured(
            f"{name} must be an address, such as 10.0.0.2, 10.0.0.2:5353 or [fd00::2]."
        ) from None


def pinned_names(name: str) -> dict[str, str]:
    pairs = (entry.partition("=") for entry in text(name).lower().split(",") if entry.strip())
    try:
        return {host.strip(): str(ipaddress.ip_address(to.strip())) for host, _, to in pairs}
    except ValueError as error:
        raise ImproperlyConfigured(
            f"{name} must list names and addresses, such as *.example.com=10.0.0.5: {error}."
        ) from None


def server_address(name: str, schemes: Collection[str]) -> str:
    """The error does not quote the value, which can hold a password."""
    if not (address := text(name)):
        return ""
    with suppress(ValueError):
        parts = urlsplit(address)
        for server in parts.netloc.rpartition("@")[2].split(","):
            urlsplit(f"//{server}").port  # noqa: B018 - raises unless it is a number
        if address.partition("://")[0] in schemes and not parts.fragment and "@" not in parts.path:
            return address
    raise ImproperlyConfigured(
        f"{name} must be an address that starts with {':// or '.join(schemes)}://."
        " In a password, write / as %2F, ? as %3F and # as %23."
    )


def origin(name: str) -> URL | None:
    """Spelled as a browser sends it."""
    if not text(name):
        return None
    with suppress(ValueError):
        url = URL(text(name))
        if url.protocol in ("http:", "https:") and url.href == f"{url.origin}/":
            return url
    raise ImproperlyConfigured(f"{name} must look like https://index.example.com, with no path.")
