"""Reading which of a site's pages the engine showed, then queueing inspections of the rest."""

import time
from datetime import date, timedelta

from django.utils import timezone

from accounts.free_allowance import fetches
from core.jobs import tasks
from core.jobs.leases import Lease
from core.jobs.runner import Kind
from core.urls import host_of
from providers.adapter import Outcome, SearchReport, Verdict
from providers.connections import checks
from providers.index_checks import inspections
from providers.models import SearchReading
from providers.routing.eligible_providers import Candidate, EligibleProviders
from providers.routing.router import SEND_SHARE_OF_LEASE, Router, connect
from sites import index_status, inspection_queue, inventory
from sites.index_status import SEARCH_EVIDENCE_LASTS, Shown
from sites.models import Site

TASK = "read_search_data"
READ_EVERY = timedelta(hours=23)
QUEUE_EVERY = timedelta(hours=1)
AFTER_FAULT = timedelta(minutes=15)
FILLS_UP_FOR = timedelta(days=4)  # A day's data is not whole before then.
FAULT = SearchReport(Outcome(Verdict.RETRY))


def follow(site: Site, eligible: EligibleProviders) -> None:
    """Start reading a site's search data, once a credential covers it."""
    if eligible.search_readers(site.origin):
        reading = SearchReading(account_id=site.account_id, host=site.host)
        SearchReading.objects.bulk_create([reading], ignore_conflicts=True)
        tasks.wake(TASK)


def _take_turn(lease: Lease[SearchReading]) -> None:
    reading, now = lease.job, timezone.now()
    router = Router(reading.account_id, now)
    site = Site.objects.filter(account=reading.account_id, host=reading.host).first()
    if not (readers := router.eligible.search_readers(site.origin) if site else []):
        lease.delete()
        return
    if not reading.steps and (not reading.begun_at or reading.begun_at + READ_EVERY <= now):
        reading.steps = _plan(reading, readers)
        lease.update(steps=reading.steps, begun_at=now)
    if reading.steps and _step(lease, router, readers):
        lease.release()
        return
    # A first reading that fails for a moment is worth waiting for: it spares most inspections.
    young = reading.created_at + QUEUE_EVERY > now
    if not (reading.steps and young):
        _queue_inspections(reading, readers)
    lease.release(now + (AFTER_FAULT if reading.steps and young else QUEUE_EVERY))


def _plan(reading: SearchReading, readers: list[Candidate]) -> list[list[str | int]]:
    """The newest day first, so that each page is written once."""
    today = timezone.now().date()
    first = today - SEARCH_EVIDENCE_LASTS
    if reading.begun_at:
        first = max(first, reading.begun_at.date() - FILLS_UP_FOR)
    days = (today - timedelta(days=age) for age in range((today - first).days + 1))
    properties = list(dict.fromkeys(reader.site for reader in readers))
    return [[name, day.isoformat(), 0] for day in days for name in properties]


def _step(lease: Lease[SearchReading], router: Router, readers: list[Candidate]) -> bool:
    """Make one call and store its pages. Say whether the reading has moved on."""
    reading = lease.job
    (name, day, first_row), *rest = reading.steps
    if candidates := [reader for reader in readers if reader.site == name]:
        candidate = inspections.first_usable(router, candidates)
        if not (candidate and fetches.left(reading.account_id)):
            return False
        fetches.count(reading.account_id)
        route, day = router.route_to(candidate), date.fromisoformat(day)
        deadline = time.monotonic() + lease.seconds * SEND_SHARE_OF_LEASE
        report = checks.guarded(
            lambda: connect(route).shown(name, reading.host, day, first_row, deadline), FAULT
        )
        if report.outcome.verdict is not Verdict.DONE:
            return False
        _store(lease, day, report)
        if report.next_row:
            rest.insert(0, [name, day.isoformat(), report.next_row])
    lease.update(steps=rest)
    return True


def _store(lease: Lease[SearchReading], day: date, report: SearchReport) -> None:
    """Only this host's pages, whatever came: a borrowed credential covers other people's too."""
    urls = [url for url in report.impressions if host_of(url) == lease.job.host]
    for start in range(0, len(urls), inventory.AT_ONCE):
        lease.pulse()
        some = urls[start : start + inventory.AT_ONCE]
        shown = {url: Shown(day, report.impressions[url]) for url in some}
        index_status.store_search(lease.job.account_id, shown)


def _queue_inspections(reading: SearchReading, readers: list[Candidate]) -> None:
    a_day = int(readers[0].provider.adapter.inspections_per_day * inspections.SCHEDULED_SHARE)
    prefixes = {reader.covered.prefix for reader in readers if reader.covered}
    if inspection_queue.fill(reading.account_id, reading.host, prefixes, a_day):
        tasks.wake(inspections.TASK)


READING = Kind(
    TASK,
    lambda: SearchReading.objects.filter(account__is_active=True),
    _take_turn,
    threads=2,
    share=1,
)
