"""The hosts that the operator has blocked for everyone. Each one covers its subdomains.

Every change stores a new version beside the options, so reading the list costs no query until then.
"""

import secrets
from collections.abc import Sequence

from django.db import transaction

from accounts.access.hosts import Hosts
from accounts.models import BlockedHost
from core import options, urls
from core.errors import Forbidden, Refusal
from core.models import Option

MAX_HOSTS = 100_000


class HostBlocked(Forbidden):
    code = "HOST_BLOCKED"


class Blocked(frozenset[str]):
    def reason(self, url: str) -> str:
        """Why this origin, or URL in normal form, is refused. Empty if it is not."""
        if not self:
            return ""
        host = urls.host_of(url).removesuffix(".")
        if self.isdisjoint(urls.with_parents(host)):
            return ""
        return f"This service has blocked {host}."

    def among(self, normal_urls: Sequence[str]) -> dict[str, str]:
        """Those that are refused, each with the reason."""
        origins = set(map(urls.origin_of, normal_urls)) if self else ()
        if not (reasons := {origin: why for origin in origins if (why := self.reason(origin))}):
            return {}
        found = ((url, reasons.get(urls.origin_of(url))) for url in normal_urls)
        return {url: reason for url, reason in found if reason}


_known = ("", Blocked())


def current() -> Blocked:
    global _known
    version, known = options.current().blocked_hosts_version, _known
    if known[0] != version:
        hosts = BlockedHost.objects.values_list("host", flat=True) if version else ()
        known = _known = (version, Blocked(hosts))
    return known[1]


def at_hand() -> Blocked | None:
    """For an event loop: the list, unless reading it would take a query."""
    fresh, (version, blocked) = options.at_hand(), _known
    return blocked if fresh and fresh.blocked_hosts_version == version else None


def refuse(url: str) -> None:
    if reason := current().reason(url):
        raise HostBlocked(reason, field="url")


@transaction.atomic
def block(entries: list[str], note: str = "") -> Hosts:
    hosts = Hosts.typed(entries)
    if len(note) > BlockedHost.MAX_NOTE_LENGTH:
        raise Refusal(f"A note can have at most {BlockedHost.MAX_NOTE_LENGTH} characters.")
    _changed()
    rows = [BlockedHost(host=host, note=note) for host in sorted(hosts)]
    BlockedHost.objects.bulk_create(rows, batch_size=500, ignore_conflicts=True)
    if BlockedHost.objects.count() > MAX_HOSTS:
        raise Refusal(f"At most {MAX_HOSTS:,} hosts can be blocked.", field="hosts")
    return hosts


@transaction.atomic
def unblock(entries: list[str]) -> Hosts:
    _changed()
    for host in (hosts := Hosts.typed(entries)):
        if not BlockedHost.objects.filter(host=host).delete()[0]:
            raise Refusal(f"{host} is not on the list.")
    return hosts


def _changed() -> None:
    version = {"value": secrets.token_hex(8)}
    Option.objects.update_or_create(name=options.BLOCKED_HOSTS_VERSION, defaults=version)
    transaction.on_commit(options.forget)
