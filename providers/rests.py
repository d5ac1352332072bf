"""What has failed and is left alone for a while: a provider, a credential, or one site of it."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Q, QuerySet

from core import options, sql
from providers import alerting
from providers.adapter import Outcome, Scope, Verdict
from providers.models import Cause, Rest

STRIKES = 3  # Faults in a row before URLs go elsewhere.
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


class Resting(NamedTuple):
    id: int
    cause: str
    strikes: int
    failed_at: datetime
    until: datetime
    probing_until: datetime | None
    reason: str

    @property
    def is_down(self) -> bool:
        """Whether it takes a probe to bring it back."""
        repeated = self.cause == Cause.FAULTS and self.strikes >= STRIKES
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


def read(account_id: int, hosts: Collection[str]) -> dict[Subject, Resting]:
    condition, names = sql.among(["", *hosts])
    rows = sql.fetch_all(
        f"SELECT {', '.join(Subject._fields + Resting._fields)} FROM providers_rest"
        f" WHERE owner IN (0, %s) AND host {condition}",
        [account_id, names],
    )
    return {
        Subject(*row[:5]): Resting._make(
            (*row[5:8], *(moment and sql.aware(moment) for moment in row[8:11]), row[11])
        )
        for row in rows
    }


def of(*chosen: Subject) -> QuerySet[Rest]:
    return Rest.objects.filter(Q(*(Q(**s._asdict()) for s in chosen), _connector=Q.OR))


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


def strike(
    subject: Subject, cause: Cause, outcome: Outcome, called_at: datetime, now: datetime
) -> bool:
    """Note a failure, under the provider's lock. Say whether routing will now avoid it."""
    rest = of(subject).first() or Rest(**subject._asdict(), cause=cause, strikes=0, until=now)
    resting = rest.until > now and rest.cause != Cause.REFUSED
    if rest.cause != cause and resting and cause in PASSING and rest.cause != Cause.FAULTS:
        return True  # A poll that fails says nothing new of a spent quota or a refused key.
    if rest.cause != cause or (cause == Cause.THROTTLED and rest.until + LONGEST < now):
        rest.cause, rest.strikes, rest.until, resting = cause, 0, now, False
    if not resting:  # Calls that overlapped fail together, and count as one.
        rest.strikes += 1
        # A provider that says how long to wait is believed, until it has been wrong repeatedly.
        believed = cause == Cause.THROTTLED and outcome.until and rest.strikes < STRIKES
        rest.until = now if believed else now + _length(cause, rest.strikes)
    if outcome.until:
        rest.until = max(rest.until, outcome.until)
    # URLs that are queued later than a refused call get a call of their own.
    rest.failed_at = called_at if cause == Cause.REFUSED else now
    rest.reason, rest.detail = (
        printable(outcome.reason),
        printable(outcome.detail or outcome.advice),
    )
    rest.probing_until = None
    rest.save()
    down = cause != Cause.FAULTS or rest.strikes >= STRIKES
    routine = cause == Cause.QUOTA or (cause == Cause.THROTTLED and rest.until <= now + PATIENCE)
    if down and not routine and subject == Subject(subject.provider_id):
        alerting.provider_down(subject.provider_id, cause, rest.detail)
    return down or rest.until > now


def lift(rests: QuerySet[Rest]) -> bool:
    """Say whether there were any."""
    found = list(rests)
    for rest in found:
        if not rest.owner:
            clear_alerts(rest.provider_id)
    Rest.objects.filter(pk__in=[rest.pk for rest in found]).delete()
    return bool(found)


def clear_alerts(provider_id: int) -> None:
    alerting.clear(provider_id, *Cause.values)


def printable(words: str) -> str:
    """An adapter may quote a provider, and the database takes no NUL or lone surrogate."""
    return "".join(filter(str.isprintable, words[:2500]))


def _length(cause: Cause, strikes: int) -> timedelta:
    first = options.current().retry_seconds
    match cause:
        case Cause.REFUSED:
            return LONGEST
        case Cause.QUOTA:
            return timedelta(seconds=1)  # The outcome holds the reset.
        case Cause.FAULTS if strikes < STRIKES:
            return timedelta()
        case Cause.FAULTS:
            seconds = first * 2 ** min(strikes - 1, 20)
        case _:
            seconds = max(1, first) * 2 ** min(strikes, 20)
    return min(LONGEST, timedelta(seconds=seconds))
