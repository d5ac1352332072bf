"""What URLs cost, by the engines that they are promised.

A charge has one unit price, that of its dearest URL. Each cheaper URL has a discount.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from billing import prices
from core.options import Options
from core.urls import host_of, origin_of
from providers import engines
from providers.adapter import Action
from providers.routing.eligible_providers import EligibleProviders, base_among


class Quote(NamedTuple):
    unit_price: int
    size: int
    discounts: Mapping[int, int] = {}  # By a URL's position.

    @property
    def discount(self) -> int:
        return sum(self.discounts.values())

    @property
    def cost(self) -> int:
        return self.unit_price * self.size - self.discount

    def price_at(self, position: int) -> int:
        return self.unit_price - self.discounts.get(position, 0)


def quote(
    price_list: Options,
    eligible: EligibleProviders,
    action: str,
    named: int,
    urls: Sequence[str],
    held_at: int | None = None,
) -> Quote:
    """`held_at` is the unit price of the hold that pays, above which no URL goes."""
    if not prices.differ_by_engine(price_list):
        return Quote(price_list.url_price if held_at is None else held_at, len(urls))
    if promise := named or eligible.promise_everywhere(action):
        each = [_price(price_list, promise)] * len(urls)
    else:
        each = _by_route(price_list, eligible, action, urls)
    unit_price = max(each, default=0) if held_at is None else held_at
    cheaper = {n: unit_price - price for n, price in enumerate(each) if price < unit_price}
    return Quote(unit_price, len(urls), cheaper)


def highest(account_id: int, named: int = 0) -> int:
    """The most that a URL of the account can cost now, which a hold sets aside for each."""
    return span(account_id, named)[1]


def span(account_id: int, named: int = 0) -> tuple[int, int]:
    """The least and the most."""
    price_list = prices.of_account(account_id)
    promises = [named]
    if not named and prices.differ_by_engine(price_list):
        promises = []
        for provider in EligibleProviders(account_id).set_up:
            if Action.UPDATE in provider.adapter.actions:
                promises.append(provider.reaches)
                if provider.serves_any_url:
                    break
        else:
            promises.append(0)  # For a URL that no provider serves.
    found = [_price(price_list, promise) for promise in promises]
    return min(found), max(found)


def _price(price_list: Options, promise: int) -> int:
    return prices.of_url(price_list, engines.names(promise))


def _by_route(
    price_list: Options, eligible: EligibleProviders, action: str, urls: Sequence[str]
) -> list[int]:
    origins = set(map(origin_of, urls))
    eligible.load(map(host_of, origins))
    by_base = {
        origin: {b: _price(price_list, eligible.promise(b, action)) for b in eligible.bases(origin)}
        for origin in origins
    }
    return [(bases := by_base[origin_of(url)])[base_among(bases, url)] for url in urls]
