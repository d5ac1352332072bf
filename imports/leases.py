"""One worker at a time has a job. One that falls silent loses it, and then writes nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from core import options, sql
from imports.models import Import, PageCheck, Watch

Job = TypeVar("Job", Import, Watch, PageCheck)


class LeaseLost(Exception):
    """The job was cancelled, or another worker has it."""


class Interrupted(Exception):
    """The worker has been told to stop, and hands the job back."""


@dataclass(frozen=True)
class Lease(Generic[Job]):
    """`job` is the job as it was when claimed."""

    job: Job

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Locks the job and renews the lease."""
        with transaction.atomic():
            self.renew()
            yield

    def renew(self) -> None:
        statement = f"UPDATE {self.job._meta.db_table} SET due_at = %s WHERE id = %s AND lease = %s"
        if not sql.execute(statement, [expiry(), self.job.pk, self.job.lease]):
            raise LeaseLost

    def update(self, **changes: Any) -> None:
        held = type(self.job).objects.filter(pk=self.job.pk, lease=self.job.lease)
        if not held.update(**changes):
            raise LeaseLost

    def release(self, seconds: float = 0, **changes: Any) -> None:
        """The job is due again after so long, behind those that have waited."""
        self.update(due_at=timezone.now() + timedelta(seconds=seconds), **changes)


def claim(*conditions: Q, **filters: Any) -> Lease[Import] | None:
    return claim_from(Import.objects.filter(*conditions, **filters))


def claim_from(jobs: QuerySet[Job], **changes: Any) -> Lease[Job] | None:
    """The one that has been due for longest. `changes` are stored with the claim."""
    due = jobs.filter(due_at__lte=timezone.now()).order_by("due_at")
    if not due.exists():  # An idle worker takes no turn at writing.
        return None
    with transaction.atomic():
        job = due.select_for_update(no_key=True, skip_locked=True, of=["self"]).first()
        if job is None:
            return None
        job.lease += 1
        job.due_at = expiry()
        vars(job).update(changes)
        job.save(update_fields=["lease", "due_at", *changes])
    return Lease(job)


def with_room(running: QuerySet[Job], limit: int) -> Q:
    """Leaves out accounts that hold `limit` of these leases, so that none takes every worker."""
    counts = running.filter(due_at__gt=timezone.now()).values("account").annotate(held=Count("pk"))
    return ~Q(account__in=counts.filter(held__gte=limit).values("account"))


def expiry() -> datetime:
    return timezone.now() + timedelta(seconds=options.current().lease_seconds)
