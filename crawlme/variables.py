"""Environment variables that can be mistyped. Each error names its variable."""

import ipaddress
import os

from django.core.exceptions import ImproperlyConfigured


def whole_number(name: str, *, default: int, highest: int) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not (text.isdecimal() and 1 <= int(text) <= highest):
        raise ImproperlyConfigured(f"{name} must be a whole number from 1 to {highest}.")
    return int(text)


def one_of(name: str, default: str, *others: str) -> str:
    text = os.environ.get(name, "").strip().lower() or default
    if text not in (default, *others):
        raise ImproperlyConfigured(f"{name} must be one of: {', '.join((default, *others))}.")
    return text


def networks(name: str) -> list[str]:
    entries = os.environ.get(name, "").replace(",", " ").split()
    try:
        return [str(ipaddress.ip_network(entry)) for entry in entries]
    except ValueError as error:
        raise ImproperlyConfigured(
            f"{name} must list addresses or networks, such as 127.0.0.1,10.0.0.0/8: {error}."
        ) from None
