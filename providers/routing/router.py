"""Which provider takes a URL now."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cache

from django.db.models import Q

from core import options
from core.db import sql
from core.urls import host_of
from providers import engines
from providers.adapter import Action, Adapter, Handover, Report, Scope
from providers.models import Cause, Credential, Provider
from providers.routing import cooldowns, usage_counters
from providers.routing.cooldowns import Cooling, Subject
from providers.routing.eligible_providers import Candidate, EligibleProviders, as_url, next_steps

SEND_SHARE_OF_LEASE = 0.75
NO_REMOVALS = "No indexing provider here takes removal notices for this page."
NOT_MARKED = (
    "Google takes only job and livestream pages, and no other provider serves this one."
    " If it is such a page, mark its path on the Sites page and submit it again."
)
NOT_COVERED = (
    "No indexing provider here serves this page. On the Sites page, connect a credential that"
    " covers {host}, then submit it again."
)
NO_QUOTA = "Today's quota is spent."
QUOTA_STAYS_SPENT = "The quota has let nothing through, though it has been reset several times."
NO_PROVIDER = "No indexing provider is active."
NO_WAY = "There is no way to tell {engines} at present."
PAUSED = "Sending is paused after a fault."
EMPTY_RESETS = 7  # After so many in a row, the next reset is no longer a reason to keep URLs.
LONGEST_UNSEEN = timedelta(hours=1)


@dataclass(frozen=True)
class Route:
    """Stored with its delivery as JSON, so that the delivery is resumed at the same place."""

    account_id: int
    provider_id: int
    kind: str
    max_urls: int
    max_in_flight: int
    one_origin: bool
    bills: bool
    tells: int = 0  # See `providers.engines`.
    credential_id: int = 0  # 0 for the operator's.
    lender_id: int = 0  # The credential's account, if it serves by a loan.
    host: str = ""  # With `place`, only where the URLs share their origin.
    place: str = ""
    site: str = ""
    indexnow_key: str = ""
    key_location: str = ""
    meter: str = ""  # Its usage counter. Open deliveries store these names, as JSON.
    calls_per_minute: int | None = None
    quota_key: str = ""
    daily_quota: int | None = None
    has_standby: bool = False  # Whether another provider will take the URLs at a known reset.
    notifies: bool = False  # Whether some other provider is to be told as well.
    tracks: bool = False  # Whether an index status may follow.
    rests: list[int] = field(default_factory=list)  # The cooldowns that a good answer lifts.
    probes: list[int] = field(default_factory=list)  # Those of them that allow only one call.

    @property
    def subjects(self) -> dict[Scope, Subject]:
        ids = self.provider_id, self.credential_id, self.account_id
        return _subjects(*ids, self.lender_id, self.host, self.place)

    def handover(self, name: str, urls: list[str], deadline: float, action: str) -> Handover:
        keys = self.indexnow_key, self.key_location
        return Handover(name, urls, deadline, Action(action), *keys, self.site)

    def with_advice(self, report: Report) -> Report:
        """Customers learn what is wrong with their own credential, and never the operator's."""
        if not self.credential_id:
            return report
        told = cache(lambda outcome: replace(outcome, reason=outcome.advice or outcome.reason))
        outcomes = {url: told(outcome) for url, outcome in report.outcomes.items()}
        return Report(told(report.default), outcomes, report.state)


@dataclass(frozen=True)
class Wait:
    until: datetime  # When to look again.
    reset_at: datetime | None = None  # Waiting for a known reset is no stall in the queue.
    reason: str = ""
    detail: str = ""  # For the operator.


@dataclass(frozen=True)
class Unroutable:
    reason: str
    queued_by: datetime | None = None  # URLs queued later are still to be tried.


class Disconnected(Exception):
    """The credential was removed, or the host taken back."""


def connect(route: Route) -> Adapter:
    holder: Provider | Credential | None
    if route.credential_id:
        own = Q(account_id=route.account_id, confined=False)
        lent = Q(loans__account_id=route.account_id, loans__host=route.host)
        usable = Credential.objects.filter(lent if route.lender_id else own | lent)
        holder = usable.select_related("provider").filter(pk=route.credential_id).first()
    else:
        holder = Provider.objects.only("kind", "encrypted_config").get(pk=route.provider_id)
    sql.release()
    if holder is None:
        raise Disconnected
    return holder.connect()


class Router:
    """Routes one account's URLs at one moment. It locks nothing: see `providers.routing.calls`."""

    def __init__(self, account_id: int, now: datetime) -> None:
        self.eligible = EligibleProviders(account_id)
        self.now = now
        self._usage = cache(usage_counters.usage)
        self._hosts: set[str] = set()
        self._lenders = {0, account_id}
        self._cooldowns: dict[Subject, Cooling] = {}

    def load(self, hosts: Iterable[str]) -> None:
        if new := set(hosts) - self._hosts:
            self.eligible.load(new)
            self._cooldowns |= cooldowns.read(self.eligible.account_id, new)
            self._hosts |= new

    def route(
        self, base: str, action: str, owed: int, queued_at: datetime
    ) -> Route | Wait | Unroutable:
        """Toward the `owed` engines. `queued_at` is that of the oldest URL in question."""
        candidates = self.eligible.candidates(base, action, even_off=True)
        useful = [c for c in candidates if engines.less(owed, c.provider.tells(owed)) != owed]
        refusals = {
            candidate: cooldown
            for candidate in useful
            for cooldown in self.cooldowns_of(candidate)
            if cooldown.cause == Cause.REFUSED
            and queued_at <= cooldown.failed_at
            and self.now < cooldown.until
        }
        willing = [c for c in useful if c not in refusals] if refusals else useful
        steps = next_steps([candidate.provider for candidate in willing], owed)
        able = [candidate for candidate in willing if candidate.provider.id in steps]
        choice = self.choose(
            on := [candidate for candidate in able if candidate.provider.is_active]
        )
        if isinstance(choice, Route):
            standby = any(self._for_quota(c, self.cooldowns_of(c)) for c in on)
            return self._completed(choice, action, owed, standby)
        if choice:
            return choice
        reasons = " ".join(dict.fromkeys(cooldown.reason for cooldown in refusals.values()))
        if not self.eligible.set_up or self.eligible.may_yet_be_covered(base, action):
            return Wait(self._soon, reason=reasons or NO_PROVIDER, detail=NO_PROVIDER)
        if refusals and not able:
            return Unroutable(reasons, min(cooldown.failed_at for cooldown in refusals.values()))
        if not owed:
            return Unroutable(self._why_nowhere(base, action))
        wanted = engines.in_words(owed) or "the search engines"
        off = ", ".join(dict.fromkeys(candidate.provider.name for candidate in able))
        detail = f"Switched off: {off}" if off else f"No provider is set up to tell {wanted}"
        # Whatever mends this wakes the URLs, so looking again is only a safeguard.
        again = self._soon + min((self.now - queued_at) / 2, LONGEST_UNSEEN)
        return Wait(again, reason=NO_WAY.format(engines=wanted), detail=detail)

    def choose(self, candidates: list[Candidate]) -> Route | Wait | None:
        """The first that can take URLs now, or else the shortest wait for one."""
        waits: list[Wait] = []
        spent: set[str] = set()
        last_resort = None
        for candidate in candidates:
            provider = candidate.provider
            # A second credential for the same site would get around the first one's quota.
            if provider.adapter.needs_site and provider.kind in spent:
                continue
            found = self.cooldowns_of(candidate)
            if wait := self._for_quota(candidate, found):
                spent.add(provider.kind)
                waits.append(wait)
                if provider.waits_for_quota:
                    break
            elif wait := self._for_cooldown(candidate, found):
                waits.append(wait)
                asked_to_slow_down = not any(cooldown.is_down for cooldown in found)
                if asked_to_slow_down and wait.until <= self.now + cooldowns.PATIENCE:
                    break
            elif any(r.is_down and self.now < r.failed_at + cooldowns.AVOIDED for r in found):
                last_resort = last_resort or candidate
            else:
                return self.route_to(candidate)
        if last_resort:
            return self.route_to(last_resort)
        if not waits:
            return None
        reset_at = min((wait.reset_at for wait in waits if wait.reset_at), default=None)
        return replace(min(waits, key=lambda wait: wait.until), reset_at=reset_at)

    def cooldowns_of(self, candidate: Candidate) -> list[Cooling]:
        host = host_of(candidate.origin)
        self.load([host])
        if (lender_id := candidate.lender_id) not in self._lenders:
            self._cooldowns |= cooldowns.read(lender_id, ())
            self._lenders.add(lender_id)
        ids = candidate.provider.id, candidate.credential_id, self.eligible.account_id, lender_id
        named = dict.fromkeys(_subjects(*ids, host, candidate.place).values())
        return [self._cooldowns[subject] for subject in named if subject in self._cooldowns]

    def route_to(self, candidate: Candidate) -> Route:
        provider, adapter = candidate.provider, candidate.provider.adapter
        found = self.cooldowns_of(candidate)
        one_origin = adapter.one_origin or bool(candidate.lender_id)  # A loan is for one host.
        return Route(
            account_id=self.eligible.account_id,
            provider_id=provider.id,
            kind=provider.kind,
            max_urls=adapter.max_urls,
            max_in_flight=provider.max_in_flight or adapter.max_in_flight,
            one_origin=one_origin,
            bills=adapter.bills,
            credential_id=candidate.credential_id,
            lender_id=candidate.lender_id,
            host=host_of(candidate.origin) if one_origin else "",
            place=candidate.place if one_origin else "",
            site=candidate.site,
            indexnow_key=candidate.indexnow_key,
            key_location=candidate.key_location,
            meter=candidate.counter,
            calls_per_minute=provider.calls_per_minute or adapter.calls_per_minute,
            quota_key=candidate.quota_key,
            daily_quota=candidate.daily_quota,
            rests=[cooldown.id for cooldown in found],
            probes=[cooldown.id for cooldown in found if cooldown.is_down],
        )

    def _completed(self, route: Route, action: str, owed: int, standby: bool) -> Route:
        providers = self.eligible.providers
        provider = next(provider for provider in providers if provider.id == route.provider_id)
        return replace(
            route,
            tells=provider.tells(owed),
            has_standby=standby,
            notifies=any(other.also_notify and other is not provider for other in providers),
            tracks=bool(
                action == Action.DELETE or self.eligible.inspects or provider.adapter.report_after
            ),
        )

    def _for_quota(self, candidate: Candidate, found: list[Cooling]) -> Wait | None:
        resets = [r.until for r in found if r.cause == Cause.QUOTA and r.until > self.now]
        key = candidate.quota_key
        if key and self._usage(key, candidate.daily_quota, self.now).left == 0:
            resets.append(candidate.provider.adapter.quota_reset(self.now))
        if not resets:
            return None
        reset_at, detail = max(resets), _detail(candidate, Cause.QUOTA)
        # Any URL that is taken lifts the cooldown, so its failures are those of empty days.
        if any(r.cause == Cause.QUOTA and r.failures > EMPTY_RESETS for r in found):
            return Wait(reset_at, None, QUOTA_STAYS_SPENT, detail)
        return Wait(reset_at, reset_at, NO_QUOTA, detail)

    def _for_cooldown(self, candidate: Candidate, found: list[Cooling]) -> Wait | None:
        waits = []
        for cooldown in found:
            why = cooldown.reason or PAUSED, _detail(candidate, Cause(cooldown.cause))
            if cooldown.cause != Cause.REFUSED and cooldown.until > self.now:
                waits.append(Wait(cooldown.until, None, *why))
            elif cooldown.probing_until and cooldown.probing_until > self.now:
                waits.append(Wait(min(cooldown.probing_until, self._soon), None, *why))
        return max(waits, key=lambda wait: wait.until, default=None)

    def _why_nowhere(self, base: str, action: str) -> str:
        host = host_of(base)
        able = {o.id: o for o in self.eligible.providers_for(host) if action in o.adapter.actions}
        for covered in self.eligible.covered(host):
            provider = able.get(covered.provider_id)
            usable = covered.credential_id and covered.can_submit and covered.holds(as_url(base))
            if provider and usable and provider.adapter.marked_only:
                return NOT_MARKED
        return NO_REMOVALS if action == Action.DELETE else NOT_COVERED.format(host=host)

    @property
    def _soon(self) -> datetime:
        return self.now + timedelta(seconds=max(1, options.current().retry_seconds))


def _subjects(
    provider_id: int, credential_id: int, account_id: int, lender_id: int, host: str, place: str
) -> dict[Scope, Subject]:
    """A credential that is refused or spent is so for its owner and for all who borrow it."""
    found = cooldowns.subjects(provider_id, credential_id, account_id, host, place)
    if lender_id:
        found[Scope.CREDENTIAL] = Subject(provider_id, credential_id, lender_id)
    return found


def _detail(candidate: Candidate, cause: Cause) -> str:
    return f"{candidate.provider.name}: {cause.label.lower()}"
