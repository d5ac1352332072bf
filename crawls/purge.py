"""Deletes crawls that ended longer ago than the retention period, with their stored pages."""

import time
from datetime import timedelta

from django.db import transaction
from django.db.models import Min
from django.utils import timezone

from core import options
from core.db import sql
from core.jobs.purging import ROWS_AT_ONCE, Purge, Steps, in_pieces
from crawls.models import Crawl, CrawlSubmission, Found, PaidScrape
from fetching.models import Host

IDLE_HOST = timedelta(days=1)


@Purge
def purge() -> Steps:
    """The count is of crawls."""
    now = timezone.now()
    idle = Host.objects.filter(used_at__lt=now - IDLE_HOST, resume_at__lt=time.time())
    yield from (0 for _ in in_pieces(idle))
    cutoff = now - timedelta(days=options.current().retention_days)
    yield from (0 for _ in in_pieces(PaidScrape.objects.filter(created_at__lte=cutoff)))
    old = Crawl.objects.filter(finished_at__lte=cutoff, due_at=None)
    for crawl_id, links in old.values_list("pk", "links_stored")[:10_000]:
        yield from remove(crawl_id, links)


def remove(crawl_id: int, links: int) -> Steps:
    """For a crawl that has ended."""
    if not _hide(crawl_id):
        return
    # Rows go from the first on, so a removal that broke off need not start again.
    left = Found.objects.filter(crawl=crawl_id).aggregate(first=Min("number", default=links))
    for first in range(left["first"], links, ROWS_AT_ONCE):
        _delete_rows(crawl_id, first)
        yield 0
    Crawl.objects.filter(pk=crawl_id).delete()
    yield 1


@transaction.atomic
def _hide(crawl_id: int) -> bool:
    """First, so that nobody reads half a crawl. One that is being submitted stays for now."""
    Crawl.objects.filter(pk=crawl_id).update(expired=True, idempotency_digest="")
    busy = CrawlSubmission.objects.filter(pk=crawl_id, due_at__isnull=False).exists()
    transaction.set_rollback(busy)
    return not busy


@transaction.atomic
def _delete_rows(crawl_id: int, first: int) -> None:
    for table in ("crawls_content", "crawls_visit", "crawls_found"):
        sql.execute(
            f"DELETE FROM {table} WHERE crawl_id = %s AND number BETWEEN %s AND %s",
            [crawl_id, first, first + ROWS_AT_ONCE - 1],
        )
