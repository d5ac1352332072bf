"""Refunds waiting URLs that have no way left once a reseller has taken their host back."""

from collections.abc import Collection
from typing import Any

from core.urls import host_of, origin_of
from providers import engines
from providers.routing.eligible_providers import EligibleProviders, as_url
from submissions.models import Lane, Parcel
from submissions.queue.dispatch.sorting import fail_parcels

PARCELS_AT_ONCE = 20
REASON = "Access to {host} was taken back, and there is no other way to tell {engines}."


def refund(account_id: int, hosts: Collection[str], **_: Any) -> None:
    """What this misses, such as a URL that is being sent, is refunded at the queue limit."""
    eligible = EligibleProviders(account_id)
    eligible.load(hosts)
    lanes = Lane.objects.filter(account_id=account_id, owed__gt=0)
    for lane_id, base, action, owed in lanes.values_list("pk", "base", "action", "owed"):
        if (host := host_of(base)) not in hosts:
            continue
        # Rows may not have been sorted by path yet, so a way for any narrower path counts.
        narrower = [
            each for each in eligible.bases(origin_of(as_url(base))) if each.startswith(base)
        ]
        if any(eligible.tells(each, action, owed) for each in (base, *narrower)):
            continue
        reason = REASON.format(host=host, engines=engines.in_words(owed))
        ids = list(Parcel.objects.filter(lane_id=lane_id).values_list("pk", flat=True))
        for start in range(0, len(ids), PARCELS_AT_ONCE):
            fail_parcels(dict.fromkeys(ids[start : start + PARCELS_AT_ONCE], reason))
