"""What has failed and is left alone for a while: a provider, a credential, or one site of it."""

from collections.abc import Collection
from datetime import datetime, timedelta
from functools import reduce
from operator import or_
from typing import NamedTuple

from django.db.models import Q, QuerySet

from core import options
from core.db import sql
from core.text import printable
from providers.adapter import Outcome, Scope, Verdict
from providers.models import Cause, Cooldown
from providers.monitoring import alerting

FAILURES_IN_A_ROW = 3  # Faults in a row before URLs go elsewhere.
LONGEST = timedelta(minutes=15)
# While another provider can serve, one that has failed is not probed sooner than this.
AVOIDED = timedelta(minutes=1)
# A provider that only asks for this much patience keeps its URLs.
PATIENCE = timedelta(minutes=5)
PASSING = (Cause.FAULTS, Cause.THROTTLED)  # Any good answer shows that these are over.


class Subject(NamedTuple):
    provider_id: int
    credential: int = 0
    owner: int = 0
    host: str = ""
    place: str = ""


class Cooling(NamedTuple):
    id: int
    cause: str
    failures: int
    failed_at: datetime
    until: datetime
    probing_until: datetime | None
    reason: str

    @property
    def is_down(self) -> bool:
        """Whether it takes a probe to bring it back."""
        repeated = self.cause == Cause.FAULTS and self.failures >= FAILURES_IN_A_ROW
        return repeated or self.cause in (Cause.BROKEN, Cause.BALANCE)


def subjects(
    provider_id: int, credential_id: int, account_id: int, host: str, place: str
) -> dict[Scope, Subject]:
    """What a call could fail on. The operator's credential and its provider are one."""
    found = {
        Scope.PROVIDER: Subject(provider_id),
        Scope.CREDENTIAL: Subject(provider_id, credential_id, account_id if credential_id else 0),
    }
    if host:
        found[Scope.HOST] = Subject(provider_id, credential_id, account_id, host, place)
    return found


def read(account_id: int, hosts: Collection[str]) -> dict[Subject, Cooling]:
    condition, names = sql.among(["", *hosts])
    rows = sql.fetch_all(
        f"SELECT {', '.join(Subject._fields + Cooling._fields)} FROM providers_rest"
        f" WHERE owner IN (0, %s) AND host {condition}",
        [account_id, names],
    )
    return {
        Subject(*row[:5]): Cooling._make(
            (*row[5:8], *(moment and sql.aware(moment) for moment in row[8:11]), row[11])
        )
        for row in rows
    }


def of(*chosen: Subject) -> QuerySet[Cooldown]:
    return Cooldown.objects.filter(reduce(or_, (Q(**s._asdict()) for s in chosen)))


def throttled_until(chosen: Collection[Subject], now: datetime) -> datetime | None:
    waits = of(*chosen).filter(cause=Cause.THROTTLED, until__gt=now)
    return max(waits.values_list("until", flat=True), default=None)


def cause_of(outcome: Outcome) -> Cause | None:
    if outcome.throttled:
        return Cause.THROTTLED
    if outcome.verdict is Verdict.QUOTA_SPENT:
        return Cause.QUOTA if outcome.until else Cause.BALANCE
    if outcome.verdict in (Verdict.RETRY, Verdict.UNKNOWN):
        return None if outcome.scope is Scope.URL else Cause.FAULTS
    if outcome.verdict in (Verdict.CREDENTIAL_BROKEN, Verdict.REJECTED):
        if outcome.scope is Scope.HOST:
            return Cause.REFUSED
        return Cause.BROKEN if outcome.verdict is Verdict.CREDENTIAL_BROKEN else None
    return None


def record_failure(
    subject: Subject, cause: Cause, outcome: Outcome, called_at: datetime, now: datetime
) -> bool:
    """Note a failure, under the provider's lock. Say whether routing will now avoid it."""
    cooldown = of(subject).first() or Cooldown(
        **subject._asdict(), cause=cause, failures=0, until=now
    )
    cooling = cooldown.until > now and cooldown.cause != Cause.REFUSED
    if cooldown.cause != cause and cooling and cause in PASSING and cooldown.cause != Cause.FAULTS:
        return True  # A poll that fails says nothing new of a spent quota or a refused key.
    if cooldown.cause != cause or (cause == Cause.THROTTLED and cooldown.until + LONGEST < now):
        cooldown.cause, cooldown.failures, cooldown.until, cooling = cause, 0, now, False
    if not cooling:  # Calls that overlapped fail together, and count as one.
        cooldown.failures += 1
        # A provider that says how long to wait is believed, until it has been wrong repeatedly.
        believed = (
            cause == Cause.THROTTLED and outcome.until and cooldown.failures < FAILURES_IN_A_ROW
        )
        cooldown.until = now if believed else now + _length(cause, cooldown.failures)
    if outcome.until:
        cooldown.until = max(cooldown.until, outcome.until)
    # URLs that are queued later than a refused call get a call of their own.
    cooldown.failed_at = called_at if cause == Cause.REFUSED else now
    cooldown.reason, cooldown.detail = (
        printable(outcome.reason),
        printable(outcome.detail or outcome.advice),
    )
    cooldown.probing_until = None
    cooldown.save()
    down = cause != Cause.FAULTS or cooldown.failures >= FAILURES_IN_A_ROW
    routine = cause == Cause.QUOTA or (
        cause == Cause.THROTTLED and cooldown.until <= now + PATIENCE
    )
    if down and not routine and subject == Subject(subject.provider_id):
        alerting.provider_down(subject.provider_id, cause, cooldown.detail)
    return down or cooldown.until > now


def lift(cooldowns: QuerySet[Cooldown]) -> bool:
    """Say whether there were any."""
    found = list(cooldowns)
    for cooldown in found:
        if not cooldown.owner:
            clear_alerts(cooldown.provider_id)
    Cooldown.objects.filter(pk__in=[cooldown.pk for cooldown in found]).delete()
    return bool(found)


def clear_alerts(provider_id: int) -> None:
    alerting.clear(provider_id, *Cause.values)


def _length(cause: Cause, failures: int) -> timedelta:
    first = options.current().retry_seconds
    match cause:
        case Cause.REFUSED:
            return LONGEST
        case Cause.QUOTA:
            return timedelta(seconds=1)  # The outcome holds the reset.
        case Cause.FAULTS if failures < FAILURES_IN_A_ROW:
            return timedelta()
        case Cause.FAULTS:
            seconds = first * 2 ** min(failures - 1, 20)
        case _:
            seconds = max(1, first) * 2 ** min(failures, 20)
    return min(LONGEST, timedelta(seconds=seconds))
