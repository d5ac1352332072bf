"""Where a customer's sites stand: the engines reached, today's quota, and what to fix.

Nothing here names one of the operator's providers, or shows its quota or its faults.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from django.db.models import Q
from django.utils import timezone

from providers import engines
from providers.adapter import Action
from providers.index_checks import inspections
from providers.models import Cause, Credential, Provider, SiteRefusal
from providers.monitoring import health
from providers.registry import INDEXNOW
from providers.routing import usage_counters
from providers.routing.eligible_providers import Candidate
from providers.routing.router import Router
from sites import eligible_paths, key_file
from sites.models import IndexedHost, Site

MAIN_ENGINES = ("Google", "Bing", "Yandex")
UNNAMED_ENGINES = "Others"
BAD_KEY_FILE = ("missing", "wrong", "unreachable", "site_down")
SANDBOX = "A sandbox account reaches no search engine."
NOWHERE = "No search engine is reached. Connect a credential that covers this site."

HELD_UP = "It cannot be reached just now."
BORROWED = "The credential that your agency lends"
ASK_AGENCY = "Ask the agency to mend that."
UNTIL_TAKEN = "This shows until it next takes a URL."


class State(StrEnum):
    """How an engine stands for a site's URLs. Where several ways lead to it, the first counts."""

    REACHED = "reached"
    WAITING = "waiting"  # For something that passes, or that the operator must mend.
    NEEDS_FIX = "needs_fix"
    ON_REQUEST = "on_request"  # Only for an order that names it.
    NOT_REACHED = "not_reached"


class Engine(NamedTuple):
    name: str
    state: State
    reached: bool
    paths: list[str]  # Where it is reached. Empty for the whole site.
    promised: bool
    promised_paths: list[str]
    reason: str


class Way(NamedTuple):
    """One candidate for one part of a site."""

    candidate: Candidate
    state: State
    reason: str = ""

    @property
    def engines(self) -> Sequence[str]:
        return _names(self.candidate.provider.reaches)


class Allowance(NamedTuple):
    engine: str
    purpose: str
    used: int
    limit: int | None
    resets_at: datetime


@dataclass(frozen=True)
class Standing:
    site: Site
    engines: list[Engine]
    quotas: list[Allowance]
    fixes: list[str]
    key_file_url: str
    uses_key_file: bool
    inspected: bool
    counts: IndexedHost

    @property
    def shown(self) -> list[Engine]:
        """In a list, which has no room for those that were never in question."""
        return [e for e in self.engines if e.reached or e.promised or e.state is State.WAITING]

    @property
    def inspection_delay(self) -> inspections.Pause | None:
        return inspections.delay(self.counts)

    @property
    def id(self) -> int:
        return self.site.pk


class Facts:
    """What is known of an account's ways to the engines, read once for all the sites shown."""

    def __init__(self, account_id: int, hosts: list[str]) -> None:
        self.router = Router(account_id, timezone.now())
        self.router.load(hosts)
        eligible = self.router.eligible
        in_use = {covered.credential_id for host in hosts for covered in eligible.covered(host)}
        credentials = Credential.objects.filter(Q(account_id=account_id) | Q(pk__in=in_use))
        self.credentials = credentials.defer("encrypted_config").in_bulk()
        self.own = {pk: c for pk, c in self.credentials.items() if c.account_id == account_id}
        self.providers = Provider.objects.defer("encrypted_config").in_bulk()
        self.refusals: dict[str, list[SiteRefusal]] = defaultdict(list)
        for refusal in SiteRefusal.objects.filter(account_id=account_id, host__in=hosts):
            self.refusals[refusal.host].append(refusal)
        self.usage = cache(lambda key, limit: usage_counters.usage(key, limit, self.router.now))

    def judge(self, candidate: Candidate, site: Site) -> health.Judgement:
        found = self.router.cooldowns_of(candidate)
        if candidate.provider.kind == INDEXNOW and (checked_at := site.checked_at):
            found = [r for r in found if r.cause != Cause.REFUSED or r.failed_at > checked_at]
        asked = (candidate.provider.id, candidate.credential_id, candidate.place)
        refusals = self.refusals[site.host]
        return health.judge(
            self.credentials.get(candidate.credential_id) or self.providers[candidate.provider.id],
            found,
            self.router.now,
            next((r for r in refusals if (r.provider_id, r.credential, r.place) == asked), None),
            self.usage(key, candidate.daily_quota) if (key := candidate.quota_key) else None,
        )


def standings(account_id: int, sites: Sequence[Site]) -> list[Standing]:
    hosts = [site.host for site in sites]
    facts = Facts(account_id, hosts)
    counts = {h.host: h for h in IndexedHost.objects.filter(account_id=account_id, host__in=hosts)}
    return [_standing(site, facts, counts.get(site.host, IndexedHost())) for site in sites]


def standing(site: Site) -> Standing:
    return standings(site.account_id, [site])[0]


def _standing(site: Site, facts: Facts, counts: IndexedHost) -> Standing:
    eligible = facts.router.eligible
    bases = sorted(eligible.bases(site.origin))
    ways = {
        base: [
            _way(c, site, facts) for c in eligible.candidates(base, Action.UPDATE, even_off=True)
        ]
        for base in ([] if eligible.sandbox else bases)
    }
    promised = {base: _names(eligible.promise(base, Action.UPDATE)) for base in ways}
    every = [way for here in ways.values() for way in here]
    usable = [way.candidate for way in every if way.state is not State.NEEDS_FIX]
    fixes = [way.reason for way in every if way.state is State.NEEDS_FIX]
    if site.key_file_state == "unconfirmed" and any(c.provider.kind == INDEXNOW for c in usable):
        fixes.append(f"{site.key_file_message} Check that search engines can fetch it there.")
    fixes += _lost_sites(site, facts)
    fixes += _unused_credentials(site, facts.router, facts.own)
    if not (every or fixes):
        fixes.append(SANDBOX if eligible.sandbox else NOWHERE)
    inspectors = [c for base in bases for c in eligible.inspectors(base)[:1]]
    key = site.indexnow_key or eligible.indexnow_key
    names = (*MAIN_ENGINES, *(name for way in every for name in way.engines))
    return Standing(
        site,
        [_engine(name, site, ways, promised) for name in dict.fromkeys(names)],
        list(_quotas(usable, inspectors, facts.router)),
        list(dict.fromkeys(fixes)),
        key_file.key_file_url(site.origin, key, site.key_location),
        any(provider.kind == INDEXNOW for provider in eligible.providers_for(site.host)),
        bool(inspectors),
        counts,
    )


def _names(reached: int) -> Sequence[str]:
    return [UNNAMED_ENGINES] if reached < 0 else [name.title() for name in engines.names(reached)]


def _engine(
    name: str, site: Site, ways: dict[str, list[Way]], promised: dict[str, Sequence[str]]
) -> Engine:
    def paths(bases: list[str]) -> list[str]:
        some = [base.removeprefix(site.origin) for base in bases]
        return [] if len(bases) == len(ways) else eligible_paths.as_written(some)

    def rank(way: Way) -> int:
        return list(State).index(way.state)

    best: dict[str, Way] = {}
    for base, here in ways.items():
        leading = [way for way in here if name in way.engines]
        if name not in promised[base]:
            leading = [
                way if way.candidate.provider.also_notify else Way(way.candidate, State.ON_REQUEST)
                for way in leading
                if way.candidate.provider.is_active and way.candidate.provider.reaches > 0
            ]
        if leading:
            best[base] = min(leading, key=rank)
    reached = [base for base, way in best.items() if way.state is State.REACHED]
    bought = [base for base in ways if name in promised[base]]
    state = min(best.values(), key=rank).state if best else State.NOT_REACHED
    reason = next((way.reason for way in best.values() if way.state is State.WAITING), "")
    return Engine(name, state, bool(reached), paths(reached), bool(bought), paths(bought), reason)


def _way(candidate: Candidate, site: Site, facts: Facts) -> Way:
    found, own = facts.judge(candidate, site), facts.own.get(candidate.credential_id)
    if own and found.cause == Cause.BROKEN:
        fix = f"The credential “{own}” was refused. Replace it, or test it again."
    elif candidate.lender_id and not own and found.cause in (Cause.BROKEN, Cause.REFUSED):
        refused = "was refused" if found.cause == Cause.BROKEN else "was refused for this site"
        fix = f"{BORROWED} {refused}. {ASK_AGENCY}"
    elif not (fix := _key_file_fault(candidate, site)) and found.cause == Cause.REFUSED:
        fix = f"“{own}”: " * bool(own) + found.reason + f" {UNTIL_TAKEN}" * (not found.cooldown_id)
    if fix:
        return Way(candidate, State.NEEDS_FIX, fix)
    if found.well and candidate.provider.is_active:
        return Way(candidate, State.REACHED)
    return Way(candidate, State.WAITING, (own and found.reason) or HELD_UP)


def _key_file_fault(candidate: Candidate, site: Site) -> str:
    if candidate.provider.kind != INDEXNOW:
        return ""
    if candidate.indexnow_key == site.indexnow_key or not site.indexnow_key:
        return site.key_file_message if site.key_file_state in BAD_KEY_FILE else ""
    if site.verified or not site.key_file_state:
        return ""
    url = key_file.key_file_url(site.origin, candidate.indexnow_key)
    advice = key_file.how_to_publish(url, candidate.indexnow_key)
    return f"The site's own key covers only {key_file.folder(site.key_location)}. {advice}"


def _lost_sites(site: Site, facts: Facts) -> Iterator[str]:
    """An engine that has refused a site may also have taken it off the credential's list."""
    listed = {c.credential_id for c in facts.router.eligible.covered(site.host) if c.can_submit}
    for refusal in facts.refusals[site.host]:
        if refusal.credential not in listed and (own := facts.own.get(refusal.credential)):
            yield f"“{own}”: {refusal.reason} Then press Check now."


def _unused_credentials(site: Site, router: Router, own: dict[int, Credential]) -> Iterator[str]:
    providers = {provider.id: provider for provider in router.eligible.providers_for(site.host)}
    covering = [c for c in router.eligible.covered(site.host) if c.provider_id in providers]
    for covered in covering:
        if not covered.credential_id:
            continue
        credential = own.get(covered.credential_id)
        name = f"“{credential}”" if credential else BORROWED
        if covered.prefix and not covered.prefix.startswith(f"{site.origin}/"):
            if not any(
                c.provider_id == covered.provider_id and c.holds(f"{site.origin}/")
                for c in covering
            ):
                yield f"{name} covers {covered.prefix}, which is not {site.origin}/."
        elif site.marked_paths and not covered.can_submit:
            advice = credential.check_message if credential else ASK_AGENCY
            yield f"{name} may only inspect this site. {advice}"
    marked_reached = any(providers[c.provider_id].adapter.marked_only for c in covering)
    if site.marked_paths and not (marked_reached or router.eligible.sandbox):
        yield "To send the marked pages to Google, connect a service account that owns this site."


def _quotas(
    usable: list[Candidate], inspectors: list[Candidate], router: Router
) -> Iterator[Allowance]:
    now = router.now
    for candidate in {c.quota_key: c for c in usable if c.credential_id and c.quota_key}.values():
        adapter = candidate.provider.adapter
        used, limit = usage_counters.usage(candidate.quota_key, candidate.daily_quota, now)
        if any(r.cause == Cause.QUOTA and r.until > now for r in router.cooldowns_of(candidate)):
            used = limit = max(used, limit or 0)
        found = Allowance(adapter.engines[0], "submissions", used, limit, adapter.quota_reset(now))
        yield from _as_shown(found, candidate, adapter.quota_per_site)
    for key, candidate in {inspections.quota_key(c): c for c in inspectors}.items():
        adapter = candidate.provider.adapter
        used, limit = usage_counters.usage(key, adapter.inspections_per_day, now)
        found = Allowance(adapter.engines[0], "inspections", used, limit, adapter.quota_reset(now))
        yield from _as_shown(found, candidate, per_site=True)


def _as_shown(quota: Allowance, candidate: Candidate, per_site: bool) -> Iterator[Allowance]:
    """Of a lent quota that counts other customers' sites too, only that it is spent."""
    if not candidate.lender_id or (per_site and candidate.covered and candidate.covered.prefix):
        yield quota
    elif quota.limit is not None and quota.used >= quota.limit:
        yield quota._replace(used=0, limit=0)
