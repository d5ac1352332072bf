"""How all fetchers, on all workers, divide the requests that one host may get at once."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from django.db import transaction

from core import options
from fetching.models import Host

# Where there are more fetchers than slots, each keeps its slot for this long.
TURN_SECONDS = 2


class Claim(NamedTuple):
    wanted: bool
    in_use: int  # The most requests that the fetcher can have open until it hears the answer.
    one_at_a_time: bool
    resume_at: float


class Grant(NamedTuple):
    slots: int
    until: float
    resume_at: float


class Share(NamedTuple):
    holder: str
    slots: int
    since: float
    until: float


def negotiate(holder: str, claims: Mapping[str, Claim]) -> dict[str, Grant]:
    """Take, renew or give back a share of each host. Most calls change nothing, and only read."""
    hosts = Host.objects.filter(name__in=claims).order_by("name")
    grants, changed = _divide_all(list(hosts), holder, claims)
    if changed or len(grants) < len(claims):
        with transaction.atomic():
            # Writing to a row that exists locks it, so the purge cannot take it away meanwhile.
            Host.objects.bulk_create(
                [Host(name=name) for name in sorted(claims)],
                update_conflicts=True,
                unique_fields=["name"],
                update_fields=["used_at"],
            )
            grants, changed = _divide_all(list(hosts.all()), holder, claims)
            Host.objects.bulk_update(changed, ["shares", "resume_at"])
    return grants


def _divide_all(
    hosts: list[Host], holder: str, claims: Mapping[str, Claim]
) -> tuple[dict[str, Grant], list[Host]]:
    grants, changed = {}, []
    for host in hosts:
        before = ([Share(*share) for share in host.shares], host.resume_at)
        claim = claims[host.name]
        host.shares, slots, until = _divide(before[0], holder, claim)
        host.resume_at = max(host.resume_at, claim.resume_at)
        grants[host.name] = Grant(slots, until, host.resume_at)
        if (host.shares, host.resume_at) != before:
            changed.append(host)
    return grants, changed


def _divide(shares: list[Share], holder: str, claim: Claim) -> tuple[list[Share], int, float]:
    """The new shares, in order of precedence; the holder's slots; and when those lapse."""
    now, settings = time.time(), options.current()
    limit = 1 if claim.one_at_a_time else settings.crawl_host_concurrency
    live = [share for share in shares if share.until > now]
    others = [share for share in live if share.holder != holder]
    if not claim.wanted:
        return others, 0, now
    mine = next((share for share in live if share.holder == holder), Share(holder, 0, now, now))
    place = live.index(mine) if mine in live else len(others)
    if len(others) >= limit and mine.slots and now > mine.since + TURN_SECONDS:
        place = len(others)
    even, spare = divmod(limit, len(others) + 1)
    slots = max(0, min(even + (place < spare), limit - sum(share.slots for share in others)))
    mine = Share(
        holder,
        max(slots, claim.in_use),
        now if slots and not mine.slots else mine.since,
        mine.until
        if mine.until > now + settings.lease_seconds * 0.75
        else now + settings.lease_seconds,
    )
    return [*others[:place], mine, *others[place:]], slots, mine.until
