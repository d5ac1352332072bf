"""Feeds intake from a hold, for a job that was paid for ahead. It only rolls forward."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

from django.db.models import Sum

from accounts import ledger
from core.db import sql
from core.jobs.leases import Lease
from submissions import intake
from submissions.models import Batch
from submissions.ordering.orders import NoValidUrls, Order
from submissions.queue import parcels
from submissions.reports.batches import Summary

BATCHES_AT_ONCE = 4  # They share a commit and a wait for the locks; more would hold others up.


class Source(Protocol):
    """Its methods are called under the job's lock, in the transaction that makes the batches."""

    def next_orders(self, count: int) -> Sequence[Order]:
        """None once all have been offered."""

    def record(self, orders: Sequence[Order], batches: Sequence[Summary]) -> None:
        """An order whose URLs were all under way has made no batch."""

    def finish(self) -> int:
        """Release the job. Return the number of URLs that the hold has paid for."""


@sql.bulk_writes()
def feed(lease: Lease[Any], account_id: int, hold_id: int, source: Source) -> None:
    """Until the source is empty, the slice is over, or the account is suspended."""
    while True:
        with lease.transaction():
            if not (orders := source.next_orders(BATCHES_AT_ONCE)):
                close_hold(hold_id, source.finish())
                return
            if not ledger.lock_payer(account_id).is_active:
                break
            source.record(orders, _submit(account_id, hold_id, orders))
        if lease.over():
            break
    lease.release()


def close_hold(hold_id: int, urls: int) -> None:
    """Under the job's lock. What its cheaper URLs have saved goes back with the rest."""
    ledger.close_hold(hold_id, urls, -discount(hold_id))


def discount(hold_id: int) -> int:
    batches = Batch.objects.filter(charge=hold_id)
    return int(batches.aggregate(saved=Sum("discount", default=0))["saved"])


def _submit(account_id: int, hold_id: int, orders: Sequence[Order]) -> list[Summary]:
    packed: list[parcels.Packed] = []
    batches = []
    for order in orders:
        with suppress(NoValidUrls):
            receipt = intake.submit(account_id, order, hold_id=hold_id, enqueue=packed.extend)
            batches.append(receipt.batch)
    parcels.enqueue(packed)
    return batches
