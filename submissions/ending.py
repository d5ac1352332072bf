"""The one way to change a row's status, and so the one way to end and refund it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Sequence
from datetime import date, datetime
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from accounts import ledger
from core.db import sql
from core.urls import host_of
from submissions import counters
from submissions.models import REFUNDED, UNFINISHED, Batch, Delivery, Parcel, Status
from submissions.queue import parcels
from submissions.queue.parcels import Packed
from submissions.reports import batches
from submissions.reports.batches import Summary
from webhooks.events import EventType, emit

CANCELLED = "Cancelled before it was sent."
_COUNTERS = ("queued", "processing", "successful", "failed", "cancelled")


class Change(NamedTuple):
    parcel: Packed
    status: Status
    reason: str = ""


class Ended(NamedTuple):
    rows: int
    refunded: int


class Paid:
    """What the rows that end were charged. They are read only where a batch's prices differ."""

    def __init__(self, changes: Iterable[Change], touched: dict[int, Summary]) -> None:
        self.touched = touched
        ids = [
            row_id
            for parcel, status, _ in changes
            if status not in UNFINISHED and touched[parcel.batch_id].discount
            for row_id in parcel.ids
        ]
        statement = f"SELECT id, price FROM submissions_submission WHERE id {sql.IN_INTEGERS}"
        self.prices = dict(sql.fetch_all(statement, [sql.integers(ids)])) if ids else {}

    def for_row(self, batch_id: int, row_id: int) -> int:
        return int(self.prices.get(row_id, self.touched[batch_id].unit_price))

    def for_parcel(self, parcel: Packed) -> int:
        batch = self.touched[parcel.batch_id]
        if batch.discount:
            return sum(self.prices[row_id] for row_id in parcel.ids)
        return batch.unit_price * len(parcel.ids)


def apply(changes: Sequence[Change]) -> Paid:
    """Move rows of one account, whose parcels this transaction has taken, to their new statuses."""
    changes = [change for change in changes if change.status != change.parcel.status]
    if not changes:
        return Paid([], {})
    now = timezone.now()
    _update_rows(changes, now)
    touched = _update_batches(changes, now)
    paid = Paid(changes, touched)
    _refund([parcel for parcel, status, _ in changes if status in REFUNDED], touched, paid)
    _update_counters(changes, touched, paid)
    if ended := [batch for batch in touched.values() if batch.completed_at]:
        emit(ended[0].account_id, EventType.BATCH_ENDED, map(batches.EndedBatch.show, ended))
    return paid


def end_waiting(
    account_id: int,
    batch_ids: Collection[int],
    status: Status = Status.CANCELLED,
    reason: str = CANCELLED,
) -> int:
    """End and refund the rows that no provider may have. Return how many there were."""
    return _end_waiting(account_id, batch_ids, status, reason).rows


@transaction.atomic
def _end_waiting(account_id: int, batch_ids: Collection[int], status: Status, reason: str) -> Ended:
    taken = take_waiting(account_id, batch_ids)
    paid = apply([Change(parcel, status, reason) for parcel in taken])
    return Ended(sum(len(parcel.ids) for parcel in taken), sum(map(paid.for_parcel, taken)))


def take_waiting(account_id: int, batch_ids: Collection[int]) -> list[Packed]:
    waiting = f"batch_id {sql.IN_INTEGERS} AND delivery_id IS NULL AND account_id + 0 = %s"
    params = [sql.integers(batch_ids), account_id]
    taken: list[Packed] = []
    # Looking again finds what a claim, which we waited for, has split or moved meanwhile.
    while sql.fetch_one(f"SELECT 1 FROM submissions_parcel WHERE {waiting} LIMIT 1", params):
        taken += parcels.take(f"{waiting} ORDER BY id", params)
    return taken


def take_back(batch_ids: Collection[int], wanted: Container[int], now: datetime) -> list[Packed]:
    """Take rows out of open deliveries, leaving those whose call is in flight.

    A delivery that the provider has not confirmed goes whole or not at all, since it is resumed by
    the places of its URLs.
    """
    carrying = Parcel.objects.filter(batch__in=batch_ids, delivery__isnull=False)
    idle = Delivery.objects.filter(
        Q(leased=False) | Q(due_at__lte=now),
        pk__in=set(carrying.values_list("delivery_id", flat=True)),
        closed_at=None,
    )
    taken = []
    for delivery in idle.select_for_update(no_key=True).order_by("pk"):
        chosen, kept = parcels.part(parcels.read("delivery_id = %s", [delivery.pk]), wanted)
        if chosen and (delivery.accepted or not kept):
            parcels.take("delivery_id = %s", [delivery.pk])
            parcels.attach(kept, delivery.pk)
            closing = {} if kept else {"due_at": None, "closed_at": now}
            # With its lease gone, a worker that wakes late settles nothing.
            Delivery.objects.filter(pk=delivery.pk).update(leased=False, **closing)
            taken += chosen
    return taken


def cancel(batch: Batch | Summary) -> Ended:
    return _end_waiting(batch.account_id, [batch.id], Status.CANCELLED, CANCELLED)


def _refund(failed: Sequence[Packed], touched: dict[int, Summary], paid: Paid) -> None:
    units: Counter[int] = Counter()
    discounts: Counter[int] = Counter()
    for parcel in failed:
        batch, count = touched[parcel.batch_id], len(parcel.ids)
        units[batch.charge_id] += count
        if discount := batch.unit_price * count - paid.for_parcel(parcel):
            discounts[batch.charge_id] += discount
            touched[batch.id] = batch._replace(failed_discount=batch.failed_discount + discount)
    for batch in touched.values():
        if batch.charge_id in discounts:
            statement = "UPDATE submissions_batch SET failed_discount = %s WHERE id = %s"
            sql.write(statement, [batch.failed_discount, batch.id])
    if units:
        ledger.refund(units, discounts)


def _update_rows(changes: Iterable[Change], now: datetime) -> None:
    groups: dict[tuple[int, Status, str, int], list[int]] = defaultdict(list)
    for parcel, status, reason in changes:
        groups[parcel.status, status, reason, parcel.told] += parcel.ids
    for (old, new, reason, told), ids in groups.items():
        if new in REFUNDED and not reason:
            raise ValueError("A row cannot fail without a reason")
        changed = sql.execute(
            "UPDATE submissions_submission SET status = %s, reason = %s, told = %s, updated_at = %s"
            f" WHERE id {sql.IN_INTEGERS} AND status + 0 = %s",
            [new.value, reason, told, now, sql.integers(ids), old],
        )
        if changed != len(ids):
            raise RuntimeError(f"Rows from {ids[0]} on are not in the status their parcel says")


def _update_batches(changes: Iterable[Change], now: datetime) -> dict[int, Summary]:
    moves: dict[int, Counter[str]] = defaultdict(Counter)
    for parcel, status, _ in changes:
        move = moves[parcel.batch_id]
        move[_COUNTERS[parcel.status]] -= len(parcel.ids)
        move[_COUNTERS[status]] += len(parcel.ids)
        if status == Status.CANCELLED:
            move["failed"] += len(parcel.ids)
    ids = sql.integers(moves)
    touched = {}
    for row in sql.fetch_all(
        f"SELECT {batches.COLUMNS} FROM submissions_batch"
        f" WHERE id {sql.IN_INTEGERS} ORDER BY id {sql.LOCK}",
        [ids],
    ):
        batch = Summary(*row)
        batch = batch._replace(**{n: getattr(batch, n) + by for n, by in moves[batch.id].items()})
        touched[batch.id] = batch._replace(
            status=batches.status_of(batch).value,
            completed_at=None if batch.queued or batch.processing else now,
        )
    table, values = sql.table(
        batch_id=("bigint", list(touched)),
        status=("text", [batch.status for batch in touched.values()]),
        completed_at=("timestamptz", [batch.completed_at for batch in touched.values()]),
        **{n: ("bigint", [getattr(batch, n) for batch in touched.values()]) for n in _COUNTERS},
    )
    assignments = ", ".join(f"{name} = t.{name}" for name in ("status", "completed_at", *_COUNTERS))
    sql.write(
        f"UPDATE submissions_batch SET {assignments} FROM {table} AS t"
        # Without the list of ids, a plan made for a small table would read all of it.
        f" WHERE id = t.batch_id AND id {sql.IN_INTEGERS}",
        [*values, ids],
    )
    return touched


def _update_counters(changes: Sequence[Change], touched: dict[int, Summary], paid: Paid) -> None:
    status_changes: Counter[int] = Counter()
    usage: dict[tuple[date, str], counters.UsageChange] = {}
    for parcel, status, _ in changes:
        count, batch = len(parcel.ids), touched[parcel.batch_id]
        status_changes[parcel.status] -= count
        status_changes[status] += count
        if status not in UNFINISHED:
            key = (sql.aware(batch.created_at).date(), host_of(parcel.origin))
            change = usage.setdefault(key, counters.UsageChange(parcel.ids[0], parcel.ids[0]))
            if status in REFUNDED:
                change.failed += count
                change.cancelled += count if status == Status.CANCELLED else 0
                change.spent -= paid.for_parcel(parcel)
            else:
                change.successful += count
    counters.add_to_status_counts(batch.account_id, batch.pool_id, status_changes)
    counters.add_usage(batch.account_id, batch.pool_id, usage)
