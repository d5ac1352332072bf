"""How a slice saves a crawl. Once its lease has gone, it can save nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

from accounts import ledger
from core.db import sql
from core.jobs.leases import Lease, LeaseLost
from crawls import credits, ending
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


class Checkpoint(NamedTuple):
    changes: Changes
    fields: dict[str, Any]
    more_pages: int = 0  # To set credits aside for.


class Standing(NamedTuple):
    stopped: bool
    paused: bool  # Its account is suspended.


class Saver:
    def __init__(self, lease: Lease[Crawl]) -> None:
        self.lease, self.crawl = lease, lease.job
        self.row = Crawl.objects.filter(pk=self.crawl.pk)

    def standing(self) -> Standing:
        row = sql.fetch_one(
            "SELECT status, (SELECT is_active FROM accounts_account WHERE id = c.account_id)"
            " FROM crawls_crawl c WHERE id = %s AND lease = %s",
            [self.crawl.pk, self.lease.token],
        )
        if row is None:
            raise LeaseLost
        status, account_active = row
        return Standing(stopped=status != Status.RUNNING, paused=not account_active)

    def save(self, checkpoint: Checkpoint) -> int:
        """Return the number of pages that more credits were set aside for."""
        with self._saving(checkpoint) as crawl:
            granted = 0
            if checkpoint.more_pages and crawl.status == Status.RUNNING:
                price = self.crawl.charge.unit_price
                pages = credits.within_max_cost(crawl, checkpoint.more_pages, price)
                granted = ledger.extend_hold(crawl.charge_id, pages)
                self.row.update(pages_held=crawl.pages_held + granted)
        return granted

    def hold_surcharges(self, count: int) -> int:
        """Set credits aside for rendering so many more pages. Return for how many it could."""
        with self._saving(Checkpoint(Changes(), {})) as crawl:
            count = credits.within_max_cost(crawl, count, crawl.render_surcharge)
            granted = ledger.extend_hold(crawl.charge_id, count, crawl.render_surcharge)
            self.row.update(surcharges_held=crawl.surcharges_held + granted)
        return granted

    def release(self, checkpoint: Checkpoint, due_at: datetime) -> None:
        with self._saving(checkpoint) as crawl:
            if crawl.status == Status.RUNNING:
                self.lease.release(due_at)
            else:
                ending.make_final(crawl)

    def finish(self, checkpoint: Checkpoint, verdict: ending.Verdict) -> None:
        with self._saving(checkpoint) as crawl:
            ending.make_final(crawl, verdict)

    @contextmanager
    def _saving(self, checkpoint: Checkpoint) -> Iterator[Crawl]:
        """Results, frontier and billing are stored together, or not at all."""
        inserts = Inserts(self.crawl.pk, checkpoint.changes)
        with self.lease.transaction(**checkpoint.fields):
            inserts.run()
            yield self.row.defer("notes").get()
