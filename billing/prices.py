"""What an account pays: the price options, overlaid by its agency's figures and then its own."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from operator import attrgetter

import orjson
from django.db import transaction

from accounts import activity, ledger
from accounts.ledger import Payer
from accounts.models import Account
from core import options
from core.errors import Refusal
from core.money import format_credits
from core.options import Options

NAMES = [name for name in options.FIELDS if name.endswith("_price")]
_NOT_OF_ENGINES = ("url_price", "crawl_page_price", "rendered_page_price", "index_check_price")
_of_engines = attrgetter(*(name for name in NAMES if name not in _NOT_OF_ENGINES))


def of_payer(payer: Payer) -> Options:
    """Asks the database nothing, since an account's figures come with its lock."""
    found = options.current()
    for one in (payer.pool, payer):
        if one and one.prices:
            found = replace(found, **orjson.loads(one.prices))
    return found


def of_account(account_id: int) -> Options:
    agency, own = Account.objects.values_list("reseller__prices", "prices").get(pk=account_id)
    return replace(options.current(), **(agency or {}) | (own or {}))


def differ_by_engine(prices: Options) -> bool:
    return any(price is not None for price in _of_engines(prices))


def of_url(prices: Options, engines: Iterable[str]) -> int:
    """That of the dearest engine that it is promised."""
    own = (getattr(prices, f"{engine}_price") for engine in engines)
    return max((prices.url_price if one is None else one for one in own), default=prices.url_price)


@transaction.atomic
def set_prices(account: Account, texts: Mapping[str, str], actor: Account | None = None) -> bool:
    """An empty text removes the account's own figure. Say whether any has changed."""
    stored = orjson.loads(ledger.lock_payer(account.pk).prices or "{}")
    before = dict(stored)
    for name, text in texts.items():
        if name not in NAMES:
            raise Refusal(f"There is no price {name!r}. The prices are: {', '.join(NAMES)}.")
        try:
            price = options.FIELDS[name].metadata["parse"](text) if text.strip() else None
        except Refusal as refusal:
            raise Refusal(refusal.message, field=name) from None
        if price == stored.get(name):
            continue
        if price is None:
            del stored[name]
            activity.record(account, f"Removed its own {name}", actor)
        else:
            stored[name] = price
            activity.record(account, f"Set its {name} to {format_credits(price)}", actor)
    account.prices = stored or None
    account.save(update_fields=["prices"])
    return bool(stored != before)
