"""Feeds intake from a hold, for a job that was paid for ahead. It only rolls forward."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

from django.db.models import Sum

from accounts import holds, ledger
from accounts.models import Charge, Purpose
from core.db import sql
from core.errors import Refusal
from core.jobs.leases import Lease
from submissions import intake
from submissions.models import Batch
from submissions.ordering.orders import NoValidUrls, Order
from submissions.queue import parcels
from submissions.reports.batches import Summary

BATCHES_AT_ONCE = 4  # They share a commit and a wait for the locks; more would hold others up.


class Source(Protocol):
    """Its methods are called under the job's lock, in the transaction that makes the batches."""

    size: int  # The URLs that the hold is to cover.

    def next_orders(self, count: int) -> Sequence[Order]:
        """None once all have been offered."""

    def record(self, orders: Sequence[Order], batches: Sequence[Summary]) -> None:
        """An order whose URLs were all under way has made no batch."""

    def finish(self) -> int:
        """Release the job. Return the number of URLs that the hold has paid for."""

    def give_up(self, why: str) -> None:
        """End the job, which has waited for credits in vain. Its hold is closed."""


def set_aside(payer: ledger.Payer, purpose: Purpose, unit_price: int, urls: int) -> int:
    """Return a hold of the whole cost, or an empty one if the job must wait for another's."""
    waits = holds.require_in_sight(payer, unit_price * urls)
    return ledger.charge(payer, purpose, unit_price, 0 if waits else urls, hold=True)


@sql.bulk_writes()
def feed(lease: Lease[Any], account_id: int, hold_id: int, source: Source) -> None:
    """Until the source is empty, the slice is over, or the account is suspended."""
    if Charge.objects.get(pk=hold_id).is_empty and not _pay_late(lease, hold_id, source):
        return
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


def _pay_late(lease: Lease[Any], hold_id: int, source: Source) -> bool:
    """All or nothing, so that a job which waits keeps nothing from another."""
    with lease.transaction():
        if not (hold := Charge.objects.get(pk=hold_id)).is_empty:
            return True
        payer, cost = ledger.lock_payer(hold.payer_id, hold.key_id), hold.unit_price * source.size
        try:
            holds.require(payer, cost)
        except Refusal as refusal:
            if holds.is_worth_waiting(hold, cost, hold.created_at.timestamp()):
                lease.release(holds.LOOK_AGAIN_SECONDS)
            else:
                ledger.close_hold(hold_id, 0)
                source.give_up(f"It waited for another job's credits in vain. {refusal.message}")
            return False
        ledger.extend_hold(hold_id, source.size)
    return True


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
