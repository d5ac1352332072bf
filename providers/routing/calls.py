"""The bookkeeping around a call to a provider: its rate, its quota, and what its answer shows."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from core import options
from core.db import sql
from providers.adapter import Outcome, Report, Scope, Verdict
from providers.models import Cause, Cooldown, Provider
from providers.registry import adapter_class
from providers.routing import cooldowns, usage_counters
from providers.routing.router import Route

ANSWERED = (Verdict.DONE, Verdict.ACCEPTED, Verdict.REJECTED)
NOT_TAKEN = (Verdict.RETRY, Verdict.QUOTA_SPENT, Verdict.CREDENTIAL_BROKEN)
RESERVED_SHARE = 0.1


def lock_provider(provider_id: int) -> None:
    if sql.LOCK:
        sql.execute(f"SELECT 1 FROM providers_provider WHERE id = %s {sql.LOCK}", [provider_id])


def admit(route: Route, now: datetime) -> int | datetime:
    """Under the provider's lock: how many new URLs may go, or when the rate next allows a call.

    Zero means that another worker took the quota or the probe first, so route again.
    """
    room = route.max_urls
    if route.calls_per_minute:
        calls = _hold_rate(route, route.calls_per_minute, now)
        if isinstance(calls, datetime):
            return calls
        if adapter_class(route.kind).each_url_is_a_call:
            room = min(room, calls)
    if route.quota_key:
        left = usage_counters.hold_quota(
            route.quota_key, route.daily_quota, now, _reset(route, now)
        ).left
        room = room if left is None else min(room, left)
    cooling = Q(until__gt=now) | Q(probing_until__gt=now)
    if route.probes and Cooldown.objects.filter(cooling, pk__in=route.probes).exists():
        return 0
    return room


def spend(route: Route, count: int, now: datetime) -> None:
    """After `admit`, once the URLs are taken."""
    if route.calls_per_minute:
        calls = count if adapter_class(route.kind).each_url_is_a_call else 1
        _use_rate(route, calls, now)
    if route.quota_key:
        usage_counters.use_quota(route.quota_key, count, _reset(route, now))
    if route.probes:
        lease_ends = now + timedelta(seconds=options.current().lease_seconds)
        Cooldown.objects.filter(pk__in=route.probes).update(probing_until=lease_ends)


def admit_again(route: Route, now: datetime) -> datetime | None:
    """Count a call about URLs that are out already, or say when the rate next allows one."""
    if later := cooldowns.throttled_until(route.subjects.values(), now):
        return later
    if route.calls_per_minute:
        calls = _hold_rate(route, route.calls_per_minute, now)
        if isinstance(calls, datetime):
            return calls
        _use_rate(route, 1, now)
    return None


def count_further(route: Route, calls_made: int) -> None:
    """One call is counted ahead. A handover may have needed more, such as the pages of a list."""
    if route.calls_per_minute and calls_made > 1:
        with transaction.atomic():
            _use_rate(route, calls_made - 1, timezone.now())


def learn(
    route: Route, report: Report, urls: Collection[str], sent_at: datetime, *, first_call: bool
) -> Collection[Outcome]:
    """Return the outcomes for which something now cools down, so that routing will avoid it."""
    counts = Counter(report.outcomes[url] for url in report.outcomes.keys() & urls)
    counts += Counter({report.default: len(urls) - counts.total()})
    failures = {outcome: cause for outcome in counts if (cause := cooldowns.cause_of(outcome))}
    unsent = sum(count for outcome, count in counts.items() if outcome.verdict in NOT_TAKEN)
    gives_back = bool(first_call and unsent and route.quota_key)
    if not (failures or gives_back or route.rests):
        return ()
    with transaction.atomic():
        lock_provider(route.provider_id)
        if gives_back:
            usage_counters.use_quota(route.quota_key, -unsent, _reset(route, sent_at))
        now = timezone.now()
        if first_call and route.probes:
            Cooldown.objects.filter(pk__in=route.probes).update(probing_until=None)
        if any(outcome.verdict in ANSWERED and outcome not in failures for outcome in counts):
            over = Cooldown.objects.filter(Q(until__lte=now) | Q(cause=Cause.REFUSED))
            # A poll is answered even when there is no balance for new URLs.
            shown = over if first_call else over.filter(cause__in=cooldowns.PASSING)
            cooldowns.lift(shown.filter(pk__in=route.rests, failed_at__lte=sent_at))
        return _cool_down(route, failures, sent_at, now)


def _hold_rate(route: Route, limit: int, now: datetime) -> int | datetime:
    """The end of a shared rate is kept for accounts that have had little of it this minute."""
    reserve = _reserve(route)
    room = usage_counters.hold_rate(route.meter, limit - reserve, now)
    if reserve and isinstance(room, datetime):
        left = usage_counters.hold_rate(route.meter, limit, now)
        own = usage_counters.hold_rate(_own_counter(route), reserve, now)
        if isinstance(left, int) and isinstance(own, int):
            return min(left, own)
    return room


def _use_rate(route: Route, count: int, now: datetime) -> None:
    usage_counters.use_rate(route.meter, count, now)
    if _reserve(route):
        usage_counters.use_rate(_own_counter(route), count, now)


def _reserve(route: Route) -> int:
    return 0 if route.credential_id else int((route.calls_per_minute or 0) * RESERVED_SHARE)


def _own_counter(route: Route) -> str:
    return f"{route.meter} for {route.account_id}"


def _cool_down(
    route: Route, failures: dict[Outcome, Cause], sent_at: datetime, now: datetime
) -> list[Outcome]:
    recorded: dict[tuple[cooldowns.Subject, Cause], bool] = {}
    cooled = []
    # A URL that backs off alone goes to the end of its lane, which behind a quota is days away.
    keeps_order = route.quota_key or route.has_standby
    pause = now + timedelta(seconds=max(1, options.current().retry_seconds))
    for outcome, cause in failures.items():
        scope = Scope.CREDENTIAL if outcome.scope is Scope.URL else outcome.scope
        if subject := route.subjects.get(scope):
            if (subject, cause) not in recorded:
                pauses = keeps_order and cause == Cause.FAULTS and outcome.verdict is Verdict.RETRY
                noted = replace(outcome, until=outcome.until or pause) if pauses else outcome
                recorded[subject, cause] = cooldowns.record_failure(
                    subject, cause, noted, sent_at, now
                )
                if cause == Cause.THROTTLED and scope is Scope.PROVIDER:
                    transaction.on_commit(partial(_slow_twins, route, outcome, sent_at))
            if recorded[subject, cause]:
                cooled.append(outcome)
    return cooled


def _slow_twins(route: Route, outcome: Outcome, sent_at: datetime) -> None:
    """Our address is throttled for every provider that calls the same service, too."""
    endpoints = {p.pk: p.connect().endpoint for p in Provider.objects.filter(kind=route.kind)}
    own = endpoints.pop(route.provider_id, None)
    for twin in (twin for twin, endpoint in endpoints.items() if endpoint == own):
        with transaction.atomic():  # One at a time, so no two providers' locks are held.
            lock_provider(twin)
            cooldowns.record_failure(
                cooldowns.Subject(twin), Cause.THROTTLED, outcome, sent_at, timezone.now()
            )


def _reset(route: Route, moment: datetime) -> datetime:
    return adapter_class(route.kind).quota_reset(moment)
