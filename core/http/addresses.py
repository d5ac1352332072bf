"""The address policy: where a host that a customer named may lead."""

import socket
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from django.conf import settings
from django.http import HttpRequest

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Not global, though some Python releases that we support say they are.
_SPECIAL = (ip_network("192.0.0.0/24"), ip_network("192.88.99.0/24"), ip_network("3fff::/20"))


class PrivateAddress(OSError):
    """The host is, or resolves to, an address that customers may not reach through us."""


def is_public(address: str) -> bool:
    ip: IPv4Address | IPv6Address = ip_address(address)
    if isinstance(ip, IPv6Address):
        if ip in _NAT64:
            ip = IPv4Address(int(ip) & 0xFFFFFFFF)
        elif embedded := ip.ipv4_mapped or ip.sixtofour:
            ip = embedded
        elif ip not in _GLOBAL_UNICAST:
            return False
    return ip.is_global and not ip.is_multicast and not any(ip in block for block in _SPECIAL)


def visitor(request: HttpRequest) -> str:
    """The address that limits count by. An IPv6 visitor can use any address of its /64."""
    address: str = request.META.get("REMOTE_ADDR", "")
    with suppress(ValueError):
        ip = IPv6Address(address)
        return str(ip.ipv4_mapped or IPv6Address(int(ip) >> 64 << 64))
    return address


def pinned_address(host: str) -> str | None:
    """The address that the operator gave this name in CRAWLME_RESOLVE."""
    name = host.lower().removesuffix(".")
    for pattern, address in settings.PINNED_NAMES.items():
        if fnmatchcase(name, pattern):
            return address
    return None


def resolve(host: str, *, trusted: bool = False) -> list[str]:
    """The addresses to connect to. Connect to these, never to the name, which may change."""
    if pinned := pinned_address(host):
        return [pinned]
    try:
        answers = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    except UnicodeError:
        raise socket.gaierror(socket.EAI_NONAME, "Not a valid host name") from None
    addresses = list(dict.fromkeys(str(answer[4][0]) for answer in answers))
    if not trusted and not all(map(is_public, addresses)):
        raise PrivateAddress(f"{host} is not a public address")
    return addresses
