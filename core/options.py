"""Settings that the operator changes while the service runs."""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, field, fields
from decimal import Decimal
from typing import Any, TypeVar

from django.db import transaction

from core.db import sql
from core.errors import Refusal
from core.models import Option
from core.money import parse_credits

CACHE_SECONDS = 1
BLOCKED_HOSTS_VERSION = "blocked_hosts_version"
YEAR = 366 * 86400
Number = TypeVar("Number", int, float)


def _between(kind: type[Number], low: Number, high: Number) -> Callable[[str], Number]:
    def parse(text: str) -> Number:
        try:
            if low <= (value := kind(text)) <= high:
                return value
        except ValueError:
            pass
        noun = "a whole number" if kind is int else "a number"
        raise Refusal(f"The value must be {noun} from {low:,} to {high:,}.")

    return parse


def _switch(text: str) -> bool:
    if text.lower() not in ("true", "on", "yes", "1", "false", "off", "no", "0"):
        raise Refusal("The value must be true or false.")
    return text.lower() in ("true", "on", "yes", "1")


def _price(text: str) -> int:
    if not 0 <= (price := parse_credits(text)) <= 1_000_000_00:
        raise Refusal("A price must be from 0 to 1,000,000 credits.")
    return price


def _price_or_none(text: str) -> int | None:
    return _price(text) if text else None


def _written_like(pattern: str, example: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if len(text) > 200 or not re.fullmatch(pattern, text):
            raise Refusal(f"Write it like {example}, in at most 200 characters.")
        return text

    return parse


def _address(path: str) -> Callable[[str], str]:
    return _written_like(r"(https?://[^\s/]\S*)?", f"https://example.com/{path}")


def _small_amount(text: str) -> Decimal:
    return Decimal(_written_like(r"[0-9]{1,6}(\.[0-9]{1,6})?", "0.019")(text))


def _option(default: str, parse: Callable[[str], Any], meaning: str) -> Any:
    metadata = {"default": default, "parse": parse, "meaning": meaning}
    return field(default=parse(default), metadata=metadata)


def _engine_price(engine: str) -> Any:
    meaning = f"Credits for a URL that is promised {engine}. Empty: url_price."
    return _option("", _price_or_none, meaning)


@dataclass(frozen=True)
class Options:
    """Prices are in hundredths."""

    rate_limit_per_minute: int = _option(
        "60", _between(int, 1, 10**9), "API v2 requests an account may make in any 60 seconds."
    )
    duplicate_window_seconds: float = _option(
        "60", _between(float, 0, YEAR), "For this long, a repeated URL is skipped free of charge."
    )
    minimum_batch_size: int = _option(
        "1", _between(int, 1, 10_000), "The fewest accepted URLs in one request."
    )
    maximum_batch_size: int = _option(
        "1000", _between(int, 1, 10_000), "The most entries in one request."
    )
    url_price: int = _option("1", _price, "Credits for one submitted URL.")
    google_price: int | None = _engine_price("Google")
    bing_price: int | None = _engine_price("Bing")
    yandex_price: int | None = _engine_price("Yandex")
    naver_price: int | None = _engine_price("Naver")
    seznam_price: int | None = _engine_price("Seznam")
    yep_price: int | None = _engine_price("Yep")
    baidu_price: int | None = _engine_price("Baidu")
    refund_unindexed: bool = _option(
        "false", _switch, "Where a provider refunds a URL that was never indexed, so do we."
    )
    retention_days: float = _option(
        "14", _between(float, 0, 36_500), "Finished submissions and crawls are kept this long."
    )
    queue_limit_seconds: float = _option(
        "86400", _between(float, 1, YEAR), "A URL that is overdue by this much fails, refunded."
    )
    lease_seconds: float = _option(
        "60", _between(float, 1, 3600), "A silent worker loses its job after this long."
    )
    retry_seconds: float = _option(
        "5", _between(float, 0, 3600), "The first wait after a failed attempt; it then doubles."
    )
    maximum_attempts: int = _option(
        "12", _between(int, 1, 100), "A URL fails, refunded, after this many attempts."
    )
    poll_seconds: float = _option(
        "30", _between(float, 0, 3600), "The first wait before asking a provider for its result."
    )
    index_check_hours: float = _option(
        "48",
        _between(float, 0, 8760),
        "A connected site's page is inspected this long after SUCCESS.",
    )
    index_check_price: int = _option("0.25", _price, "Credits for an index check from a provider.")
    maintenance: bool = _option("false", _switch, "Refuse everyone but admins. Workers go on.")
    self_sign_up: bool = _option("false", _switch, "Anyone may open an account.")
    front_page: bool = _option("false", _switch, "Strangers see a front page with your prices.")
    terms_url: str = _option("", _address("terms"), "Your terms, which a sign-up must accept.")
    privacy_url: str = _option("", _address("privacy"), "Your privacy notice.")
    trial_credits: int = _option("0", _price, "Given once for each verified email address.")
    api_access_after_purchase: bool = _option(
        "false", _switch, "An account's first purchase grants it API access."
    )
    crawl_page_price: int = _option("1", _price, "Credits for one crawled page.")
    rendered_page_price: int | None = _option(
        "", _price_or_none, "Credits for a page that a browser renders. Empty: crawl_page_price."
    )
    active_crawls: int = _option("3", _between(int, 0, 1000), "Crawls an account may run at once.")
    crawl_host_concurrency: int = _option(
        "8", _between(int, 1, 256), "Requests at once to one host, across all crawls."
    )
    free_fetches_per_day: int = _option(
        "1000000",
        _between(int, 0, 10**9),
        "Free fetches a day for a tenant that has had real credits.",
    )
    free_storage_mb: int = _option(
        "5000", _between(int, 0, 10**9), "MB of free storage for such a tenant."
    )
    starter_fetches_per_day: int = _option(
        "5000", _between(int, 0, 10**9), "Free fetches a day until then, and in a sandbox."
    )
    starter_storage_mb: int = _option(
        "20", _between(int, 0, 10**9), "MB of free storage until then, and in a sandbox."
    )
    buy_credits_url: str = _option(
        "",
        _address("shop?account={account}"),
        "Your own page for buying credits. {account} stands for the account's id.",
    )
    contact_email: str = _option(
        "",
        _written_like(r"([\w.+'-]+@[\w-]+(\.[\w-]+)+)?", "help@example.com"),
        "The address at which customers reach you.",
    )
    stripe_tax: bool = _option("true", _switch, "Stripe Tax adds tax to a pack's price.")
    currency: str = _option(
        "usd", _written_like("[a-z]{3}", "usd"), "That of providers' costs and of the margin."
    )
    credit_value: Decimal = _option(  # noqa: RUF009 - it is a field
        "0", _small_amount, "In the margin: what a credit is worth where none was bought."
    )

    blocked_hosts_version: str = ""  # No option, but stored and read with them.

    @property
    def render_surcharge(self) -> int:
        """What a rendered page costs above a plain one, or below it."""
        price = self.rendered_page_price
        return 0 if price is None else price - self.crawl_page_price


FIELDS: dict[str, Field[Any]] = {one.name: one for one in fields(Options) if one.metadata}
_cached: tuple[float, Options] | None = None


def current() -> Options:
    global _cached
    if (found := at_hand()) is None:
        _cached = (time.monotonic(), found := _load())
    return found


def at_hand() -> Options | None:
    """The options, unless reading them would take a query."""
    cached = _cached
    return cached[1] if cached and 0 <= time.monotonic() - cached[0] < CACHE_SECONDS else None


def forget() -> None:
    global _cached
    _cached = None


def set_option(name: str, value: object) -> None:
    set_options({name: value})


@transaction.atomic
def set_options(values: Mapping[str, object]) -> None:
    texts = {name: str(value).strip() for name, value in values.items()}
    for name, text in texts.items():
        if name not in FIELDS:
            raise Refusal(f"There is no option {name!r}. The options are: {', '.join(FIELDS)}.")
        try:
            FIELDS[name].metadata["parse"](text)
        except Refusal as refusal:
            raise Refusal(refusal.message, field=name) from None
    options = _load(**texts)
    if options.minimum_batch_size > options.maximum_batch_size:
        raise Refusal("minimum_batch_size cannot be above maximum_batch_size.")
    for name, text in texts.items():
        Option.objects.update_or_create(name=name, defaults={"value": text})
    transaction.on_commit(forget)


def _load(**changes: str) -> Options:
    texts = dict(sql.fetch_all("SELECT name, value FROM core_option")) | changes
    changed = {n: f.metadata["parse"](texts[n]) for n, f in FIELDS.items() if n in texts}
    return Options(**changed, blocked_hosts_version=texts.get(BLOCKED_HOSTS_VERSION, ""))
