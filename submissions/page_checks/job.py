"""Checks one account's held rows for a slice of time, then lets the next account have a turn.

A row ends its wait with a verdict, or after `MAX_TRIES` failed loads. One whose site keeps asking
us to wait is refunded by `submissions.page_checks.holding.expire`.
"""

import time
from collections import defaultdict
from typing import NamedTuple

from django.db.models import Min, QuerySet

from accounts.free_allowance import fetches
from core import options
from core.db import sql
from core.jobs.leases import Lease
from core.jobs.runner import Kind
from core.urls import origin_of
from providers import engines
from sites import checking
from sites.looks import Look
from sites.verdicts import Verdict, judge
from submissions.models import PageCheck
from submissions.page_checks import holding
from submissions.queue import parcels

SLICE_SECONDS = 10
SITES_AT_ONCE = 32
ROWS_PER_SLICE = 4000
MAX_TRIES = 3
IDLE_SECONDS = 5
USED_UP_SECONDS = 60


class Row(NamedTuple):
    batch_id: int
    id: int
    url: str
    promised: int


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
    elif rows := _next_rows(job, min(free, ROWS_PER_SLICE)):
        _Slice(lease, rows).run()
    else:
        wait = min([IDLE_SECONDS, *(until - now for until in job.cooling.values())])
    if not holding.due().filter(account_id=job.account_id).exists():
        job.failures, wait = {}, 0
    lease.release(wait, cooling=job.cooling, failures=job.failures)


def _next_rows(job: PageCheck, most: int) -> list[Row]:
    """The oldest rows of several sites, so that one large site does not hold up the others."""
    due = holding.due().filter(account_id=job.account_id)
    by_age = due.values_list("origin").annotate(oldest=Min("first_id")).order_by("oldest")
    origins = [
        origin
        for origin, _ in by_age[: SITES_AT_ONCE + len(job.cooling)]
        if origin not in job.cooling
    ][: min(SITES_AT_ONCE, most)]
    rows = []
    for origin in origins:
        share = room = most // len(origins)
        ids = []
        oldest = due.filter(origin=origin).order_by("first_id").values_list("pk", "size")
        for parcel_id, size in oldest[:share]:
            ids.append(parcel_id)
            if (room := room - size) <= 0:
                break
        chosen = parcels.read(f"id {sql.IN_INTEGERS}", [sql.integers(ids)])
        parcel_of = {row_id: parcel for parcel in chosen for row_id in parcel.ids}
        for row_id, url in list(parcels.urls_of(chosen).items())[:share]:
            rows.append(Row(parcel_of[row_id].batch_id, row_id, url, parcel_of[row_id].promised))
    return rows


class _Slice:
    def __init__(self, lease: Lease[PageCheck], rows: list[Row]) -> None:
        self.lease, self.job = lease, lease.job
        self.retry_seconds = options.current().retry_seconds
        self.rows: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            self.rows[row.url].append(row)

    def run(self) -> None:
        for origin, until in checking.look_at_all(
            self.job.account_id, self.rows, self._take
        ).items():
            self._cool_down(origin, until)

    def _take(self, looks: list[Look]) -> bool:
        self.lease.renew()
        final = [
            (row, look) for look in looks for row in self.rows[look.url] if self._ends(row, look)
        ]
        checking.remember(self.job.account_id, [look for _, look in final])
        batches: dict[int, dict[int, Verdict]] = defaultdict(dict)
        for row, look in final:
            batches[row.batch_id][row.id] = judge(look, engines.names(row.promised))
        for batch_id, verdicts in batches.items():
            held_back = {
                row_id: holding.reason(v) for row_id, v in verdicts.items() if v.holds_back
            }
            with self.lease.transaction():
                holding.decide(batch_id, verdicts.keys() - held_back.keys(), held_back)
        return not self.lease.over()

    def _ends(self, row: Row, look: Look) -> bool:
        tries = self.job.failures.pop(str(row.id), 0) + 1
        if not look.worth_retrying or tries >= MAX_TRIES:
            return True
        self.job.failures[str(row.id)] = tries
        self._cool_down(origin_of(row.url), time.time() + self.retry_seconds * tries)
        return False

    def _cool_down(self, origin: str, until: float) -> None:
        self.job.cooling[origin] = max(until, self.job.cooling.get(origin, 0))


CHECKING = Kind(
    "imports.check_pages",
    _accounts_with_rows_due,
    _work,
    threads=32,
    share=4,
    turn_seconds=SLICE_SECONDS,
    slice_seconds=SLICE_SECONDS,
)
