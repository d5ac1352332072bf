"""Deletes crawls that ended longer ago than the retention period, with their stored pages."""

import time
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from core import options, sql, tasks
from crawls.models import Crawl, CrawlSubmission
from fetching.models import Host

ROWS_AT_ONCE = 500
IDLE_HOST = timedelta(days=1)


def purge() -> int:
    """Return the number of crawls deleted."""
    now = timezone.now()
    Host.objects.filter(used_at__lt=now - IDLE_HOST, resume_at__lt=time.time()).delete()
    cutoff = now - timedelta(days=options.current().retention_days)
    old = Crawl.objects.filter(finished_at__lte=cutoff, due_at=None)
    deleted = 0
    for crawl_id, links in old.values_list("pk", "links_stored")[:10_000]:
        if not _hide(crawl_id):
            continue
        for first in range(0, links, ROWS_AT_ONCE):
            if tasks.stopping.is_set():
                return deleted
            _delete_rows(crawl_id, first)
        Crawl.objects.filter(pk=crawl_id).delete()
        deleted += 1
    return deleted


@transaction.atomic
def _hide(crawl_id: int) -> bool:
    """First, so that nobody reads half a crawl. One that is being submitted stays for now."""
    Crawl.objects.filter(pk=crawl_id).update(expired=True, idempotency_digest="")
    busy = CrawlSubmission.objects.filter(pk=crawl_id, due_at__isnull=False).exists()
    transaction.set_rollback(busy)
    return not busy


def _delete_rows(crawl_id: int, first: int) -> None:
    started = time.monotonic()
    with transaction.atomic():
        for table in ("crawls_content", "crawls_visit", "crawls_found"):
            sql.execute(
                f"DELETE FROM {table} WHERE crawl_id = %s AND number BETWEEN %s AND %s",
                [crawl_id, first, first + ROWS_AT_ONCE - 1],
            )
    time.sleep(time.monotonic() - started)  # Leaves SQLite's one writer free half of the time.
