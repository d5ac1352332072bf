"""Asking the engine about the pages of connected sites, within its quota."""

import time
import uuid
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from core import options, tasks, urls
from core.errors import Refusal
from providers import checks, index_status, meters, routing
from providers.adapter import Action, IndexReport, Outcome, Verdict
from providers.index_status import ASKED_FOR
from providers.models import Cause, IndexedHost, IndexRecord
from providers.reach import Candidate, Reach
from providers.routing import Router

TASK = "inspect_pages"
AT_ONCE = 20
SCHEDULED_SHARE = 0.9  # The rest of a day's quota is kept for checks on demand.
MAX_WAITING = 20_000  # On demand, for one host.
AFTER_FAULT = timedelta(minutes=5)
SLICE_SECONDS = 30
FAULT = IndexReport(Outcome(Verdict.RETRY, detail="The adapter raised"))


class Asked(NamedTuple):
    queued: list[str]
    not_connected: list[str]


def ask(account_id: int, pages: Sequence[str]) -> Asked:
    """Inspect these pages, given in normal form, before any that are scheduled."""
    if len(pages) > MAX_WAITING:
        raise Refusal(f"Ask about at most {MAX_WAITING:,} pages at once.", field="urls")
    queued = inspectable(Reach(account_id), pages)
    hosts = IndexedHost.objects.filter(
        account_id=account_id, host__in=set(map(urls.host_of, queued))
    )
    for host in hosts.filter(next_at=ASKED_FOR):
        if IndexRecord.objects.filter(host=host, due_at=ASKED_FOR)[MAX_WAITING:].exists():
            raise Refusal(f"Over {MAX_WAITING:,} pages of {host} await a check. Ask again later.")
    with transaction.atomic():
        index_status.ask_for(account_id, queued)
        hosts.filter(leased=False).update(paused_until=None)
        tasks.wake(TASK)
    return Asked(queued, sorted(set(pages) - set(queued)))


def inspectable(reach: Reach, pages: Sequence[str]) -> list[str]:
    if not reach.inspects:
        return []
    reach.load(map(urls.host_of, pages))
    return [url for url in dict.fromkeys(pages) if reach.inspectors(url)]


def inspect_due() -> None:
    ends = time.monotonic() + SLICE_SECONDS
    while not tasks.stopping.is_set() and (host := _claim()):
        tasks.wake(TASK)  # Another thread can start on another host.
        # Hosts take turns: the one that was served longest ago goes next.
        paused_until = _inspect(host) or timezone.now()
        mine = IndexedHost.objects.filter(pk=host.pk, paused_until=host.paused_until)
        mine.update(leased=False, paused_until=paused_until)
        if time.monotonic() > ends:
            tasks.wake(TASK)
            return


def _claim() -> IndexedHost | None:
    now = timezone.now()
    free = Q(paused_until=None) | Q(paused_until__lte=now)
    due = IndexedHost.objects.filter(free, next_at__lte=now)
    lease_ends = now + timedelta(seconds=options.current().lease_seconds)
    while host := due.order_by(F("paused_until").asc(nulls_first=True)).first():
        if due.filter(pk=host.pk).update(leased=True, paused_until=lease_ends):
            host.paused_until = lease_ends
            return host
    return None


def _inspect(host: IndexedHost) -> datetime | None:
    """Return the time until which the host should be left alone, if any."""
    now, started = timezone.now(), time.monotonic()
    router = Router(host.account_id, now)
    records = IndexRecord.objects.filter(host=host, due_at__lte=now).order_by("due_at", "id")
    due = dict(records.values_list("url", "due_at")[:AT_ONCE])
    inspectors = {url: _inspector(router, url) for url in due}
    if orphans := [url for url in due if not router.reach.inspectors(url)]:
        index_status.drop_inspections(host.account_id, orphans)
        return None
    first = next(iter(due), "")
    if not (candidate := inspectors.get(first)):
        return now + AFTER_FAULT
    asked_for = due[first] == ASKED_FOR
    pages = [u for u in due if inspectors[u] == candidate and (due[u] == ASKED_FOR) == asked_for]
    granted = _reserve(candidate, len(pages), asked_for, now)
    if isinstance(granted, datetime):
        return granted
    route = router.route_to(candidate)
    deadline = started + options.current().lease_seconds * routing.SEND_SHARE_OF_LEASE
    handover = route.handover(uuid.uuid4().hex, pages[:granted], deadline, Action.UPDATE)
    report = checks.guarded(lambda: routing.connect(route).inspect(handover), FAULT)
    findings = {url: report.findings[url] for url in handover.urls if url in report.findings}
    index_status.store_inspections(host.account_id, findings)
    if (unused := granted - len(findings) - 1) > 0:  # The one that failed may have counted.
        meters.use_quota(quota_key(candidate), -unused, candidate.offer.adapter.quota_reset(now))
    return report.outcome.until or (None if findings else timezone.now() + AFTER_FAULT)


def quota_key(candidate: Candidate) -> str:
    """The engine counts by site, whoever asks."""
    return f"inspect:{candidate.offer.kind} {candidate.site}"


def _inspector(router: Router, url: str) -> Candidate | None:
    usable = (
        candidate
        for candidate in router.reach.inspectors(url)
        if not any(rest.cause == Cause.BROKEN for rest in router.rests_of(candidate))
    )
    return next(usable, None)


@transaction.atomic
def _reserve(candidate: Candidate, wanted: int, asked_for: bool, now: datetime) -> int | datetime:
    adapter, key = candidate.offer.adapter, quota_key(candidate)
    room = meters.hold_rate(key, adapter.inspections_per_minute or AT_ONCE, now)
    if isinstance(room, datetime):
        return room
    limit = int(adapter.inspections_per_day * (1 if asked_for else SCHEDULED_SHARE))
    resets_at = adapter.quota_reset(now)
    if not (count := min(wanted, room, meters.hold_quota(key, limit, now, resets_at).left or 0)):
        return resets_at
    meters.use_rate(key, count, now)
    meters.use_quota(key, count, resets_at)
    return count
