"""How much a crawl sets aside, and how it waits for credits that another job has set aside."""

import time
from collections.abc import Collection

from django.db.models import BooleanField, ExpressionWrapper, Q

from accounts import holds
from accounts.access import budgets
from accounts.access.hosts import EVERY_HOST, Hosts
from core.money import format_credits
from crawls.errors import CostChanged
from crawls.models import Crawl, CrawlSubmission

SECONDS_AHEAD = 20
LARGEST_BLOCK = 5000
WAIT = "waits_for_credits"  # Among a crawl's notes: since when, and for how much.
NOT_SUBMITTED = "not_submitted"  # Among them too: why its submission waited in vain.
RAN_OUT = "The credits ran out. Add some, and start a new crawl."


def key_hosts(crawl: Crawl) -> Hosts:
    """Those of the named key that pays for it."""
    return budgets.read(key_id).hosts if (key_id := crawl.charge.key_id) else EVERY_HOST


def why_short(crawl: Crawl, amount: int) -> str:
    budget = budgets.read(key_id) if (key_id := crawl.charge.key_id) else None
    if budget is None or budget.limit(amount) == amount:
        return RAN_OUT
    if not budget.works:
        return f"The key “{budget.name}”, which started this crawl, is revoked or has expired."
    return f"The key “{budget.name}” has reached its spending cap. Raise it, and start a new crawl."


def check_page_price(price: int, max_cost: int | None) -> None:
    if max_cost is not None and price > max_cost:
        raise CostChanged(
            f"This page costs {format_credits(price)} credits, more than the maximum of"
            f" {format_credits(max_cost)}. Nothing was charged."
        )


def within_max_cost(crawl: Crawl, units: int, price: int) -> int:
    """How many of so many more units its hold may take."""
    if crawl.max_cost is None or price <= 0:
        return units
    held = crawl.pages_held * crawl.charge.unit_price
    held += crawl.surcharges_held * crawl.render_surcharge
    return min(units, (crawl.max_cost - held) // price)


def pages_in_sight(pages_read: int, seconds: float, at_once: int) -> int:
    """What it will open soon, at the pace that it has had for so many seconds."""
    at_its_pace = int(pages_read * SECONDS_AHEAD / max(1, seconds))
    return min(max(at_its_pace, 2 * at_once), LARGEST_BLOCK)


def has_come_back(crawl: Crawl) -> bool:
    return holds.can_afford(crawl.account_id, crawl.notes[WAIT][1], crawl.charge.key_id)


def may_come_back(crawl: Crawl, amount: int) -> bool:
    since, _ = crawl.notes.get(WAIT, (time.time(), 0))
    return holds.is_worth_waiting(crawl.charge, amount, since)


def must_go_on_waiting(crawl: Crawl) -> bool:
    """Asked before a slice, which would first have to load all that the crawl has found."""
    if WAIT not in crawl.notes or has_come_back(crawl):
        return False
    return may_come_back(crawl, crawl.notes[WAIT][1])


@holds.user
def _spent(charge_ids: Collection[int]) -> dict[int, holds.Use]:
    waits = ExpressionWrapper(Q(notes__has_key=WAIT) | Q(account__is_active=False), BooleanField())
    crawls = Crawl.objects.filter(charge__in=charge_ids).select_related("charge").defer("notes")
    uses = {c.charge_id: holds.Use(c.cost, c.waits) for c in crawls.annotate(waits=waits)}
    submissions = CrawlSubmission.objects.filter(charge__in=charge_ids)
    for charge_id, count, price in submissions.values_list(
        "charge", "submitted", "charge__unit_price"
    ):
        uses[charge_id] = holds.Use(count * price)
    return uses
