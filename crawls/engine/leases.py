"""A worker's hold on a crawl. Once the lease has gone, the worker can save nothing."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.utils import timezone

from accounts import ledger
from core import options, sql
from crawls import ending
from crawls.engine.frontier import Changes
from crawls.engine.storage import Inserts
from crawls.models import Crawl, Status

COUNTERS = (
    "links_stored",
    "items_found",
    "duplicates_removed",
    "pages_waiting",
    "pages_fetched",
    "pages_failed",
    "pages_billed",
    "pages_rendered",
)
# A crawl that has been due for this long has found no free worker.
OVERDUE = timedelta(seconds=1)


class LeaseLost(Exception):
    pass


class Checkpoint(NamedTuple):
    changes: Changes
    fields: dict[str, Any]
    more_pages: int = 0  # To set credits aside for.


class Standing(NamedTuple):
    running: bool  # Suspending an account stops its crawls.
    others_wait: bool


def claim() -> "Lease | None":
    """The crawl that has been due longest."""
    now = timezone.now()
    due = "SELECT id FROM crawls_crawl WHERE due_at <= %s ORDER BY due_at LIMIT 1"
    if not sql.fetch_one(due, [now]):
        return None
    with transaction.atomic():
        row = sql.fetch_one(
            "UPDATE crawls_crawl SET lease = %s, due_at = %s, false_starts = false_starts + 1"
            f" WHERE id = ({due} {sql.LOCK_OR_SKIP}) RETURNING id",
            [secrets.token_hex(8), _lease_end(), now],
        )
        return Lease(Crawl.objects.get(pk=row[0])) if row else None


class Lease:
    def __init__(self, crawl: Crawl) -> None:
        self.crawl = crawl
        self.token = crawl.lease
        self.row = Crawl.objects.filter(pk=crawl.pk)

    def standing(self) -> Standing:
        row = sql.fetch_one(
            "SELECT status, (SELECT is_active FROM accounts_account WHERE id = c.account_id),"
            " EXISTS (SELECT 1 FROM crawls_crawl WHERE due_at <= %s)"
            " FROM crawls_crawl c WHERE id = %s AND lease = %s",
            [timezone.now() - OVERDUE, self.crawl.pk, self.token],
        )
        if row is None:
            raise LeaseLost
        status, account_active, others_wait = row
        return Standing(status == Status.RUNNING and bool(account_active), bool(others_wait))

    def renew(self, checkpoint: Checkpoint) -> int:
        """Return the number of pages that more credits were set aside for."""
        with self._saving(checkpoint) as crawl:
            granted = 0
            if checkpoint.more_pages and crawl.status == Status.RUNNING:
                granted = ledger.extend_hold(crawl.charge_id, checkpoint.more_pages)
            self.row.update(due_at=_lease_end(), pages_held=crawl.pages_held + granted)
        return granted

    def hold_surcharges(self, count: int) -> int:
        """Set credits aside for rendering so many more pages. Return for how many it could."""
        with self._saving(Checkpoint(Changes(), {})) as crawl:
            granted = ledger.extend_hold(crawl.charge_id, count, crawl.render_surcharge)
            self.row.update(surcharges_held=crawl.surcharges_held + granted)
        return granted

    def release(self, checkpoint: Checkpoint, due_at: datetime) -> None:
        with self._saving(checkpoint) as crawl:
            if crawl.status == Status.RUNNING:
                self.row.update(lease="", due_at=due_at)
            else:
                ending.make_final(crawl)

    def finish(self, checkpoint: Checkpoint, verdict: ending.Verdict) -> None:
        with self._saving(checkpoint) as crawl:
            ending.make_final(crawl, verdict)

    @contextmanager
    def _saving(self, checkpoint: Checkpoint) -> Iterator[Crawl]:
        """Results, frontier and billing are stored together, or not at all."""
        inserts = Inserts(self.crawl.pk, checkpoint.changes)
        with transaction.atomic():
            if not self.row.filter(lease=self.token).update(lease=self.token, **checkpoint.fields):
                raise LeaseLost
            inserts.run()
            yield self.row.defer("notes").get()


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=options.current().lease_seconds)
