"""Notify-only deliveries. They are best effort, and no row or credit depends on them."""

import time
import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from core import options, tasks
from providers import calls, checks, follow_ups, rests, routing
from providers.adapter import Outcome, Report, Verdict
from providers.models import Cause, Notice
from providers.routing import Route, Router, Wait
from submissions.dispatch.claim import has_room
from submissions.dispatch.settle import back_off
from submissions.dispatch.sorting import CONTENDED
from submissions.dispatch.worker import SLICE_SECONDS

LIFE = timedelta(days=2)  # Long enough to see a quota's reset.
MAX_FAILURES = 5
FAULT = Report(Outcome(Verdict.UNKNOWN, detail="The adapter raised"))


@dataclass(frozen=True)
class Turn:
    notice: Notice
    route: Route
    count: int
    started_at: datetime
    deadline: float


def notify_due() -> None:
    slice_ends = time.monotonic() + SLICE_SECONDS
    busy: set[int] = set()
    while not tasks.stopping.is_set():
        due = Notice.objects.filter(due_at__lte=timezone.now()).exclude(provider_id__in=busy)
        if not due.exists():  # Outside a transaction, so an idle SQLite takes no lock.
            return
        with transaction.atomic():
            locked = due.select_for_update(skip_locked=True).order_by("due_at")
            if (notice := locked.first()) is None:
                return
            turn = _claim(notice, busy)
        if turn:
            tasks.wake(follow_ups.NOTIFY_TASK)
            _tell(turn)
            busy.clear()
        if time.monotonic() > slice_ends:
            tasks.wake(follow_ups.NOTIFY_TASK)
            return


def _claim(notice: Notice, busy: set[int]) -> Turn | None:
    now, started = timezone.now(), time.monotonic()
    row = Notice.objects.filter(pk=notice.pk)
    router = Router(notice.account_id, now)
    candidates = router.reach.candidates(notice.base, notice.action)
    route = router.choose([c for c in candidates if c.offer.id == notice.provider_id])
    if route is None or now > notice.created_at + LIFE:
        row.delete()
        return None
    if isinstance(route, Wait):
        row.update(leased=False, due_at=route.until)
        return None
    if not has_room(route, now, for_notice=True):
        busy.add(route.provider_id)
        return None
    room = calls.admit(route, now)
    if isinstance(room, datetime) or not room:
        row.update(leased=False, due_at=room or now + CONTENDED)
        return None
    count, seconds = min(room, len(notice.urls)), options.current().lease_seconds
    calls.spend(route, count, now)
    notice.due_at = now + timedelta(seconds=seconds)
    row.update(leased=True, due_at=notice.due_at)
    return Turn(notice, route, count, now, started + seconds * routing.SEND_SHARE_OF_LEASE)


def _tell(turn: Turn) -> None:
    notice, route = turn.notice, turn.route
    urls, rest = notice.urls[: turn.count], notice.urls[turn.count :]
    handover = route.handover(uuid.uuid4().hex, urls, turn.deadline, notice.action)
    report = route.with_advice(checks.guarded(lambda: routing.connect(route).send(handover), FAULT))
    calls.learn(route, report, urls, turn.started_at, first_call=True)
    outcomes = {url: report.outcomes.get(url, report.default) for url in urls}
    again = [url for url, outcome in outcomes.items() if outcome.verdict not in calls.ANSWERED]
    failures = notice.failures + 1 if len(again) == len(urls) else 0
    site_refused = rests.cause_of(report.default) == Cause.REFUSED
    mine = Notice.objects.filter(pk=notice.pk, due_at=notice.due_at)
    if site_refused or failures >= MAX_FAILURES or not (again or rest):
        mine.delete()
    else:
        wait = back_off(options.current().retry_seconds, failures - 1) if failures else timedelta()
        mine.update(
            urls=again + rest, failures=failures, leased=False, due_at=timezone.now() + wait
        )
