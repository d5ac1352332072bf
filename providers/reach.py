"""Which providers could ever take an account's URLs, and with which credential."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, reduce
from operator import or_
from typing import Any, NamedTuple

from core import sql
from core.errors import Refusal
from core.urls import host_of, origin_of, with_parents
from providers import engines, key_file, marks, twins
from providers.adapter import Action, Adapter
from providers.models import Provider
from providers.registry import INDEXNOW, SANDBOX, adapter_class

logger = logging.getLogger(__name__)


class Offer(NamedTuple):
    """A provider that is open to the account and not retired."""

    id: int
    kind: str
    name: str
    is_active: bool
    engines: int
    for_customers: bool
    also_notify: bool
    waits_for_quota: bool
    hosts: str
    marked_pages: str
    max_in_flight: int | None
    calls_per_minute: int | None
    daily_quota: int | None
    quota_holder: str
    sites_known: bool
    names_account: bool

    @property
    def adapter(self) -> type[Adapter]:
        return adapter_class(self.kind)

    @property
    def reaches(self) -> int:
        return reached_by(self)

    @property
    def serves_any_url(self) -> bool:
        return not (self.hosts or self.adapter.needs_site or self.adapter.marked_only)

    def tells(self, owed: int) -> int:
        """The sandbox plays whichever engines are asked for."""
        return owed if self.kind == SANDBOX else self.reaches


def reached_by(provider: Offer | Provider) -> int:
    """See `providers.engines`."""
    return _engines_of_kind(provider.kind) or provider.engines or -provider.id


@cache
def _engines_of_kind(kind: str) -> int:
    try:
        return engines.known_among(adapter_class(kind).engines)
    except Refusal:  # Its package is gone.
        return 0


def next_steps(offers: Collection[Offer], owed: int) -> set[int]:
    """The ids of the providers that may take a URL next, or none if it cannot reach `owed`.

    Those that reach only a part may go if together they reach it all. One that bills goes last, so
    that no refund follows a paid send that worked.
    """
    left = {offer.id: engines.less(owed, offer.tells(owed)) for offer in offers}
    whole = {offer.id for offer in offers if not left[offer.id]}
    partial = [offer for offer in offers if left[offer.id] not in (0, owed)]
    free = [offer for offer in partial if not offer.adapter.bills]
    after_free = reduce(engines.less, (offer.reaches for offer in free), owed)
    if any(not engines.less(after_free, offer.reaches) for offer in partial):
        return whole | {offer.id for offer in free}
    return whole


class SiteRules(NamedTuple):
    marked_paths: str = ""
    indexnow_key: str = ""
    key_location: str = ""
    verified: bool = False


class Covered(NamedTuple):
    provider_id: int
    credential_id: int  # 0 for the operator's.
    site: str
    host: str
    prefix: str
    can_submit: bool
    daily_quota: int | None
    quota_holder: str
    owner: int  # The credential's account.
    needs_loan: bool  # It is the agency's, or confined.

    def holds(self, url: str) -> bool:
        return url.startswith(self.prefix)


@dataclass(frozen=True)
class Candidate:
    offer: Offer
    origin: str
    covered: Covered | None = None
    indexnow_key: str = ""
    key_location: str = ""

    @property
    def credential_id(self) -> int:
        return self.covered.credential_id if self.covered else 0

    @property
    def lender_id(self) -> int:
        """The credential's account, if it serves here by a loan."""
        return self.covered.owner if self.covered and self.covered.needs_loan else 0

    @property
    def site(self) -> str:
        return self.covered.site if self.covered else ""

    @property
    def place(self) -> str:
        """What a provider means when it refuses "this site"."""
        return self.site or self.key_location or self.origin

    @property
    def daily_quota(self) -> int | None:
        own = self.covered.daily_quota if self.covered else None
        return own or self.offer.daily_quota or self.offer.adapter.daily_quota

    @property
    def meter(self) -> str:
        holder = (self.covered and self.covered.quota_holder) or self.offer.quota_holder
        return meter_name(self.offer.kind, self.offer.id, self.credential_id, holder)

    @property
    def quota_key(self) -> str:
        if self.offer.adapter.quota_per_site:
            return f"{self.meter} {self.site}"
        return self.meter if self.daily_quota else ""


def meter_name(kind: str, provider_id: int, credential_id: int, quota_holder: str) -> str:
    """Credentials with one holder share their counts, whichever accounts connected them."""
    return f"{kind}:{quota_holder or f'{provider_id}/{credential_id}'}"


_GUESTS = "SELECT 1 FROM providers_provider_accounts WHERE provider_id = p.id"
_NAMES_ACCOUNT = f"EXISTS ({_GUESTS} AND account_id IN (a.id, a.reseller_id))"
_CREDENTIALS = "SELECT 1 FROM providers_credential c WHERE provider_id + 0 = p.id"
_OPEN_TO_ACCOUNT = (
    f"NOT p.retired AND p.kind <> '{SANDBOX}' AND (NOT EXISTS ({_GUESTS}) OR {_NAMES_ACCOUNT})"
    f" AND (NOT p.for_customers OR EXISTS ({_CREDENTIALS} AND account_id = a.id)"
    f" OR EXISTS ({_CREDENTIALS} AND account_id = a.reseller_id AND EXISTS"
    " (SELECT 1 FROM providers_loan WHERE account_id = a.id AND credential_id + 0 = c.id)))"
)
_OFFERS = (
    f"SELECT a.sandbox, a.indexnow_key, coalesce(a.reseller_id, 0),"
    f" p.{', p.'.join(Offer._fields[:-1])}, {_NAMES_ACCOUNT}"
    " FROM accounts_account a LEFT JOIN providers_provider p"
    f" ON CASE WHEN a.sandbox THEN p.kind = '{SANDBOX}' ELSE {_OPEN_TO_ACCOUNT} END"
    " WHERE a.id = %s ORDER BY p.also_notify, p.position, p.id"
)


def available(account_id: int) -> bool:
    """Whether any provider that is open to the account is switched on."""
    return bool(Reach(account_id).offers)


def ask(account_id: int) -> Callable[[], "Reach"]:
    """The question travels with the next statement; see `sql.ask`."""
    rows = sql.ask(_OFFERS, [account_id])
    return lambda: Reach(account_id, rows())


class Reach:
    """Reads each thing once, so keep one no longer than a transaction or a request.

    `set_up` are the providers that set promises, and `offers` those of them that are switched on.
    """

    def __init__(self, account_id: int, rows: list[Any] | None = None) -> None:
        self.account_id = account_id
        rows = rows or sql.fetch_all(_OFFERS, [account_id])
        self.sandbox, self.indexnow_key, self.agency_id, first_id = rows[0][:4]
        if self.sandbox and first_id is None:
            Provider.objects.get_or_create(kind=SANDBOX, defaults={"name": "Sandbox"})
            rows = sql.fetch_all(_OFFERS, [account_id])
        offers = (Offer(*row[3:]) for row in rows if row[3] is not None)
        self.set_up = list(filter(_is_installed, offers))
        self.offers = [offer for offer in self.set_up if offer.is_active]
        self._rules: dict[str, SiteRules] = {}
        self._covered: dict[str, list[Covered]] = {}

    def load(self, hosts: Iterable[str]) -> None:
        """Read these hosts together, which saves a query for each."""
        if not (new := list(set(hosts) - self._rules.keys())):
            return
        self._rules |= dict.fromkeys(new, SiteRules())
        condition, names = sql.among(new)
        for host, *rules in sql.fetch_all(
            f"SELECT host, {', '.join(SiteRules._fields)} FROM providers_site"
            f" WHERE account_id = %s AND host {condition}",
            [self.account_id, names],
        ):
            self._rules[host] = SiteRules(*rules)
        by_host = self._read_coverage({name for host in new for name in with_parents(host)})
        on_loan = any(c.needs_loan for found in by_host.values() for c in found)
        lent = self._read_loans(new) if on_loan else set()
        for host in new:
            self._covered[host] = [
                covered
                for name in with_parents(host)
                for covered in by_host[name]
                if name == host or not covered.prefix
                if not covered.needs_loan or (covered.credential_id, host) in lent
            ]

    def rules(self, host: str) -> SiteRules:
        self.load([host])
        return self._rules[host]

    def covered(self, host: str) -> list[Covered]:
        """The narrowest first."""
        self.load([host])
        return self._covered[host]

    def path_prefixes(self, origin: str) -> list[str]:
        """Paths on this origin, such as `/jobs/`, that route differently from the rest."""
        host = host_of(origin)
        rules = self.rules(host)
        addresses = [covered.prefix for covered in self.covered(host)]
        for offer in self.set_up:
            unasked = not (offer.for_customers or offer.sites_known)
            if offer.adapter.marked_only and (unasked or self.covered(host)):
                addresses += self._marks(offer, origin)
        paths = {a.removeprefix(origin) for a in addresses if a.startswith(f"{origin}/")}
        if rules.key_location:
            paths.add(key_file.folder(rules.key_location))
        return sorted(paths - {"/"})

    def bases(self, origin: str) -> list[str]:
        """The longest first: a URL routes as its `base_among` these."""
        paths = ("/", *self.path_prefixes(origin))
        return sorted((origin + path for path in paths), key=len, reverse=True)

    def promise(self, base: str, action: str) -> int:
        """What the first provider that is set up to serve these URLs reaches, well or not."""
        first = self.candidates(base, action, even_off=True)[:1]
        return first[0].offer.reaches if first else 0

    def promise_everywhere(self, action: str) -> int:
        """The promise, if it does not depend on the URL."""
        first = self._taking(action)[:1]
        return first[0].reaches if first and first[0].serves_any_url else 0

    def stated(self, promise: int) -> int:
        """A promise of whatever one provider reaches, by name if that has been stated since."""
        return next((offer.reaches for offer in self.set_up if offer.id == -promise), promise)

    def tells(self, base: str, action: str, wanted: int) -> bool:
        candidates = self.candidates(base, action, even_off=True)
        return bool(next_steps([candidate.offer for candidate in candidates], wanted))

    def tells_everywhere(self, action: str, wanted: int) -> bool:
        return bool(next_steps([o for o in self._taking(action) if o.serves_any_url], wanted))

    def could_tell(self, action: str, wanted: int) -> bool:
        """Whether some URL might reach these engines."""
        return bool(next_steps(self._taking(action), wanted))

    def engines_offered(self, action: str = Action.UPDATE) -> int:
        reached = (max(offer.tells(engines.ALL), 0) for offer in self._taking(action))
        return reduce(or_, reached, 0)

    def _taking(self, action: str) -> list[Offer]:
        return [offer for offer in self.set_up if action in offer.adapter.actions]

    def candidates(self, base: str, action: str, *, even_off: bool = False) -> list[Candidate]:
        """In the operator's order, with the `also_notify` providers last."""
        url = as_url(base)
        return [
            candidate
            for offer in self.offers_for(host_of(url), even_off=even_off)
            if action in offer.adapter.actions and self._is_allowed(offer, url)
            for candidate in self._candidates(offer, url)
        ]

    def may_yet_be_covered(self, base: str, action: str) -> bool:
        """Whether a provider that could take these URLs has yet to say which sites it covers."""
        return any(
            action in offer.adapter.actions and self._is_allowed(offer, as_url(base))
            for offer in self.offers_for(host_of(base))
            if offer.adapter.needs_site and not (offer.for_customers or offer.sites_known)
        )

    def offers_for(self, host: str, *, even_off: bool = False) -> list[Offer]:
        return [
            offer
            for offer in (self.set_up if even_off else self.offers)
            if not offer.hosts or set(with_parents(host)).intersection(offer.hosts.split())
        ]

    @property
    def inspects(self) -> bool:
        return any(o.for_customers and o.adapter.inspections_per_day for o in self.offers)

    def inspectors(self, url: str) -> list[Candidate]:
        """Never the operator's credentials: what one sees is the site owner's to know."""
        host = host_of(url)
        return [
            Candidate(offer, origin_of(url), covered)
            for offer in self.offers_for(host)
            if offer.for_customers and offer.adapter.inspections_per_day
            for covered in self.covered(host)
            if covered.provider_id == offer.id and covered.holds(url)
        ]

    def _is_allowed(self, offer: Offer, url: str) -> bool:
        if not offer.adapter.marked_only:
            return True
        return url.startswith(tuple(self._marks(offer, origin_of(url))))

    def _candidates(self, offer: Offer, url: str) -> Iterator[Candidate]:
        origin, host = origin_of(url), host_of(url)
        if offer.adapter.needs_site:
            narrowest: dict[int, Covered] = {}
            for covered in self.covered(host):
                if covered.provider_id == offer.id and covered.can_submit and covered.holds(url):
                    narrowest.setdefault(covered.credential_id, covered)
            yield from (Candidate(offer, origin, narrowest[key]) for key in sorted(narrowest))
        elif offer.kind == INDEXNOW and self._has_own_key(url):
            rules = self.rules(host)
            yield Candidate(offer, origin, None, rules.indexnow_key, rules.key_location)
        else:
            yield Candidate(offer, origin, None, self.indexnow_key)

    def _has_own_key(self, url: str) -> bool:
        rules = self.rules(host_of(url))
        in_folder = not rules.key_location or key_file.covers(rules.key_location, url)
        return bool(rules.indexnow_key) and in_folder

    def _marks(self, offer: Offer, origin: str) -> list[str]:
        """Anyone can add any site, so for the operator's credential a mark needs a known owner."""
        rules = self.rules(host_of(origin))
        owned = offer.for_customers or offer.names_account or rules.verified
        marked = [origin + path for path in rules.marked_paths.split()] if owned else []
        marked += [] if offer.for_customers else offer.marked_pages.split()
        return [prefix for mark in marked for prefix in marks.prefixes(mark)]

    def _read_coverage(self, hosts: set[str]) -> dict[str, list[Covered]]:
        by_host: dict[str, list[Covered]] = defaultdict(list)
        if not any(offer.adapter.needs_site for offer in self.set_up):
            return by_host
        joining = {offer.id for offer in self.set_up if offer.adapter.joins_twins}
        condition, names = sql.among([*hosts, *(map(twins.other_host, hosts) if joining else ())])
        rows = sql.fetch_all(
            "SELECT v.provider_id, coalesce(c.id, 0), site, host, prefix, can_submit, daily_quota,"
            " coalesce(quota_holder, ''), owner, owner > 0 AND (owner <> %s OR confined)"
            " FROM providers_coverage v"
            " LEFT JOIN providers_credential c ON c.id = v.credential_id"
            f" WHERE host {condition} AND owner IN (0, %s, %s)"
            " ORDER BY length(prefix) DESC, v.id",
            [self.account_id, names, self.account_id, self.agency_id],
        )
        listed = list(map(Covered._make, rows))
        guessed = [
            covered._replace(host=host_of(prefix), prefix=prefix)
            for covered in listed
            if covered.provider_id in joining
            for prefix in twins.prefixes(covered.prefix)
        ]
        for covered in listed + guessed:
            by_host[covered.host].append(covered)
        return by_host

    def _read_loans(self, hosts: list[str]) -> set[tuple[int, str]]:
        condition, names = sql.among(hosts)
        rows = sql.fetch_all(
            "SELECT credential_id, host FROM providers_loan"
            f" WHERE account_id = %s AND host {condition}",
            [self.account_id, names],
        )
        return set(map(tuple, rows))


def base_among(bases: Iterable[str], url: str) -> str:
    return next(filter((url + marks.END).startswith, bases))


def as_url(base: str) -> str:
    """A lane's base is an origin, or has a path."""
    return base if base.count("/") > 2 else f"{base}/"


def _is_installed(offer: Offer) -> bool:
    try:
        return bool(offer.adapter)
    except Refusal:
        logger.error("Provider %s is passed over: kind %r is not installed", offer.id, offer.kind)
        return False
