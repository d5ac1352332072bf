"""One page, at once. It is opened and billed as a crawl's page is, and nothing of it is stored."""

import asyncio
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from typing import NamedTuple

from django.db import transaction

from accounts import holds, ledger
from accounts.access.principals import Principal
from accounts.access.tenants import tenant_of
from accounts.free_allowance import fetches
from accounts.models import Purpose
from billing import prices
from core.db import packing
from core.errors import Forbidden, RateLimited
from core.jobs import web
from core.jobs.shares import Shares
from crawls import credits, starting
from crawls.engine import scope
from crawls.engine.visits import Entry, Page, Visitor
from crawls.errors import KeyReused
from crawls.models import BILLED, PaidScrape
from crawls.parameters import ScrapeParameters, start_url
from fetching import loop
from fetching.fetcher import Fetcher
from fetching.html.parser import Unreadable
from fetching.html.parser_process import Wanted
from fetching.pages import PageLoader, RenderRefused
from fetching.rendering.modes import Render
from fetching.throttle import Postponed
from submissions.margin import earnings

SECONDS = 55
MAX_REPEATS = 10
BROWSER_PATIENCE_SECONDS = 10

# A browser takes far more memory than a web thread does.
_browsers = Shares(4, 2)
_counting = threading.Lock()


class HostCoolingDown(RateLimited):
    def __init__(self, until: float) -> None:
        seconds = max(1, round(until - time.time()))
        super().__init__(seconds)
        self.message = (
            f"The site asks crawlers to slow down. Nothing was charged. Try again in {seconds} s."
        )


class Scrape(NamedTuple):
    page: Page
    content: str | None
    cost: int
    replayed: bool


def scrape(principal: Principal, parameters: ScrapeParameters, idempotency_key: str = "") -> Scrape:
    """The page is paid for once it has loaded, and handed over only then, so no hold is needed.

    A repeat of a call that was paid for opens the page again, free.
    """
    account_id, url = principal.account_id, start_url(parameters.url)
    principal.hosts.require_urls([url])
    with transaction.atomic():
        payer = _lock_payer(principal)
        own, tenant = prices.of_payer(payer), tenant_of(account_id)
        price, rendered_price = own.crawl_page_price, own.crawl_page_price + own.render_surcharge
        if not (earlier := _repeat(account_id, parameters, idempotency_key)):
            least = rendered_price if parameters.render == Render.ALWAYS else price
            credits.check_page_price(least, parameters.max_cost)
            holds.require(payer, least)
    fetches.require(account_id)  # Since a page that fails is free.
    paid, most = 0, payer.available
    if parameters.max_cost is not None:
        most = min(most, parameters.max_cost)
    with web.slow_request(tenant):
        starting.check_address(url)
        try:
            opening = _Opening(principal, tenant, bool(earlier) or most >= rendered_price)
            page = loop.run(opening.run(url, parameters))
            content = packing.decompress(page.content) if page.content else None
            cost = rendered_price if page.rendered else price
            if page.outcome in BILLED and cost and not earlier:
                earlier = _charge(principal, cost, parameters, idempotency_key)
                paid = 0 if earlier else cost
        except RenderRefused:
            credits.check_page_price(rendered_price, parameters.max_cost)
            ledger.require(payer, rendered_price)
            raise
        finally:
            # Also when it ends in a refusal, which could otherwise be repeated without bound.
            if not paid or payer.sandbox:
                fetches.count(account_id)
    if not (page.content or page.problem):
        page.problem = f"it is no web page, but {page.media_type}"
    return Scrape(page, content, earlier.cost if earlier else paid, bool(earlier))


@transaction.atomic
def _charge(
    principal: Principal, cost: int, parameters: ScrapeParameters, key: str
) -> PaidScrape | None:
    """Unless a call with the same key has paid while the page loaded. That one is returned."""
    payer = _lock_payer(principal)
    if earlier := _repeat(payer.id, parameters, key):
        return earlier
    ledger.charge(payer, Purpose.SCRAPE, cost, 1)
    earnings.note_crawl(payer.id, 1, cost)
    if key:
        PaidScrape.objects.create(
            account_id=payer.id,
            idempotency_digest=starting.digest(key),
            fingerprint=starting.digest(asdict(parameters)),
            cost=cost,
        )
    return None


def _repeat(account_id: int, parameters: ScrapeParameters, key: str) -> PaidScrape | None:
    """Count a repeat of the scrape that has this key, if one has. The caller holds the account."""
    if not key:
        return None
    keyed = PaidScrape.objects.filter(account=account_id, idempotency_digest=starting.digest(key))
    if earlier := keyed.first():
        if earlier.fingerprint != starting.digest(asdict(parameters)):
            raise KeyReused("This Idempotency-Key paid for another scrape. Use a new key.")
        if earlier.repeats >= MAX_REPEATS:
            raise KeyReused(
                f"This scrape has been repeated {MAX_REPEATS} times. Order it anew, which in the"
                " API takes a new key."
            )
        keyed.update(repeats=earlier.repeats + 1)
    return earlier


def _lock_payer(principal: Principal) -> ledger.Payer:
    payer = ledger.lock_payer(principal.account_id, principal.key_id)
    if not payer.is_active:
        raise Forbidden("This account is suspended.")
    return payer


class _Opening:
    def __init__(self, principal: Principal, tenant: int, can_pay_to_render: bool) -> None:
        self.principal, self.tenant, self.can_pay_to_render = principal, tenant, can_pay_to_render
        self.has_browser = False

    async def run(self, url: str, parameters: ScrapeParameters) -> Page:
        entry, may_follow = Entry(0, 0, url, kept=True), scope.near_start(url, self.principal.hosts)
        wanted = Wanted(parameters.output_format, parameters.main_content)
        try:
            async with (
                Fetcher() as fetcher,
                PageLoader(fetcher, self.principal.account_id, parameters.render) as loader,
                asyncio.timeout(SECONDS),
            ):
                return await Visitor(loader, wanted).visit(entry, url, may_follow, self._may_render)
        except TimeoutError:
            return Page.failed(entry, f"it did not load within {SECONDS} seconds")
        except Unreadable:
            return Page.failed(entry, "we could not read it")
        except Postponed as postponed:
            raise HostCoolingDown(postponed.until) from None
        finally:
            if self.has_browser:
                with _counting:
                    _browsers.give_back(self.tenant)

    async def _may_render(self) -> bool:
        if not self.can_pay_to_render:
            return False
        with suppress(TimeoutError):
            async with asyncio.timeout(BROWSER_PATIENCE_SECONDS):
                while not self._take_browser():
                    await asyncio.sleep(0.05)
                return True
        raise web.TooManyAtOnce

    def _take_browser(self) -> bool:
        with _counting:
            if not self.has_browser and _browsers.has_room(self.tenant):
                _browsers.take(self.tenant)
                self.has_browser = True
        return self.has_browser
