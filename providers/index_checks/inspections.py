"""Asking the engine about the pages of connected sites, within its quota."""

import time
import uuid
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from accounts.free_allowance import fetches
from core import options, urls
from core.errors import Refusal
from core.jobs import tasks
from core.jobs.leases import FREE, Lease
from core.jobs.runner import Kind
from core.text import printable
from providers.adapter import Action, IndexReport, Outcome, Verdict
from providers.connections import checks
from providers.models import Cause, Credential
from providers.monitoring import alerting
from providers.routing import usage_counters
from providers.routing.eligible_providers import Candidate, EligibleProviders
from providers.routing.router import SEND_SHARE_OF_LEASE, Router, connect
from sites import index_status
from sites.index_status import ASKED_FOR
from sites.models import IndexedHost, Page

TASK = "inspect_pages"
AT_ONCE = 20
SCHEDULED_SHARE = 0.9  # The rest of a day's quota is kept for checks on demand.
MAX_WAITING = 20_000  # On demand, for one host.
AFTER_FAULT = timedelta(minutes=5)
FAULT = IndexReport(Outcome(Verdict.RETRY, detail="it failed on our side"))
KEY_REFUSED = "The search engine refuses the credential."
MEND_KEY = "Replace it on the Sites page, or test it again."
ASK_AGENCY = "The search engine did not make the inspection. If this lasts, tell your agency."
IF_IT_LASTS = "If this lasts, check the credential's access to the site."
QUOTA_SPENT = "Today's inspections for this site are used up. The rest need not be asked for again."
SHARE_SPENT = "Today's scheduled inspections are used up. You can still ask about single pages."
NOT_COVERED = "It was not inspected, because no connected credential covers it any more."


class Asked(NamedTuple):
    queued: list[str]
    not_connected: list[str]


class Pause(NamedTuple):
    until: datetime
    reason: str = ""  # For the customer. Empty for the short waits of ordinary work.


def delay(host: IndexedHost) -> Pause | None:
    """What keeps the host's due inspections from being made, and when they are next tried."""
    now = timezone.now()
    if not (host.held_up_by and host.next_at and host.next_at <= now):
        return None
    return Pause(max(now, now if host.lease else host.paused_until), host.held_up_by)


def ask(account_id: int, pages: Sequence[str]) -> Asked:
    """Inspect these pages, given in normal form, before any that are scheduled."""
    if len(pages) > MAX_WAITING:
        raise Refusal(f"Ask about at most {MAX_WAITING:,} pages at once.", field="urls")
    queued = inspectable(EligibleProviders(account_id), pages)
    hosts = IndexedHost.objects.filter(
        account_id=account_id, host__in=set(map(urls.host_of, queued))
    )
    for host in hosts.filter(next_at=ASKED_FOR):
        if Page.objects.filter(host=host, due_at=ASKED_FOR)[MAX_WAITING:].exists():
            raise Refusal(f"Over {MAX_WAITING:,} pages of {host} await a check. Ask again later.")
    with transaction.atomic():
        fetches.take(account_id, len(queued))
        index_status.ask_for(account_id, queued)
        hosts.filter(lease=FREE).update(paused_until=ASKED_FOR, held_up_by="")
        tasks.wake(TASK)
    return Asked(queued, sorted(set(pages) - set(queued)))


def inspectable(eligible: EligibleProviders, pages: Sequence[str]) -> list[str]:
    if not eligible.inspects:
        return []
    eligible.load(map(urls.host_of, pages))
    return [url for url in dict.fromkeys(pages) if eligible.inspectors(url)]


def _take_turn(lease: Lease[IndexedHost]) -> None:
    """The host that was served longest ago goes next."""
    pause = _inspect(lease.job) or Pause(timezone.now())
    lease.release(pause.until, held_up_by=pause.reason)


def _inspect(host: IndexedHost) -> Pause | None:
    now, started = timezone.now(), time.monotonic()
    router = Router(host.account_id, now)
    records = Page.objects.filter(host=host, due_at__lte=now).order_by("due_at", "id")
    due = dict(records.values_list("url", "due_at")[:AT_ONCE])
    inspectors = {url: _inspector(router, url) for url in due}
    if orphans := [url for url in due if not router.eligible.inspectors(url)]:
        index_status.drop_inspections(host.account_id, orphans, NOT_COVERED)
        return None
    first = next(iter(due), "")
    if not (candidate := inspectors.get(first)):
        if not first:
            return Pause(now + AFTER_FAULT)
        borrowed = all(_is_borrowed(c, host) for c in router.eligible.inspectors(first))
        return Pause(now + AFTER_FAULT, ASK_AGENCY if borrowed else f"{KEY_REFUSED} {MEND_KEY}")
    asked_for = due[first] == ASKED_FOR
    pages = [u for u in due if inspectors[u] == candidate and (due[u] == ASKED_FOR) == asked_for]
    granted = _reserve(candidate, len(pages), asked_for, now)
    if isinstance(granted, Pause):
        return granted
    route = router.route_to(candidate)
    deadline = started + options.current().lease_seconds * SEND_SHARE_OF_LEASE
    handover = route.handover(uuid.uuid4().hex, pages[:granted], deadline, Action.UPDATE)
    report = checks.guarded(lambda: connect(route).inspect(handover), FAULT)
    findings = {url: report.findings[url] for url in handover.urls if url in report.findings}
    index_status.store_inspections(host.account_id, findings)
    if (unused := granted - len(findings) - 1) > 0:  # The one that failed may have counted.
        usage_counters.use_quota(
            quota_key(candidate), -unused, candidate.provider.adapter.quota_reset(now)
        )
    outcome = report.outcome
    if outcome.verdict is Verdict.CREDENTIAL_BROKEN:  # So that its own page says so too.
        Credential.objects.filter(pk=candidate.credential_id).update(next_check_at=now)
    until = outcome.until or (None if findings else timezone.now() + AFTER_FAULT)
    return Pause(until, _explain(outcome, _is_borrowed(candidate, host))) if until else None


def _is_borrowed(candidate: Candidate, host: IndexedHost) -> bool:
    return candidate.lender_id not in (0, host.account_id)


def _explain(outcome: Outcome, borrowed: bool) -> str:
    """Only the credential's owner may read what the engine answered."""
    if outcome.verdict is Verdict.QUOTA_SPENT:
        return QUOTA_SPENT
    if borrowed:
        return ASK_AGENCY
    if outcome.verdict is Verdict.CREDENTIAL_BROKEN:
        return f"{KEY_REFUSED} {outcome.advice or MEND_KEY}"
    answer = alerting.in_plain_words(printable(outcome.detail)).rstrip(".")
    return f"The search engine did not make the inspection{answer and f': {answer}'}. {IF_IT_LASTS}"


def quota_key(candidate: Candidate) -> str:
    """The engine counts by site, whoever asks."""
    return f"inspect:{candidate.provider.kind} {candidate.site}"


def _inspector(router: Router, url: str) -> Candidate | None:
    return first_usable(router, router.eligible.inspectors(url))


def first_usable(router: Router, candidates: Sequence[Candidate]) -> Candidate | None:
    usable = (
        candidate
        for candidate in candidates
        if not any(cooldown.cause == Cause.BROKEN for cooldown in router.cooldowns_of(candidate))
    )
    return next(usable, None)


@transaction.atomic
def _reserve(candidate: Candidate, wanted: int, asked_for: bool, now: datetime) -> int | Pause:
    adapter, key = candidate.provider.adapter, quota_key(candidate)
    room = usage_counters.hold_rate(key, adapter.inspections_per_minute or AT_ONCE, now)
    if isinstance(room, datetime):
        return Pause(room)
    limit = int(adapter.inspections_per_day * (1 if asked_for else SCHEDULED_SHARE))
    resets_at = adapter.quota_reset(now)
    if not (
        count := min(wanted, room, usage_counters.hold_quota(key, limit, now, resets_at).left or 0)
    ):
        return Pause(resets_at, QUOTA_SPENT if asked_for else SHARE_SPENT)
    usage_counters.use_rate(key, count, now)
    usage_counters.use_quota(key, count, resets_at)
    return count


INSPECTING = Kind(
    TASK,
    lambda: IndexedHost.objects.filter(next_at__lte=timezone.now()),
    _take_turn,
    threads=16,
    share=2,
    clock="paused_until",
)
