"""A credential's sites, seen host by host."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from core.urls import origin_of, with_parents
from providers.models import Coverage, Credential
from sites import twins


class Shown(NamedTuple):
    """A site as the credential's holder may see it."""

    site: str
    host: str
    address: str  # To add it by.
    with_subdomains: bool
    can_submit: bool


def of_hosts(credential: Credential, hosts: Iterable[str]) -> dict[str, list[Coverage]]:
    """What covers each host, the host's own entries first. One that nothing covers is left out."""
    listed: dict[str, list[Coverage]] = defaultdict(list)
    for entry in credential.coverage.all():
        listed[entry.host].append(entry)
    if credential.provider.adapter_class.joins_twins:
        for host, entries in list(listed.items()):
            listed.setdefault(other := twins.other_host(host), [_on(other, e) for e in entries])
    found = {
        host: [
            entry
            for name in with_parents(host)
            for entry in listed[name]
            if name == host or not entry.prefix
        ]
        for host in hosts
    }
    return {host: entries for host, entries in found.items() if entries}


def _on(host: str, entry: Coverage) -> Coverage:
    prefix = entry.prefix.replace(entry.host, host, 1)
    return Coverage(site=entry.site, host=host, prefix=prefix, can_submit=entry.can_submit)


def origin_for(host: str, entries: list[Coverage]) -> str:
    """With https where the engine lists both schemes."""
    origins = (origin_of(entry.prefix) for entry in entries if entry.prefix)
    return max(origins, default=f"https://{host}")


def shown(credential: Credential) -> list[Shown]:
    if not credential.confined:
        return [
            Shown(str(e), e.host, origin_for(e.host, [e]), not e.prefix, e.can_submit)
            for e in credential.coverage.all()
        ]
    hosts = sorted(loan.host for loan in credential.loans.all())
    sites = (
        Shown(e.prefix or f"https://{host}/", host, origin_for(host, [e]), False, e.can_submit)
        for host, entries in of_hosts(credential, hosts).items()
        for e in entries
    )
    return list(dict.fromkeys(sites))
