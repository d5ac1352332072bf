"""Checks one account's held rows for a slice of time, then lets the next account have a turn.

A row ends its wait with a verdict, or after `MAX_TRIES` failed loads. One whose site keeps asking
us to wait is refunded by `submissions.page_checks.holding.expire`.
"""

import asyncio
import logging
import time
from collections import defaultdict, deque
from typing import NamedTuple

from django.db.models import Min, QuerySet

from accounts.free_allowance import fetches
from core import options
from core.db import sql
from core.jobs import tasks
from core.jobs.leases import Lease
from core.jobs.runner import Kind
from core.urls import origin_of
from fetching import loop
from fetching.fetcher import Fetcher, FetchFailed
from fetching.throttle import Postponed
from submissions.models import PageCheck
from submissions.page_checks import holding
from submissions.page_checks.verdicts import objection_to, reason
from submissions.queue import parcels

logger = logging.getLogger(__name__)

SLICE_SECONDS = 10
SITES_AT_ONCE = 32
REQUESTS_AT_ONCE = 64
ROWS_PER_SLICE = 4000
MAX_TRIES = 3
IDLE_SECONDS = 5
USED_UP_SECONDS = 60


class Row(NamedTuple):
    batch_id: int
    id: int
    url: str


def _accounts_with_rows_due() -> QuerySet[PageCheck]:
    if not (waiting := set(holding.due().values_list("account_id", flat=True).distinct())):
        return PageCheck.objects.none()
    jobs = PageCheck.objects.filter(account_id__in=waiting)
    first_timers = waiting.difference(jobs.values_list("account_id", flat=True))
    PageCheck.objects.bulk_create(
        [PageCheck(account_id=account_id) for account_id in sorted(first_timers)],
        ignore_conflicts=True,
    )
    return jobs


def _work(lease: Lease[PageCheck]) -> None:
    job, now = lease.job, time.time()
    job.cooling = {origin: until for origin, until in job.cooling.items() if until > now}
    wait = 0.0
    if not (free := fetches.left(job.account_id)):
        wait = USED_UP_SECONDS
    elif sites := _next_rows(job, min(free, ROWS_PER_SLICE)):
        loop.run(_Slice(lease).run(sites))
    else:
        wait = min([IDLE_SECONDS, *(until - now for until in job.cooling.values())])
    if not holding.due().filter(account_id=job.account_id).exists():
        job.failures, wait = {}, 0
    lease.release(wait, cooling=job.cooling, failures=job.failures)


def _next_rows(job: PageCheck, most: int) -> dict[str, deque[Row]]:
    """The oldest rows of several sites, so that one large site does not hold up the others."""
    due = holding.due().filter(account_id=job.account_id)
    by_age = due.values_list("origin").annotate(oldest=Min("first_id")).order_by("oldest")
    origins = [
        origin
        for origin, _ in by_age[: SITES_AT_ONCE + len(job.cooling)]
        if origin not in job.cooling
    ][: min(SITES_AT_ONCE, most)]
    sites: dict[str, deque[Row]] = {}
    for origin in origins:
        share = room = most // len(origins)
        ids = []
        oldest = due.filter(origin=origin).order_by("first_id").values_list("pk", "size")
        for parcel_id, size in oldest[:share]:
            ids.append(parcel_id)
            if (room := room - size) <= 0:
                break
        chosen = parcels.read(f"id {sql.IN_INTEGERS}", [sql.integers(ids)])
        batch_of = {row_id: parcel.batch_id for parcel in chosen for row_id in parcel.ids}
        urls = list(parcels.urls_of(chosen).items())[:share]
        sites[origin] = deque(Row(batch_of[row_id], row_id, url) for row_id, url in urls)
    return sites


class _Slice:
    def __init__(self, lease: Lease[PageCheck]) -> None:
        self.lease, self.job = lease, lease.job
        self.settings = options.current()
        self.verdicts: dict[Row, str] = {}
        self.fetched = 0

    async def run(self, sites: dict[str, deque[Row]]) -> None:
        pulse = min(0.5, self.settings.lease_seconds / 4)
        async with Fetcher(patience=SLICE_SECONDS) as fetcher:
            width = min(self.settings.crawl_host_concurrency, REQUESTS_AT_ONCE // len(sites))
            checking = asyncio.gather(
                *(self._check_site(fetcher, origin, rows, width) for origin, rows in sites.items())
            )
            try:
                while True:
                    done, _ = await asyncio.wait([checking], timeout=pulse)
                    verdicts, self.verdicts = self.verdicts, {}
                    await loop.in_database(self._decide, verdicts)
                    if done:
                        checking.result()
                        return
                    if tasks.stopping.is_set():
                        return
                    if self.lease.over():
                        fetcher.throttles.close()  # Open requests finish; no other starts.
            finally:
                checking.cancel()
                await asyncio.gather(checking, return_exceptions=True)
                await loop.in_database(fetches.count, self.job.account_id, self.fetched)

    async def _check_site(
        self, fetcher: Fetcher, origin: str, rows: deque[Row], width: int
    ) -> None:
        self.fetched += 1
        try:
            await fetcher.robots(f"{origin}/")
        except FetchFailed as error:
            for row in rows:
                self._failed(row, str(error))
        except Postponed as postponed:
            self._cool_down(origin, postponed.until)
        else:
            await asyncio.gather(*(self._check_rows(fetcher, rows) for _ in range(width)))

    async def _check_rows(self, fetcher: Fetcher, rows: deque[Row]) -> None:
        while rows:
            row = rows.popleft()
            self.fetched += 1
            try:
                self._conclude(row, await objection_to(fetcher, row.url))
            except Postponed as postponed:
                self._cool_down(origin_of(row.url), postponed.until)
                return
            except FetchFailed as error:
                self._failed(row, str(error))
            except Exception:
                logger.exception("The page of submission %s could not be checked", row.id)
                self._failed(row, "checking it failed on our side")

    def _failed(self, row: Row, cause: str) -> None:
        tries = self.job.failures[str(row.id)] = self.job.failures.get(str(row.id), 0) + 1
        if tries >= MAX_TRIES:
            self._conclude(row, cause)
        else:
            self._cool_down(origin_of(row.url), time.time() + self.settings.retry_seconds * tries)

    def _conclude(self, row: Row, objection: str) -> None:
        self.job.failures.pop(str(row.id), None)
        self.verdicts[row] = objection

    def _cool_down(self, origin: str, until: float) -> None:
        self.job.cooling[origin] = max(until, self.job.cooling.get(origin, 0))

    def _decide(self, verdicts: dict[Row, str]) -> None:
        self.lease.renew()
        batches: dict[int, dict[int, str]] = defaultdict(dict)
        for row, objection in verdicts.items():
            batches[row.batch_id][row.id] = objection
        for batch_id, objections in batches.items():
            held_back = {row_id: reason(text) for row_id, text in objections.items() if text}
            with self.lease.transaction():
                holding.decide(batch_id, objections.keys() - held_back.keys(), held_back)


CHECKING = Kind(
    "imports.check_pages",
    _accounts_with_rows_due,
    _work,
    threads=32,
    share=4,
    turn_seconds=SLICE_SECONDS,
    slice_seconds=SLICE_SECONDS,
)
