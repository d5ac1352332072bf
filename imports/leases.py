"""One worker at a time has an import. One that falls silent loses it, and then writes nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from core import options, sql
from imports.models import Import


class LeaseLost(Exception):
    """The import was cancelled, or another worker has it."""


@dataclass(frozen=True)
class Lease:
    """`job` is the import as it was when claimed."""

    job: Import

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Locks the import and renews the lease."""
        with transaction.atomic():
            self.renew()
            yield

    def renew(self) -> None:
        statement = "UPDATE imports_import SET due_at = %s WHERE id = %s AND lease = %s"
        if not sql.execute(statement, [expiry(), self.job.pk, self.job.lease]):
            raise LeaseLost

    def update(self, **changes: Any) -> None:
        if not Import.objects.filter(pk=self.job.pk, lease=self.job.lease).update(**changes):
            raise LeaseLost

    def release(self, seconds: float = 0, **changes: Any) -> None:
        """The import is due again after so long, behind those that have waited."""
        self.update(due_at=timezone.now() + timedelta(seconds=seconds), **changes)


def claim(*conditions: Q, **filters: Any) -> Lease | None:
    """The matching import that has been due for longest."""
    due = Import.objects.filter(*conditions, due_at__lte=timezone.now(), **filters).order_by(
        "due_at"
    )
    if not due.exists():  # An idle worker takes no turn at writing.
        return None
    with transaction.atomic():
        job = due.select_for_update(no_key=True, skip_locked=True, of=["self"]).first()
        if job is None:
            return None
        job.lease += 1
        job.due_at = expiry()
        job.save(update_fields=["lease", "due_at"])
    return Lease(job)


def expiry() -> datetime:
    return timezone.now() + timedelta(seconds=options.current().lease_seconds)
