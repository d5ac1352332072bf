"""An import's progress across its batches, and how the API and webhooks spell both."""

from dataclasses import asdict, dataclass
from typing import Any

from django.db.models import Count, OuterRef, QuerySet, Subquery, Sum
from django.db.models.functions import JSONObject

from core.money import as_number
from imports.models import Import, State
from providers import engines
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
    return jobs.annotate(sums=Subquery(batches.annotate(sums=sums).values("sums")))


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
    sums = job.sums or {}  # type: ignore[attr-defined]
    discount, failed_discount, rebated = (int(sums.get(name, 0)) for name in _AMOUNTS)
    return progress(job).refunded * job.unit_price + discount - failed_discount + rebated


def summary(job: Import) -> dict[str, Any]:
    counts = progress(job)
    return {
        "id": job.pk,
        "account_id": job.account_id,
        "name": job.name,
        "source": job.source,
        "origin": job.origin,
        "status": job.state,
        "error": job.error or None,
        "entries": job.entries,
        "accepted": job.accepted,
        "invalid": job.invalid,
        "repeated": job.repeated,
        "under_way": job.under_way,
        "credit_cost": as_number(job.cost),
        "spread_days": job.spread_days,
        "check_pages": job.check_pages,
        "engines": engines.names(job.engines),
        "progress": asdict(counts) if job.hold_id else None,
        "created_at": job.created_at,
        "expires_at": job.expires_at,
        "confirmed_at": job.confirmed_at,
        "ended_at": job.ended_at,
        "charged": as_number(counts.total * job.unit_price),
        "refunded": as_number(refunded(job)),
    }


def batch_summary(batch: Batch) -> dict[str, Any]:
    counts = ("total", "pending", "successful", "failed", "cancelled")
    return {
        **{name: getattr(batch, name) for name in ("id", "status", *counts)},
        "credit_cost": as_number(batch.credit_cost),
        "refunded": as_number(batch.refunded),
    }


def details(job: Import) -> dict[str, Any]:
    return summary(job) | {
        "columns": [
            column | {"chosen": column["number"] in job.chosen_columns} for column in job.columns
        ],
        "reasons": job.reasons,
        "sample": job.sample,
        "warnings": job.warnings,
    }
