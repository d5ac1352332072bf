"""One worker at a time has a job. One that falls silent loses it, and then writes nothing."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

from django.db import models, transaction
from django.utils import timezone

from core import options
from core.db import sql
from core.jobs import tasks

FREE = 0


class Job(models.Model):
    """A row that workers take in turn. Setting `lease` to FREE takes it from whoever has it.

    Each has a clock too, usually `due_at`: when a worker may next take it. While one has it, that
    is the end of the lease.
    """

    lease = models.BigIntegerField(
        default=FREE, db_default=FREE, editable=False, help_text="Names the worker that has it."
    )

    class Meta:
        abstract = True


Row = TypeVar("Row", bound=Job)


class LeaseLost(Exception):
    """The job was cancelled, or another worker has it."""


class Interrupted(Exception):
    """The worker hands the job back, to go on from what it has stored."""


def _never() -> bool:
    return False


@dataclass
class Lease(Generic[Row]):
    """`jobs` are as they were when claimed. `over` says whether their slice of time has ended."""

    jobs: Sequence[Row]
    clock: str = "due_at"
    least_seconds: float = 0
    over: Callable[[], bool] = _never

    def __post_init__(self) -> None:
        self.token = self.job.lease
        self.renewed_at = time.monotonic()

    @property
    def job(self) -> Row:
        return self.jobs[0]

    @property
    def seconds(self) -> float:
        return max(self.least_seconds, options.current().lease_seconds)

    @property
    def held(self) -> models.QuerySet[Row]:
        """The rows, for as long as they are ours."""
        rows = type(self.job)._default_manager
        return rows.filter(pk__in=[job.pk for job in self.jobs], lease=self.token)

    def take(self, **changes: Any) -> "Lease[Row]":
        """From whoever had them. The caller holds the rows' locks."""
        self.token = secrets.randbelow(2**62) + 1
        taken = {"lease": self.token, self.clock: self._end()}
        rows = type(self.job)._default_manager
        rows.filter(pk__in=[job.pk for job in self.jobs]).update(**taken, **changes)
        for job in self.jobs:
            vars(job).update(taken)
        return self

    def of(self, *jobs: Row) -> "Lease[Row]":
        """For some of several jobs that were claimed together."""
        return replace(self, jobs=jobs)

    @contextmanager
    def transaction(self, **changes: Any) -> Iterator[None]:
        """Locks the job and renews the lease."""
        with transaction.atomic():
            self.renew(**changes)
            yield

    def renew(self, **changes: Any) -> None:
        self.update(**{self.clock: self._end()}, **changes)
        self.renewed_at = time.monotonic()

    def pulse(self, **changes: Any) -> None:
        """Call often during long work. It renews the lease, with `changes`, about once a second."""
        if tasks.stopping.is_set():
            raise Interrupted
        if time.monotonic() > self.renewed_at + min(1, self.seconds / 4):
            self.renew(**changes)
            sql.release()

    def update(self, **changes: Any) -> None:
        if not self.held.update(**changes):
            raise LeaseLost

    def release(self, due: float | datetime | None = 0, **changes: Any) -> None:
        """The job is due again in so many seconds, or at that time, or never."""
        if isinstance(due, int | float):
            due = timezone.now() + timedelta(seconds=due)
        self.update(lease=FREE, **{self.clock: due}, **changes)

    def delete(self) -> None:
        if not self.held.delete()[0]:
            raise LeaseLost

    def _end(self) -> datetime:
        return timezone.now() + timedelta(seconds=self.seconds)
