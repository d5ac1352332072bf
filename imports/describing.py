"""An import's progress across its batches, and how the API and webhooks spell both."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, OuterRef, QuerySet, Subquery, Sum
from django.db.models.functions import JSONObject

from core.api.shapes import Credits, Shape, shown
from imports.models import Import, Source, State
from providers.engines import Engines
from submissions.models import Batch

_COUNTERS = ("total", "queued", "processing", "successful", "failed", "cancelled")
_AMOUNTS = ("discount", "failed_discount", "rebated")


@dataclass(frozen=True)
class Progress:
    """Each URL that was paid for is in exactly one of the counts from `waiting` on."""

    total: int = 0
    batches: int = 0
    waiting: int = 0
    processing: int = 0
    successful: int = 0
    failed: int = 0
    cancelled: int = 0
    skipped: int = 0  # Sent some other way between the preview and its turn.

    @property
    def unfinished(self) -> int:
        return self.waiting + self.processing

    @property
    def refunded(self) -> int:
        return self.failed + self.cancelled + self.skipped


def with_progress(jobs: QuerySet[Import]) -> QuerySet[Import]:
    """One statement reads an import and its batches, so that they always agree."""
    sums = JSONObject(batches=Count("pk"), **{name: Sum(name) for name in (*_COUNTERS, *_AMOUNTS)})
    batches = Batch.objects.filter(charge=OuterRef("hold")).values("charge")
    summed = Subquery(batches.annotate(sums=sums).values("sums"))
    return jobs.select_related("hold").annotate(sums=summed)


def fresh(import_id: int) -> Import:
    return with_progress(Import.objects.all()).get(pk=import_id)


def progress(job: Import) -> Progress:
    """For an import from `with_progress`."""
    if not job.hold_id:
        return Progress()
    sums = job.sums or {}  # type: ignore[attr-defined]
    total, queued, processing, successful, failed, cancelled = (
        sums.get(name, 0) for name in _COUNTERS
    )
    skipped = job.offered - job.queued
    rest = job.accepted - skipped - total
    to_come = rest if job.state == State.QUEUEING else 0
    return Progress(
        total=job.accepted,
        batches=sums.get("batches", 0),
        waiting=queued + to_come,
        processing=processing,
        successful=successful,
        failed=failed - cancelled,
        cancelled=cancelled + rest - to_come,
        skipped=skipped,
    )


def refunded(job: Import) -> int:
    """All that went back of the hold, with what cheaper URLs have saved."""
    if not job.is_paid:
        return 0
    sums = job.sums or {}  # type: ignore[attr-defined]
    discount, failed_discount, rebated = (int(sums.get(name, 0)) for name in _AMOUNTS)
    return progress(job).refunded * job.unit_price + discount - failed_discount + rebated


class ImportProgress(Shape):
    total: int = shown("URLs paid for; the counts from `waiting` add up to it.")
    batches: int
    waiting: int
    processing: int
    successful: int
    failed: int = shown("Refunded.")
    cancelled: int = shown("Refunded.")
    skipped: int = shown("Sent some other way since the preview; refunded.")


class ImportSummary(Shape):
    id: int
    account_id: int
    name: str
    source: Source
    origin: str = shown("The file's name, or the address.")
    status: State = shown(source="state")
    error: str | None
    entries: int = shown("Entries read so far.")
    accepted: int
    invalid: int
    repeated: int
    under_way: int = shown("Unfinished, or submitted a moment ago.")
    credit_cost: Credits = shown("The most that confirming charges.", source="cost")
    spread_days: int
    check_pages: bool
    progress: ImportProgress | None = shown(
        "Null until confirmed.", source=lambda job: progress(job) if job.hold_id else None
    )
    created_at: datetime
    expires_at: datetime | None = shown("Confirm it before this.")
    confirmed_at: datetime | None
    ended_at: datetime | None
    charged: Credits = shown(
        "0 until it is paid for.", source=lambda job: job.cost if job.is_paid else 0
    )
    refunded: Credits = shown("All that went back of what was charged.", source=refunded)
    engines: Engines = shown("Those ordered.")
    unindexable: int = shown("Left out by their own rows, or by our last look at them.")
    stand_ins: int = shown("Of `accepted`: redirects' targets and canonicals, in their place.")
    unchecked: int = shown("Of `accepted`: pages that we have not looked at within 7 days.")
    waits_for_credits: bool = shown("Confirmed, but unpaid until another job gives credits back.")
