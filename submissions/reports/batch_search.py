"""Filtered lists of batches, each read along an index."""

from datetime import date
from typing import Any

from django.db.models import Max, Min, QuerySet

from accounts.access.principals import Principal
from accounts.access.visibility import on_hosts
from core.db.paging import owned_by
from core.db.text_indexes import containing
from submissions.models import Batch
from submissions.reports import usage


def sources(
    batches: QuerySet[Batch, Any],
    principal: Principal,
    *,
    status: str = "",
    name: str = "",
    since: date | None = None,
    until: date | None = None,
) -> list[QuerySet[Batch, Any]]:
    """The matching batches that the principal sees, for `core.db.paging.merged`."""
    batches = on_hosts(principal, batches, hosts="hosts")
    if status:
        batches = batches.filter(status=status)
    if name:
        batches = batches.filter(containing("name", name))
    if since or until:
        batches = batches.filter(pk__range=_made_within(principal, since, until))
    owners = ["account", "pool"] if principal.is_reseller else ["account"]
    return [owned_by(batches, owner, principal.account_id) for owner in owners]


def _made_within(principal: Principal, since: date | None, until: date | None) -> tuple[int, int]:
    """Usage has each day's row ids. Under one reseller's lock, batch ids rise with those."""
    days = usage.seen_daily(principal, since, until)
    rows = days.aggregate(first=Min("first_id", default=0), last=Max("last_id", default=0))
    return _batch_of(rows["first"]), _batch_of(rows["last"])


def _batch_of(row_id: int) -> int:
    earlier = Batch.objects.filter(first_id__lte=row_id).order_by("-first_id")
    return earlier.values_list("pk", flat=True).first() or 0
