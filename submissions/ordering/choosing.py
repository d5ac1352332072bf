"""Which of some URLs are worth a credit, by the verdict for the engines that each is promised."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from django.utils import timezone

from core.urls import host_of, origin_of
from fetching.links import key_of
from providers import engines
from providers.adapter import Action
from providers.routing.eligible_providers import EligibleProviders, base_among
from sites import inventory
from sites.looks import Look
from sites.verdicts import Cause, Verdict, judge

LOOK_LASTS = timedelta(days=7)  # An older one counts as none, since the page may be mended.
MAX_STAND_INS = 10  # In a row: as many redirects as Google follows.

# Gives what is known of some URLs.
Looks = Callable[[Collection[str]], Mapping[str, Look]]
# Whether a page, the second, may be sent in the place of the first.
MayStandIn = Callable[[str, str], bool]


class Choice(NamedTuple):
    url: str
    verdict: Verdict
    send: str = ""  # The URL itself, the one that stands for it, or none.
    unchecked: bool = False  # Of what is sent.


def recent_looks(account_id: int) -> Looks:
    return lambda urls: inventory.looks(account_id, urls, timezone.now() - LOOK_LASTS)


def on_same_site(url: str, other: str) -> bool:
    return host_of(url).removeprefix("www.") == host_of(other).removeprefix("www.")


class Chooser:
    """`named` are the engines that the order names. Without `may_stand_in`, nothing stands in."""

    def __init__(
        self, account_id: int, named: int, looks: Looks, may_stand_in: MayStandIn | None = None
    ) -> None:
        self.looks, self.may_stand_in = looks, may_stand_in
        self.eligible = EligibleProviders(account_id)
        self.promised = named or self.eligible.promise_everywhere(Action.UPDATE)

    def choose(self, urls: Sequence[str]) -> list[Choice]:
        """One for each URL, in order. Several may send the same page."""
        verdicts = self._judge(urls)
        found = dict(verdicts)
        for _ in range(MAX_STAND_INS if self.may_stand_in else 0):
            found = self._judge({v.stand_in for v in found.values()} - verdicts.keys() - {""})
            verdicts |= found
        return [self._choice(url, verdicts) for url in urls]

    def _judge(self, urls: Collection[str]) -> dict[str, Verdict]:
        if not urls:
            return {}
        looks = self.looks(urls)
        promised = self._promises(looks)
        unseen = dict.fromkeys(urls, judge(Look("")))
        return unseen | {url: judge(look, promised[url]) for url, look in looks.items()}

    def _promises(self, urls: Iterable[str]) -> dict[str, list[str]]:
        if self.promised:
            return dict.fromkeys(urls, engines.names(self.promised))
        origins = set(map(origin_of, urls))
        self.eligible.load(map(host_of, origins))
        bases = {origin: self.eligible.bases(origin) for origin in origins}
        names = {
            base: engines.names(self.eligible.promise(base, Action.UPDATE))
            for each in bases.values()
            for base in each
        }
        return {url: names[base_among(bases[origin_of(url)], url)] for url in urls}

    def _choice(self, url: str, verdicts: Mapping[str, Verdict]) -> Choice:
        trail = [url]
        while (verdict := verdicts[trail[-1]]).holds_back:
            other = verdict.stand_in
            if not (self.may_stand_in and other in verdicts and self.may_stand_in(url, other)):
                return Choice(url, verdicts[url])
            if other in trail or _is_misspelt_canonical(trail[-1], verdicts):
                # Its canonical leads nowhere, so an engine settles on a page that loads.
                circle = trail[trail.index(other) :] if other in trail else trail[-1:]
                loading = [u for u in circle if verdicts[u].cause == Cause.CANONICAL_ELSEWHERE]
                return Choice(url, verdicts[url], min(loading, default=""))
            trail.append(other)
        return Choice(url, verdicts[url], trail[-1], verdict.cause == Cause.UNCHECKED)


def _is_misspelt_canonical(url: str, verdicts: Mapping[str, Verdict]) -> bool:
    """It names another spelling of the page, which has not been seen to load."""
    cause, _, other = verdicts[url]
    doubtful = verdicts[other].cause in (Cause.UNCHECKED, Cause.BROKEN)
    return cause == Cause.CANONICAL_ELSEWHERE and doubtful and key_of(other) == key_of(url)
