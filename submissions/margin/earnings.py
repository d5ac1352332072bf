"""The counters behind the margin, which change in the same transaction as what they count.

They come after usage in the lock order.
"""

from typing import Any

from django.utils import timezone

from billing import currencies
from core import options
from core.db import sql
from providers.models import BoughtCheck
from submissions.models import Earning

_TENANT = "coalesce(a.reseller_id, a.id)"
_PAID_FOR_A_HUNDREDTH = (
    "SELECT CAST(sum(net) AS double precision) / nullif(sum(credits - taken_back), 0)"
    f" FROM billing_purchase WHERE account_id = {_TENANT} AND currency = %s AND net > 0"
)
_ADD = (
    "INSERT INTO submissions_earning AS e"
    " (month, account_id, provider_id, urls, unindexed, credits, revenue)"
    f" SELECT %s, {_TENANT}, %s, %s, %s, %s, coalesce(({_PAID_FOR_A_HUNDREDTH}) * %s, %s)"
    " FROM accounts_account a WHERE a.id = %s AND NOT a.sandbox"
    " ON CONFLICT (month, account_id, provider_id) DO UPDATE SET"
    " urls = e.urls + excluded.urls, unindexed = e.unindexed + excluded.unindexed,"
    " credits = e.credits + excluded.credits, revenue = e.revenue + excluded.revenue"
)


def note(account_id: int, provider_id: int, urls: int, credits: int, unindexed: int = 0) -> None:
    current = options.current()
    counts = [timezone.now().date().replace(day=1), provider_id, urls, unindexed, credits]
    scale = credits / 10 ** currencies.places(current.currency)
    if_none_bought = float(current.credit_value) * credits / 100
    sql.write(_ADD, [*counts, current.currency, scale, if_none_bought, account_id])


def note_crawl(account_id: int, pages: int, credits: int) -> None:
    if pages:
        note(account_id, Earning.CRAWLS, pages, credits)


def note_check(check: BoughtCheck, credits: int, **_: Any) -> None:
    """It counts no URL, since a provider's cost is that of submitting one."""
    if credits and check.provider_id:
        note(check.account_id, check.provider_id, 0, credits)
