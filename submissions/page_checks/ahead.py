"""A page check before paying, for as long as a request can wait. The rest is checked after."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import timedelta

from django.utils import timezone

from accounts.access.tenants import slow_request
from accounts.free_allowance.fetches import Share
from core.errors import InsufficientCredits
from core.urls import host_of
from providers.connections import proof
from sites import checking, inventory
from sites.looks import Look
from sites.verdicts import Verdict
from submissions import intake
from submissions.ordering.choosing import Chooser
from submissions.ordering.orders import CostRose, Order, Receipt
from submissions.page_checks import holding

SECONDS = 8
LOOK_LASTS = timedelta(hours=1)


def check(account_id: int, order: Order) -> tuple[Order, dict[str, Verdict]]:
    """The order less the pages that are held back, and the verdict on each of its new URLs.

    A paced order is left alone, since its pages need only be there on their day.
    """
    if order.pace or not order.check_pages:
        return order, {}
    verdicts = _verdicts(account_id, intake.preview(account_id, order).accepted, order.engines)
    held_back = {
        url: holding.reason(verdict) for url, verdict in verdicts.items() if verdict.holds_back
    }
    return replace(order, held_back=held_back), verdicts


def submit(account_id: int, order: Order, place: Callable[[Order], Receipt]) -> Receipt:
    """An order that costs too much as it stands may not, once its pages are checked."""
    try:
        return place(order)
    except (InsufficientCredits, CostRose):
        if not (checked := check(account_id, order)[0]).held_back:
            raise
    return place(checked)


def _verdicts(account_id: int, urls: Sequence[str], named: int) -> dict[str, Verdict]:
    """Asking again goes on with the pages that were not reached, then with those held back."""
    looks = inventory.looks(account_id, urls, timezone.now() - LOOK_LASTS)
    chooser = Chooser(account_id, named, lambda _: looks)
    doubted = [choice.url for choice in chooser.choose(urls) if not choice.send]
    with slow_request(account_id):
        seen = look_at(account_id, [url for url in urls if url not in looks] + doubted)
    for look in seen:
        looks[look.url] = Look(look.url) if look.worth_retrying else look
    return {choice.url: choice.verdict for choice in chooser.choose(urls)}


def look_at(account_id: int, urls: Sequence[str]) -> list[Look]:
    """One failed load is no verdict, so it is not stored. The check after paying tries again."""
    ends, seen = time.monotonic() + SECONDS, []

    def take(new: list[Look]) -> bool:
        seen.extend(new)
        checking.remember(account_id, [look for look in new if not look.worth_retrying])
        return time.monotonic() < ends

    look_unpaid(account_id, urls, take, finish_open=False)
    return seen


def look_unpaid(
    account_id: int, urls: Collection[str], take: checking.Take, *, finish_open: bool = True
) -> None:
    """Nothing has been ordered yet, so other people's hosts get the smaller allowance."""
    proved = proof.among(account_id, map(host_of, urls))
    checking.look_at_all(
        account_id, urls, take, finish_open=finish_open, share=Share.UNPROVED, proved=proved
    )
