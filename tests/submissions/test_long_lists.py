"""What a client needs to send one list in several requests."""

from datetime import timedelta
from unittest import mock

import time_machine
from django.utils import timezone

from core.options import set_option
from submissions import intake
from submissions.ordering import screening
from submissions.ordering.orders import Order
from tests.support.sitemaps.fixtures import account  # noqa: F401 - a sandbox, which needs no provider

A, B = "https://example.com/a", "https://example.com/b"


def test_a_later_part_skips_what_an_earlier_one_sent_however_long_ago(api):
    set_option("duplicate_window_seconds", 0)
    began_at = api.submit([A]).json()["data"]["batch"]["created_at"]
    part = ["HTTPS://Example.com:443/a#top", B]

    sent = api.submit(part, "list:2", skip_sent_since=began_at).json()["data"]
    again = api.submit(part, "list:2").json()["data"]

    assert (sent["duplicates"], again["replayed"], api.balance) == ([A], True, 998)


def test_one_search_finds_the_recent_and_the_earlier_each_with_its_reason(api):
    began_at = timezone.now()
    api.submit([A])
    with time_machine.travel(timezone.now() + timedelta(minutes=2)):
        api.submit([B])
        with mock.patch.object(screening, "sent_before", wraps=screening.sent_before) as search:
            shown = intake.preview(api.account.pk, Order([A, B], skip_sent_since=began_at))

    assert shown.duplicates == [(A, screening.SENT_SINCE), (B, screening.RECENT)]
    assert search.call_count == 1


def test_prices_are_the_accounts_own(api):
    set_option("rendered_page_price", "4")
    api.account.prices = {"url_price": 50}
    api.account.save(update_fields=["prices"])

    assert api.data("prices") == {"url": 0.5, "crawl_page": 1, "rendered_page": 4}
    assert api.submit([A, B], max_cost=0.99).json()["error"]["details"]["credit_cost"] == 1
