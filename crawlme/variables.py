"""Environment variables that can be mistyped. Each error names its variable."""

import ipaddress
import os

from django.core.exceptions import ImproperlyConfigured


def whole_number(name: str, *, default: int, highest: int) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not (text.isdecimal() and 1 <= int(text) <= highest):
        raise ImproperlyConfigured(f"{name} must be a whole number from 1 to {highest}.")
    return int(text)


def switch(name: str) -> bool:
    text = os.environ.get(name, "").strip().lower()
    if text not in ("true", "1", "false", "0", ""):
        raise ImproperlyConfigured(f"{name} must be true or false.")
    return text in ("true", "1")


def networks(name: str) -> list[str]:
    entries = os.environ.get(name, "").replace(",", " ").split()
    try:
        return [str(ipaddress.ip_network(entry)) for entry in entries]
    except ValueError as error:
        raise ImproperlyConfigured(
            f"{name} must list addresses or networks, such as 127.0.0.1,10.0.0.0/8: {error}."
        ) from None
