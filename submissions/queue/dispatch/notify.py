"""Notify-only deliveries. They are best effort, and no row or credit depends on them.

A lease holds many notices of one account. What has to be fetched from their sites is fetched
first, so that a slow site takes none of the provider's calls in flight.
"""

import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import cast

from django.db import transaction
from django.utils import timezone

from core import options
from core.db import sql
from core.jobs import tasks
from core.jobs.leases import FREE, Lease
from core.jobs.runner import Kind
from core.urls import host_of
from providers import follow_ups
from providers.adapter import Adapter, Handover, Outcome, Report, Scope, Verdict
from providers.connections import checks
from providers.models import Cause, Notice
from providers.monitoring import answers
from providers.routing import calls, cooldowns
from providers.routing.router import SEND_SHARE_OF_LEASE, Route, Router, Wait, connect
from submissions.queue.dispatch.claim import has_room
from submissions.queue.dispatch.settle import back_off
from submissions.queue.dispatch.sorting import CONTENDED

LIFE = timedelta(days=2)  # Long enough to see a quota's reset.
MAX_FAILURES = 5
FAULT = Report(Outcome(Verdict.UNKNOWN, detail="The adapter raised"))
STAGE_SECONDS = 1  # After this, a stage begins no further notice.
WAITS_FOR_ROOM = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8)


def _notify(lease: Lease[Notice]) -> None:
    router = Router(lease.job.account_id, timezone.now())
    router.load(host_of(notice.base) for notice in lease.jobs)
    by_provider: dict[int, list[Notice]] = defaultdict(list)
    for notice in lease.jobs:
        by_provider[notice.provider_id].append(notice)
    for notices in by_provider.values():
        _Run(lease, router).tell(notices)


class _Run:
    """One provider's notices, sent one after another."""

    def __init__(self, lease: Lease[Notice], router: Router) -> None:
        self.lease, self.router = lease, router
        self.adapters: dict[int, Adapter] = {}
        self.ended: list[int] = []
        self.heard: list[tuple[Route, Report]] = []
        self.wait = 0.0  # For those that this run does not get to.
        self.routes_hold = True

    def tell(self, notices: list[Notice]) -> None:
        mine = self.lease.of(*notices)
        try:
            ready = self._vet(notices)
            if ready and self.routes_hold and self._take_call(mine, ready[0][1]):
                ends = time.monotonic() + STAGE_SECONDS
                for notice, route in ready:
                    self._send(notice, route)
                    if not self.routes_hold or time.monotonic() > ends:
                        break
        finally:
            due_at = timezone.now() + timedelta(seconds=self.wait)
            with transaction.atomic():
                mine.held.filter(pk__in=self.ended).delete()
                mine.held.update(lease=FREE, leased=False, due_at=due_at)
        answers.keep(self.heard)

    def _vet(self, notices: list[Notice]) -> list[tuple[Notice, Route]]:
        ready, ends = [], time.monotonic() + STAGE_SECONDS
        for notice in notices:
            candidates = self.router.eligible.candidates(notice.base, notice.action)
            route = self.router.choose(
                [c for c in candidates if c.provider.id == notice.provider_id]
            )
            if route is None or self.router.now > notice.created_at + LIFE:
                self.ended.append(notice.pk)
            elif isinstance(route, Wait):
                self.lease.of(notice).release(route.until)
            else:
                began = timezone.now()
                if report := self._call(notice, route, notice.urls, _objection):
                    self._settle(notice, route, notice.urls, report, began, spent=False)
                else:
                    ready.append((notice, route))
            if time.monotonic() > ends:
                break
        return ready

    def _take_call(self, mine: Lease[Notice], route: Route) -> bool:
        for seconds in WAITS_FOR_ROOM:
            self.lease.pulse()
            with transaction.atomic():
                if has_room(route, timezone.now(), for_notice=True):
                    mine.update(leased=True)
                    return True
            sql.release()
            tasks.stopping.wait(seconds)
        self.wait = max(1, options.current().retry_seconds)
        return False

    def _send(self, notice: Notice, route: Route) -> None:
        now = timezone.now()
        count = _admit(route, len(notice.urls), now)
        if isinstance(count, datetime):
            self.lease.of(notice).release(count, leased=False)
            return
        urls = notice.urls[:count]
        report = self._call(notice, route, urls, lambda adapter, call: adapter.send(call))
        self._settle(notice, route, urls, report or FAULT, now, spent=True)

    def _call(
        self,
        notice: Notice,
        route: Route,
        urls: list[str],
        method: Callable[[Adapter, Handover], Report | None],
    ) -> Report | None:
        self.lease.pulse()
        deadline = time.monotonic() + self.lease.seconds * SEND_SHARE_OF_LEASE
        handover = route.handover(uuid.uuid4().hex, urls, deadline, notice.action)

        def call() -> Report | None:
            if route.credential_id not in self.adapters:
                self.adapters[route.credential_id] = connect(route)
            return method(self.adapters[route.credential_id], handover)

        return checks.guarded(call, cast("Report | None", FAULT))

    def _settle(
        self,
        notice: Notice,
        route: Route,
        urls: list[str],
        report: Report,
        sent_at: datetime,
        *,
        spent: bool,
    ) -> None:
        report = route.with_advice(report)
        self.heard.append((route, report))
        cooled = calls.learn(route, report, urls, sent_at, first_call=spent)
        if any(outcome.scope is not Scope.HOST for outcome in cooled):
            self.routes_hold = False
        outcomes = {url: report.outcomes.get(url, report.default) for url in urls}
        again = [url for url, outcome in outcomes.items() if outcome.verdict not in calls.ANSWERED]
        stuck, tried = len(again) == len(urls), not all(each.untried for each in outcomes.values())
        failures = notice.failures + tried if stuck else 0
        left = again + notice.urls[len(urls) :]
        if (
            cooldowns.cause_of(report.default) == Cause.REFUSED
            or failures >= MAX_FAILURES
            or not left
        ):
            self.ended.append(notice.pk)
            return
        wait = back_off(options.current().retry_seconds, max(0, failures - 1)) * stuck
        self.lease.of(notice).release(
            timezone.now() + wait, urls=left, failures=failures, leased=False
        )


def _objection(adapter: Adapter, handover: Handover) -> Report | None:
    outcome = adapter.vet(handover)
    return Report(outcome) if outcome else None


def _admit(route: Route, wanted: int, now: datetime) -> int | datetime:
    """How many URLs may go now, or when to ask again."""
    if not (route.calls_per_minute or route.quota_key or route.probes):
        return min(wanted, route.max_urls)
    with transaction.atomic():
        calls.lock_provider(route.provider_id)
        room = calls.admit(route, now)
        if isinstance(room, datetime) or not room:
            return room or now + CONTENDED
        calls.spend(route, count := min(room, wanted), now)
    return count


NOTIFYING = Kind(
    follow_ups.NOTIFY_TASK,
    Notice.objects.all,
    _notify,
    threads=32,
    share=3,  # Fewer than the four calls that notices get of a provider's usual eight.
    batch=50,
    on_claim={"leased": False},
)
