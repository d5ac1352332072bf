"""Which providers could ever take an account's URLs, and with which credential."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, reduce
from operator import or_
from typing import Any, NamedTuple

from core.db import sql
from core.errors import Refusal
from core.urls import host_of, origin_of, with_parents
from providers import engines
from providers.adapter import Action, Adapter
from providers.models import Provider
from providers.registry import INDEXNOW, SANDBOX, adapter_class
from sites import eligible_paths, key_file, twins

logger = logging.getLogger(__name__)


class EligibleProvider(NamedTuple):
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


def reached_by(provider: EligibleProvider | Provider) -> int:
    """See `providers.engines`."""
    return _engines_of_kind(provider.kind) or provider.engines or -provider.id


@cache
def _engines_of_kind(kind: str) -> int:
    try:
        return engines.known_among(adapter_class(kind).engines)
    except Refusal:  # Its package is gone.
        return 0


def next_steps(providers: Collection[EligibleProvider], owed: int) -> set[int]:
    """The ids of the providers that may take a URL next, or none if it cannot reach `owed`.

    Those that reach only a part may go if together they reach it all. One that bills goes last, so
    that no refund follows a paid send that worked.
    """
    left = {provider.id: engines.less(owed, provider.tells(owed)) for provider in providers}
    whole = {provider.id for provider in providers if not left[provider.id]}
    partial = [provider for provider in providers if left[provider.id] not in (0, owed)]
    free = [provider for provider in partial if not provider.adapter.bills]
    after_free = reduce(engines.less, (provider.reaches for provider in free), owed)
    if any(not engines.less(after_free, provider.reaches) for provider in partial):
        return whole | {provider.id for provider in free}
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
    provider: EligibleProvider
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
        return own or self.provider.daily_quota or self.provider.adapter.daily_quota

    @property
    def counter(self) -> str:
        holder = (self.covered and self.covered.quota_holder) or self.provider.quota_holder
        return counter_name(self.provider.kind, self.provider.id, self.credential_id, holder)

    @property
    def quota_key(self) -> str:
        if self.provider.adapter.quota_per_site:
            return f"{self.counter} {self.site}"
        return self.counter if self.daily_quota else ""


def counter_name(kind: str, provider_id: int, credential_id: int, quota_holder: str) -> str:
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
_PROVIDERS = (
    f"SELECT a.sandbox, a.indexnow_key, coalesce(a.reseller_id, 0),"
    f" p.{', p.'.join(EligibleProvider._fields[:-1])}, {_NAMES_ACCOUNT}"
    " FROM accounts_account a LEFT JOIN providers_provider p"
    f" ON CASE WHEN a.sandbox THEN p.kind = '{SANDBOX}' ELSE {_OPEN_TO_ACCOUNT} END"
    " WHERE a.id = %s ORDER BY p.also_notify, p.position, p.id"
)


def available(account_id: int) -> bool:
    """Whether any provider that is open to the account is switched on."""
    return bool(EligibleProviders(account_id).providers)


def engines_on_offer() -> int:
    """Those that a new account could reach, if need be with a credential of its own."""
    open_to_all = Provider.objects.filter(is_active=True, retired=False, accounts=None)
    return reduce(or_, (max(reached_by(one), 0) for one in open_to_all.exclude(kind=SANDBOX)), 0)


def ask(account_id: int) -> Callable[[], "EligibleProviders"]:
    """The question travels with the next statement; see `sql.ask`."""
    rows = sql.ask(_PROVIDERS, [account_id])
    return lambda: EligibleProviders(account_id, rows())


class EligibleProviders:
    """Reads each thing once, so keep one no longer than a transaction or a request.

    `set_up` are the providers that set promises, and `providers` those that are switched on.
    """

    def __init__(self, account_id: int, rows: list[Any] | None = None) -> None:
        self.account_id = account_id
        rows = rows or sql.fetch_all(_PROVIDERS, [account_id])
        self.sandbox, self.indexnow_key, self.agency_id, first_id = rows[0][:4]
        if self.sandbox and first_id is None:
            Provider.objects.get_or_create(kind=SANDBOX, defaults={"name": "Sandbox"})
            rows = sql.fetch_all(_PROVIDERS, [account_id])
        providers = (EligibleProvider(*row[3:]) for row in rows if row[3] is not None)
        self.set_up = list(filter(_is_installed, providers))
        self.providers = [provider for provider in self.set_up if provider.is_active]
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
        if host not in self._rules:
            self.load([host])
        return self._rules[host]

    def covered(self, host: str) -> list[Covered]:
        """The narrowest first."""
        if host not in self._covered:
            self.load([host])
        return self._covered[host]

    def path_prefixes(self, origin: str) -> list[str]:
        """Paths on this origin, such as `/jobs/`, that route differently from the rest."""
        host = host_of(origin)
        rules = self.rules(host)
        addresses = [covered.prefix for covered in self.covered(host)]
        for provider in self.set_up:
            unasked = not (provider.for_customers or provider.sites_known)
            if provider.adapter.marked_only and (unasked or self.covered(host)):
                addresses += self._eligible_prefixes(provider, origin)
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
        first = next(self._in_order(base, action, even_off=True), None)
        return first.provider.reaches if first else 0

    def promise_everywhere(self, action: str) -> int:
        """The promise, if it does not depend on the URL."""
        first = self._taking(action)[:1]
        return first[0].reaches if first and first[0].serves_any_url else 0

    def stated(self, promise: int) -> int:
        """A promise of whatever one provider reaches, by name if that has been stated since."""
        return next(
            (provider.reaches for provider in self.set_up if provider.id == -promise), promise
        )

    def tells(self, base: str, action: str, wanted: int) -> bool:
        candidates = self.candidates(base, action, even_off=True)
        return bool(next_steps([candidate.provider for candidate in candidates], wanted))

    def tells_everywhere(self, action: str, wanted: int) -> bool:
        return bool(next_steps([o for o in self._taking(action) if o.serves_any_url], wanted))

    def could_tell(self, action: str, wanted: int) -> bool:
        """Whether some URL might reach these engines."""
        return bool(next_steps(self._taking(action), wanted))

    def engines_offered(self, action: str = Action.UPDATE) -> int:
        reached = (max(provider.tells(engines.ALL), 0) for provider in self._taking(action))
        return reduce(or_, reached, 0)

    def _taking(self, action: str) -> list[EligibleProvider]:
        return [provider for provider in self.set_up if action in provider.adapter.actions]

    def candidates(self, base: str, action: str, *, even_off: bool = False) -> list[Candidate]:
        """In the operator's order, with the `also_notify` providers last."""
        return list(self._in_order(base, action, even_off))

    def _in_order(self, base: str, action: str, even_off: bool) -> Iterator[Candidate]:
        url = as_url(base)
        for provider in self.providers_for(host_of(url), even_off=even_off):
            if action in provider.adapter.actions and self._is_allowed(provider, url):
                yield from self._candidates(provider, url)

    def may_yet_be_covered(self, base: str, action: str) -> bool:
        """Whether a provider that could take these URLs has yet to say which sites it covers."""
        return any(
            action in provider.adapter.actions and self._is_allowed(provider, as_url(base))
            for provider in self.providers_for(host_of(base))
            if provider.adapter.needs_site and not (provider.for_customers or provider.sites_known)
        )

    def providers_for(self, host: str, *, even_off: bool = False) -> list[EligibleProvider]:
        return [
            provider
            for provider in (self.set_up if even_off else self.providers)
            if not provider.hosts or set(with_parents(host)).intersection(provider.hosts.split())
        ]

    @property
    def inspects(self) -> bool:
        return any(o.for_customers and o.adapter.inspections_per_day for o in self.providers)

    def inspectors(self, url: str) -> list[Candidate]:
        """Never the operator's credentials: what one sees is the site owner's to know."""
        host = host_of(url)
        return [
            Candidate(provider, origin_of(url), covered)
            for provider in self.providers_for(host)
            if provider.for_customers and provider.adapter.inspections_per_day
            for covered in self.covered(host)
            if covered.provider_id == provider.id and covered.holds(url)
        ]

    def search_readers(self, origin: str) -> list[Candidate]:
        """The customer's credentials for the widest of the sites that lie on this host."""
        host = host_of(origin)
        found = [
            (provider, covered)
            for provider in self.providers_for(host)
            if provider.for_customers and provider.adapter.has_search_data
            for covered in self.covered(host)
            if covered.provider_id == provider.id
        ]
        return [
            Candidate(provider, origin, covered)
            for provider, covered in found
            if not any(c.holds(covered.prefix) and c.prefix != covered.prefix for _, c in found)
        ]

    def _is_allowed(self, provider: EligibleProvider, url: str) -> bool:
        if not provider.adapter.marked_only:
            return True
        return url.startswith(tuple(self._eligible_prefixes(provider, origin_of(url))))

    def _candidates(self, provider: EligibleProvider, url: str) -> Iterator[Candidate]:
        origin, host = origin_of(url), host_of(url)
        if provider.adapter.needs_site:
            narrowest: dict[int, Covered] = {}
            for covered in self.covered(host):
                if covered.provider_id == provider.id and covered.can_submit and covered.holds(url):
                    narrowest.setdefault(covered.credential_id, covered)
            yield from (Candidate(provider, origin, narrowest[key]) for key in sorted(narrowest))
        elif provider.kind == INDEXNOW and self._has_own_key(url):
            rules = self.rules(host)
            yield Candidate(provider, origin, None, rules.indexnow_key, rules.key_location)
        else:
            yield Candidate(provider, origin, None, self.indexnow_key)

    def _has_own_key(self, url: str) -> bool:
        rules = self.rules(host_of(url))
        in_folder = not rules.key_location or key_file.covers(rules.key_location, url)
        return bool(rules.indexnow_key) and in_folder

    def _eligible_prefixes(self, provider: EligibleProvider, origin: str) -> list[str]:
        """Anyone can add any site, so for the operator's credential a path needs a known owner."""
        rules = self.rules(host_of(origin))
        owned = provider.for_customers or provider.names_account or rules.verified
        marked = [origin + path for path in rules.marked_paths.split()] if owned else []
        marked += [] if provider.for_customers else provider.marked_pages.split()
        return [
            prefix for eligible_path in marked for prefix in eligible_paths.prefixes(eligible_path)
        ]

    def _read_coverage(self, hosts: set[str]) -> dict[str, list[Covered]]:
        by_host: dict[str, list[Covered]] = defaultdict(list)
        if not any(provider.adapter.needs_site for provider in self.set_up):
            return by_host
        joining = {provider.id for provider in self.set_up if provider.adapter.joins_twins}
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
    return next(filter((url + eligible_paths.END).startswith, bases))


def as_url(base: str) -> str:
    """A lane's base is an origin, or has a path."""
    return base if base.count("/") > 2 else f"{base}/"


def _is_installed(provider: EligibleProvider) -> bool:
    try:
        return bool(provider.adapter)
    except Refusal:
        logger.error(
            "Provider %s is passed over: kind %r is not installed", provider.id, provider.kind
        )
        return False
