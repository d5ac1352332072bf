"""Adds an ended crawl's pages to the inventory, on hosts whose pages the account keeps.

It comes after the crawl, so as not to slow it. Any other crawl leaves nothing, until it is
submitted.
"""

from contextlib import suppress

from accounts.free_allowance.storage import StorageFull
from core.jobs.leases import Lease
from core.jobs.runner import Kind
from core.urls import host_of
from crawls import results
from crawls.looks import Looks
from crawls.models import Crawl, CrawlSubmission
from crawls.results import Which
from sites import inventory, recording
from sites.models import Source

TASK = "crawls.record_pages"


def _record(lease: Lease[Crawl]) -> None:
    crawl, looks = lease.job, Looks(lease.job)
    is_submitted = CrawlSubmission.objects.filter(crawl=crawl).exists()
    with suppress(StorageFull):
        while chunk := results.read(crawl, crawl.recorded - 1, results.ROWS_AT_ONCE, Which.MET):
            hosts = {host_of(row.url) for row in chunk}
            kept = hosts if is_submitted else inventory.keeps(crawl.account_id, hosts)
            seen = [look for row in chunk if host_of(row.url) in kept for look in looks.of(row)]
            recording.looked(crawl.account_id, seen, Source.LINK)
            crawl.recorded = chunk[-1].number + 1
            if lease.over():
                lease.release(recorded=crawl.recorded)
                return
            lease.renew(recorded=crawl.recorded)
    lease.release(None)


RECORDING = Kind(
    TASK,
    lambda: Crawl.objects.filter(expired=False),
    _record,
    threads=2,
    share=1,
    clock="record_at",
)
