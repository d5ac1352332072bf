"""Where a customer's sites stand: the engines reached, today's quota, and what to fix.

Nothing here names one of the operator's providers, or shows its quota or its faults.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from django.utils import timezone

from providers import inspections, key_file, marks, meters
from providers.adapter import Action
from providers.models import Cause, Credential, IndexedHost, Site
from providers.reach import Candidate
from providers.registry import INDEXNOW
from providers.routing import Router

MAIN_ENGINES = ("Google", "Bing", "Yandex")
UNNAMED_ENGINES = "Others"
BAD_KEY_FILE = ("missing", "wrong", "unreachable", "site_down")
SANDBOX = "A sandbox account reaches no search engine."
NOWHERE = "No search engine is reached. Connect a credential that covers this site."


class Engine(NamedTuple):
    name: str
    reached: bool
    paths: list[str]  # Empty for the whole site.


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
    def reached(self) -> list[Engine]:
        return [engine for engine in self.engines if engine.reached]

    @property
    def id(self) -> int:
        return self.site.pk


def standings(account_id: int, sites: Sequence[Site]) -> list[Standing]:
    router, hosts = Router(account_id, timezone.now()), [site.host for site in sites]
    router.load(hosts)
    counts = {h.host: h for h in IndexedHost.objects.filter(account_id=account_id, host__in=hosts)}
    own = {
        c.pk: c for c in Credential.objects.filter(account_id=account_id).defer("encrypted_config")
    }
    return [_standing(site, router, own, counts.get(site.host, IndexedHost())) for site in sites]


def standing(site: Site) -> Standing:
    return standings(site.account_id, [site])[0]


def _standing(
    site: Site, router: Router, own: dict[int, Credential], counts: IndexedHost
) -> Standing:
    reach = router.reach
    bases = sorted(reach.bases(site.origin))
    paths: dict[str, list[str]] = defaultdict(list)
    fixes: list[str] = []
    usable: list[Candidate] = []
    for base in [] if reach.sandbox else bases:
        here: list[Candidate] = []
        for candidate in reach.candidates(base, Action.UPDATE):
            if fault := _fault(candidate, site, router, own):
                fixes.append(fault)
            elif not here or candidate.offer.also_notify:
                here.append(candidate)
        usable += here
        engines = (name for c in here for name in c.offer.adapter.engines or [UNNAMED_ENGINES])
        for name in dict.fromkeys(engines):
            paths[name].append(base.removeprefix(site.origin))
    if site.key_file_state == "unconfirmed" and any(c.offer.kind == INDEXNOW for c in usable):
        fixes.append(f"{site.key_file_message} Check that search engines can fetch it there.")
    fixes += _unused_credentials(site, router, own)
    if not (paths or fixes):
        fixes.append(SANDBOX if reach.sandbox else NOWHERE)
    inspectors = [c for base in bases for c in reach.inspectors(base)[:1]]
    key = site.indexnow_key or reach.indexnow_key
    return Standing(
        site,
        [_engine(name, paths[name], bases) for name in dict.fromkeys((*MAIN_ENGINES, *paths))],
        list(_quotas(usable, inspectors, router)),
        list(dict.fromkeys(fixes)),
        key_file.key_file_url(site.origin, key, site.key_location),
        any(offer.kind == INDEXNOW for offer in reach.offers_for(site.host)),
        bool(inspectors),
        counts,
    )


def _engine(name: str, paths: list[str], bases: list[str]) -> Engine:
    return Engine(name, bool(paths), [] if len(paths) == len(bases) else marks.as_written(paths))


def _fault(candidate: Candidate, site: Site, router: Router, own: dict[int, Credential]) -> str:
    """What keeps this candidate from the site, if the customer can mend it."""
    name = own.get(candidate.credential_id)
    for rest in router.rests_of(candidate):
        if name and rest.cause == Cause.BROKEN:
            return f"The credential “{name}” was refused. Replace it, or test it again."
        if rest.cause == Cause.REFUSED and rest.until > router.now:
            return f"“{name}”: {rest.reason}" if name else rest.reason
    if candidate.offer.kind != INDEXNOW:
        return ""
    if candidate.indexnow_key == site.indexnow_key or not site.indexnow_key:
        return site.key_file_message if site.key_file_state in BAD_KEY_FILE else ""
    if site.verified or not site.key_file_state:
        return ""
    url = key_file.key_file_url(site.origin, candidate.indexnow_key)
    advice = key_file.how_to_publish(url, candidate.indexnow_key)
    return f"The site's own key covers only {key_file.folder(site.key_location)}. {advice}"


def _unused_credentials(site: Site, router: Router, own: dict[int, Credential]) -> Iterator[str]:
    offers = {offer.id: offer for offer in router.reach.offers_for(site.host)}
    covering = [c for c in router.reach.covered(site.host) if c.provider_id in offers]
    for covered in covering:
        if not (credential := own.get(covered.credential_id)):
            continue
        if covered.prefix and not covered.prefix.startswith(f"{site.origin}/"):
            if not any(
                c.provider_id == covered.provider_id and c.holds(f"{site.origin}/")
                for c in covering
            ):
                yield f"“{credential}” covers {covered.prefix}, which is not {site.origin}/."
        elif site.marked_paths and not covered.can_submit:
            yield f"“{credential}” may only inspect this site. {credential.check_message}"
    marked_reached = any(offers[c.provider_id].adapter.marked_only for c in covering)
    if site.marked_paths and not (marked_reached or router.reach.sandbox):
        yield "To send the marked pages to Google, connect a service account that owns this site."


def _quotas(
    usable: list[Candidate], inspectors: list[Candidate], router: Router
) -> Iterator[Allowance]:
    now = router.now
    for candidate in {c.quota_key: c for c in usable if c.credential_id and c.quota_key}.values():
        adapter = candidate.offer.adapter
        used, limit = meters.usage(candidate.quota_key, candidate.daily_quota, now)
        if any(r.cause == Cause.QUOTA and r.until > now for r in router.rests_of(candidate)):
            used = limit = max(used, limit or 0)
        yield Allowance(adapter.engines[0], "submissions", used, limit, adapter.quota_reset(now))
    for key, candidate in {inspections.quota_key(c): c for c in inspectors}.items():
        adapter = candidate.offer.adapter
        used, limit = meters.usage(key, adapter.inspections_per_day, now)
        yield Allowance(adapter.engines[0], "inspections", used, limit, adapter.quota_reset(now))
