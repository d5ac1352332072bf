"""Starting a crawl."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict

from django.db import transaction
from django.utils import timezone

from accounts import holds, ledger
from accounts.access import blocked_hosts, budgets
from accounts.access.tenants import slow_request
from accounts.free_allowance import fetches
from accounts.models import Account, Purpose
from billing import prices
from core import options
from core.errors import Forbidden
from core.http import addresses
from core.jobs import tasks
from core.urls import host_of
from crawls import credits
from crawls.engine import scope
from crawls.errors import InvalidStartUrl, KeyReused, TooManyCrawls
from crawls.models import Crawl, Found, Plan, Status
from crawls.parameters import Parameters, start_url
from fetching.rendering.modes import Render

TASK = "crawls.run"
FIRST_BLOCK = 10
_LATER_DEFAULTS = {
    "render": Render.AUTO,
    "main_content": False,
    "include_start": False,
    "max_cost": None,
}


def start(
    account_id: int, parameters: Parameters, idempotency_key: str = "", key_id: int | None = None
) -> Crawl:
    """Set credits aside for the first pages and queue the crawl, or refuse and do nothing."""
    url = start_url(parameters.url)
    host = scope.Site(url).name
    if key_id:  # Before a replay shows anything of another host.
        budgets.read(key_id).hosts.require([host])
    key = digest(idempotency_key) if idempotency_key else ""
    fingerprint = _fingerprint(parameters) if key else ""
    if earlier := _replay(account_id, key, fingerprint):
        return earlier
    with slow_request(account_id):
        check_address(url)
    with transaction.atomic():
        payer = ledger.lock_payer(account_id, key_id)
        if earlier := _replay(account_id, key, fingerprint):
            return earlier
        if not payer.is_active:
            raise Forbidden("This account is suspended.")
        _check_room(account_id)
        fetches.require(account_id)
        settings = prices.of_payer(payer)
        price, surcharge = settings.crawl_page_price, settings.render_surcharge
        least = max(price, price + surcharge) if parameters.render == Render.ALWAYS else price
        # Never more than a part of a small balance, so that another crawl can start beside it.
        pages = min(parameters.max_pages, FIRST_BLOCK, max(1, payer.available // (4 * price or 1)))
        credits.check_page_price(least, parameters.max_cost)
        if parameters.max_cost is not None and price:
            pages = min(pages, parameters.max_cost // price)
        if holds.require_in_sight(payer, least):
            pages = 0  # It waits for what other jobs have set aside.
        crawl = Crawl.objects.create(
            account_id=account_id,
            host=host,
            idempotency_digest=key,
            fingerprint=fingerprint,
            charge_id=ledger.charge(payer, Purpose.CRAWL, price, pages, hold=True),
            pages_held=pages,
            items_found=int(parameters.include_start),
            render_surcharge=surcharge,
            due_at=timezone.now(),
            **asdict(parameters),
        )
        Found.objects.create(
            crawl=crawl, number=0, url=url, depth=0, plan=Plan.OPEN, kept=crawl.include_start
        )
        tasks.wake(TASK)
    return crawl


def _fingerprint(parameters: Parameters) -> str:
    """A later parameter counts only away from its default, so that stored keys keep working."""
    values = asdict(parameters)
    for name, default in _LATER_DEFAULTS.items():
        if values[name] == default:
            del values[name]
    return digest(values)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _replay(account_id: int, key: str, fingerprint: str) -> Crawl | None:
    if not key:
        return None
    keyed = Crawl.objects.filter(account=account_id, expired=False, idempotency_digest__gt="")
    crawl = keyed.filter(idempotency_digest=key).first()
    if crawl and crawl.fingerprint != fingerprint:
        raise KeyReused(f"This Idempotency-Key started {crawl} with another body. Use a new key.")
    return crawl


def check_address(url: str) -> None:
    """A name that does not resolve is let through: the crawl then says so."""
    blocked_hosts.refuse(url)
    with suppress(OSError):
        try:
            addresses.resolve(host_of(url))
        except addresses.PrivateAddress:
            raise InvalidStartUrl("Its host leads to a private address.") from None


def _check_room(account_id: int) -> None:
    limit = Account.objects.values_list("active_crawls", flat=True).get(pk=account_id)
    if limit is None:
        limit = options.current().active_crawls
    unfinished = Crawl.objects.filter(account_id=account_id, due_at__isnull=False)
    if unfinished.filter(status=Status.RUNNING).count() >= limit:
        raise TooManyCrawls(
            f"This account may run {limit} crawls at once. Wait for one to end, or stop one."
        )
