"""Takes a confirmed import to its end. Each step is one transaction, and none is ever undone."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import islice

from django.db.models import Exists, Max, OuterRef, Q
from django.utils import timezone

from core.jobs import tasks
from core.jobs.leases import Lease
from core.jobs.runner import Kind
from imports import chunks, lifecycle
from imports.models import RUNNING, Chunk, Import, State
from submissions import ending, feeding
from submissions.models import Batch, Parcel
from submissions.ordering.orders import Order, Pace
from submissions.reports.batches import Summary

TASK = "imports.advance"
LOOK_AGAIN_SECONDS = 2
CANCEL_AT_ONCE = 2

_UNFINISHED = Batch.objects.filter(charge=OuterRef("hold"), completed_at=None)
_HAS_WORK = (
    Q(state=State.QUEUEING, account__is_active=True)
    | Q(~Exists(_UNFINISHED), state=State.QUEUED)
    | Q(state=State.CANCELLING)
)


def _advance(lease: Lease[Import]) -> None:
    step = {State.QUEUEING: _feed, State.QUEUED: _finish, State.CANCELLING: _cancel}
    step[State(lease.job.state)](lease)


def _feed(lease: Lease[Import]) -> None:
    assert lease.job.hold_id
    feeding.feed(lease, lease.job.account_id, lease.job.hold_id, _StagedUrls(lease))


class _StagedUrls:
    def __init__(self, lease: Lease[Import]) -> None:
        self.lease, self.job = lease, lease.job
        self.size = self.job.accepted
        self.staged = chunks.read(self.job.pk, Chunk.Kind.URLS)

    def next_orders(self, count: int) -> list[Order]:
        job, orders = self.job, []
        self.group = dict(islice(self.staged, count))
        pace = _pace(job) if self.group and job.spread_days > 1 else None
        for data in self.group.values():
            urls = data.decode().split("\n")
            order = Order(
                urls,
                name=job.name,
                pace=pace and replace(pace, before=job.offered),
                check_pages=job.check_pages,
                engines=job.engines,
                skip_under_way=True,
                normalized=True,
            )
            orders.append(order)
            job.offered += len(urls)
        return orders

    def record(self, orders: Sequence[Order], batches: Sequence[Summary]) -> None:
        for chunk_id in self.group:
            chunks.remove(chunk_id)
        self.job.queued += sum(batch.total for batch in batches)
        self.lease.update(offered=self.job.offered, queued=self.job.queued)

    def finish(self) -> int:
        self.lease.release(state=State.QUEUED)
        tasks.wake(lifecycle.TIDY_TASK)
        return self.job.queued

    def give_up(self, why: str) -> None:
        lifecycle.end(self.job.pk, State.FAILED, why)


def _pace(job: Import) -> Pace:
    """After a suspension or an outage, the rest moves on by whole days, as a drip does."""
    start = job.confirmed_at
    assert start
    planned = Pace(start_at=start, days=job.spread_days, total=job.accepted, before=job.offered)
    late = (timezone.now() - planned.due_at(0, start)).days
    delay = late + 1 if late > 0 else 0
    latest = Parcel.objects.filter(batch=job.batches.aggregate(pk=Max("pk"))["pk"])
    if last_due := latest.aggregate(at=Max("since"))["at"]:
        delay = max(delay, (last_due - planned.due_at(-1, start)).days)
    return replace(planned, start_at=start + timedelta(delay))


def _cancel(lease: Lease[Import]) -> None:
    """Oldest first, since those are the next to be sent."""
    job = lease.job
    waiting = job.batches.filter(queued__gt=0).order_by("pk")
    batch_ids = list(waiting.values_list("pk", flat=True))
    cancelled = 0
    for start in range(0, len(batch_ids), CANCEL_AT_ONCE):
        with lease.transaction():
            cancelled += ending.end_waiting(
                job.account_id, batch_ids[start : start + CANCEL_AT_ONCE]
            )
        if cancelled and lease.over():
            lease.release()
            return
    _finish(lease, State.CANCELLED)


def _finish(lease: Lease[Import], state: State = State.FINISHED) -> None:
    if lease.job.batches.filter(completed_at=None).exists():
        lease.release(LOOK_AGAIN_SECONDS)
    else:
        with lease.transaction():
            lifecycle.end(lease.job.pk, state)


ADVANCING = Kind(
    TASK, lambda: Import.objects.filter(_HAS_WORK, state__in=RUNNING), _advance, threads=4, share=1
)
