"""Takes a confirmed import to its end. Each step is one transaction, and none is ever undone."""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from itertools import islice

from django.db.models import Exists, Max, OuterRef, Q
from django.utils import timezone

from accounts import ledger
from core import options, sql, tasks
from imports import chunks, leases, lifecycle
from imports.leases import Lease, LeaseLost
from imports.models import Chunk, Import, State
from imports.models.job import RUNNING
from submissions import ending, intake, parcels
from submissions.models import Batch, Parcel
from submissions.orders import NoValidUrls, Order, Pace

logger = logging.getLogger(__name__)

TASK = "imports.advance"
SLICE_SECONDS = 1
LOOK_AGAIN_SECONDS = 2
BATCHES_AT_ONCE = 4  # They share a commit and a wait for the locks; more would hold others up.
CANCEL_AT_ONCE = 2

_UNFINISHED = Batch.objects.filter(charge=OuterRef("hold"), completed_at=None)
_HAS_WORK = (
    Q(state=State.QUEUEING, account__is_active=True)
    | Q(~Exists(_UNFINISHED), state=State.QUEUED)
    | Q(state=State.CANCELLING)
)


def advance_due() -> None:
    """Imports take turns, a slice each."""
    while not tasks.stopping.is_set() and (lease := leases.claim(_HAS_WORK, state__in=RUNNING)):
        advance(lease)


def advance(lease: Lease[Import]) -> None:
    step = {State.QUEUEING: _feed, State.QUEUED: _finish, State.CANCELLING: _cancel}
    with suppress(LeaseLost):
        try:
            step[State(lease.job.state)](lease)
        except LeaseLost:
            raise
        except Exception:
            logger.exception("Import %s could not advance", lease.job.pk)
            lease.release(max(1, options.current().retry_seconds))


def _feed(lease: Lease[Import]) -> None:
    job = lease.job
    assert job.hold_id
    stop_at = time.monotonic() + SLICE_SECONDS
    staged = chunks.read(job.pk, Chunk.Kind.URLS)
    while group := dict(islice(staged, BATCHES_AT_ONCE)):
        with lease.transaction():
            if not ledger.lock_payer(job.account_id).is_active:
                break
            _submit(job, [data.decode().split("\n") for data in group.values()])
            for chunk_id in group:
                chunks.remove(chunk_id)
            sql.execute(
                "UPDATE imports_import SET offered = %s, queued = %s WHERE id = %s",
                [job.offered, job.queued, job.pk],
            )
        if time.monotonic() > stop_at:
            break
    else:
        with lease.transaction():
            ledger.close_hold(job.hold_id, job.queued)
            lease.update(state=State.QUEUED)
        tasks.wake(lifecycle.TIDY_TASK)
    lease.release()


def _submit(job: Import, batches: list[list[str]]) -> None:
    pace = _pace(job) if job.spread_days > 1 else None
    packed: list[parcels.Packed] = []
    for urls in batches:
        order = Order(
            urls,
            name=job.name,
            pace=pace and replace(pace, before=job.offered),
            check_pages=job.check_pages,
            skip_under_way=True,
            normalized=True,
        )
        with suppress(NoValidUrls):
            receipt = intake.submit(
                job.account_id, order, hold_id=job.hold_id, enqueue=packed.extend
            )
            job.queued += receipt.batch.total
        job.offered += len(urls)
    parcels.enqueue(packed)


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
    stop_at = time.monotonic() + SLICE_SECONDS
    cancelled = 0
    for start in range(0, len(batch_ids), CANCEL_AT_ONCE):
        with lease.transaction():
            cancelled += ending.end_waiting(
                job.account_id, batch_ids[start : start + CANCEL_AT_ONCE]
            )
        if cancelled and time.monotonic() > stop_at:
            lease.release()
            return
    _finish(lease, State.CANCELLED)


def _finish(lease: Lease[Import], state: State = State.FINISHED) -> None:
    if lease.job.batches.filter(completed_at=None).exists():
        lease.release(LOOK_AGAIN_SECONDS)
    else:
        with lease.transaction():
            lifecycle.end(lease.job.pk, state)
