"""Passing on a provider's refund for a URL that was never indexed. The row stays SUCCESS."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from datetime import date
from typing import Any

from django.db.models import F

from accounts import ledger
from accounts.models import EntryKind
from core import options
from core.db import sql
from core.urls import host_of
from providers.adapter import Action
from providers.models import AwaitedReport
from providers.registry import adapter_class
from submissions import counters
from submissions.ending import Paid
from submissions.margin import earnings
from submissions.models import Batch, Delivery, Guarantee
from submissions.queue.parcels import Packed


def guarantee(
    delivery: Delivery, succeeded: Collection[Packed], urls: Mapping[int, str], paid: Paid
) -> None:
    """The option counts as it is now, so switching it off later breaks no promise."""
    offered = options.current().refund_unindexed and delivery.action == Action.UPDATE
    if offered and succeeded and adapter_class(delivery.route["kind"]).refunds_unindexed:
        rows = {
            urls[row_id]: [row_id, parcel.batch_id, paid.for_row(parcel.batch_id, row_id)]
            for parcel in succeeded
            for row_id in parcel.ids
        }
        Guarantee.objects.create(
            account_id=delivery.account_id, delivery_name=delivery.name.hex, rows=rows
        )


def pass_on(awaited: AwaitedReport, refunded: Collection[str], **_: Any) -> None:
    """In the transaction that ends the wait for a provider's report."""
    covered = _take(awaited.account_id, awaited.name, awaited.urls)
    owed = {url: covered[url] for url in refunded if url in covered}
    if owed:
        _refund(owed)
    if refunded:
        credits = sum(price for *_, price in owed.values())
        earnings.note(awaited.account_id, awaited.provider_id, 0, -credits, len(refunded))


def _take(account_id: int, name: str, urls: Iterable[str]) -> dict[str, list[int]]:
    """Each URL leaves its guarantee once."""
    wanted, taken = set(urls), dict[str, list[int]]()
    standing = Guarantee.objects.filter(account_id=account_id, delivery_name=name)
    for one in standing.select_for_update().order_by("pk"):
        taken |= {url: one.rows.pop(url) for url in wanted & one.rows.keys()}
        if one.rows:
            one.save(update_fields=["rows"])
        else:
            one.delete()
    return taken


def _refund(owed: Mapping[str, list[int]]) -> None:
    sql.write(
        f"UPDATE submissions_submission SET rebated = true WHERE id {sql.IN_INTEGERS}",
        [sql.integers(row_id for row_id, *_ in owed.values())],
    )
    touched = Batch.objects.filter(pk__in={batch_id for _, batch_id, _ in owed.values()})
    batches = {one.pk: one for one in touched.select_for_update(no_key=True).order_by("pk")}
    units, discounts, amounts = Counter[int](), Counter[int](), Counter[int]()
    usage: dict[tuple[date, str], counters.UsageChange] = {}
    for url, (row_id, batch_id, price) in owed.items():
        batch = batches[batch_id]
        units[batch.charge_id] += 1
        discounts[batch.charge_id] += batch.unit_price - price
        amounts[batch_id] += price
        key = (batch.created_at.date(), host_of(url))
        usage.setdefault(key, counters.UsageChange(row_id, row_id)).spent -= price
    for batch_id, amount in amounts.items():
        Batch.objects.filter(pk=batch_id).update(rebated=F("rebated") + amount)
    ledger.refund(units, discounts, EntryKind.REBATE)
    counters.add_to_status_counts(batch.account_id, batch.pool_id, {})  # For its lock.
    counters.add_usage(batch.account_id, batch.pool_id, usage)
