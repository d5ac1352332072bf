from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.models import Role
from core.options import set_option
from providers.index_checks import reports
from submissions.margin.report import Margin
from submissions.models import Earning
from tests.billing.support import buy
from tests.dashboard.admin.support import fill_in
from tests.support.accounts import AccountFactory, Api
from tests.support.dispatch import drain
from tests.support.pages import csv_rows, signed_in, text_of
from tests.support.stand_in import Answer, StandIn

PAGE = "/admin/submissions/earning/"
DEAR = [f"https://dear.example.com/{n}" for n in range(100)]


@pytest.fixture
def staff(audited):
    return signed_in(AccountFactory(role=Role.ADMIN))


def figures(lines):
    return [(one.urls, round(one.revenue, 4), round(one.cost, 4)) for one in lines]


def enter_cost(staff, provider, per_url):
    page = fill_in(
        staff, "/admin/submissions/providercost/add/", provider=provider.pk, per_url=per_url
    )
    assert "added successfully" in text_of(page)


def test_revenue_cost_and_margin_by_month_provider_and_customer(stripe, providers, cheap, clock):
    paid, _ = providers
    set_option("google_price", 5)
    set_option("refund_unindexed", True)
    set_option("credit_value", "0.01")
    agency = Api(AccountFactory(role=Role.RESELLER, credits=0, name="agency"))
    buy(stripe, agency)  # 0.019 a credit.
    customer, invoiced = Api(AccountFactory(reseller=agency.account)), Api(AccountFactory())
    paid.dropped, paid.indexed = {DEAR[0]}, set(DEAR[10:])
    customer.submit(DEAR[:51] + cheap)
    invoiced.submit(DEAR[90:])
    Api(AccountFactory(sandbox=True)).submit(DEAR)
    drain()
    staff, first = signed_in(AccountFactory(role=Role.ADMIN)), timezone.now().date().replace(day=1)
    assert "Enter its cost" in text_of(staff.get(PAGE))

    enter_cost(staff, paid.provider, "0.04")

    margin = Margin(first)
    assert figures(margin.by_provider()) == [(60, 5.25, 2.4), (3, 0.057, 0)]
    assert figures(margin.by_customer()) == [(53, 4.807, 2), (10, 0.5, 0.4)]
    assert "19.00 USD 63 303 5.31 at least 2.40 2.91 55%" in text_of(staff.get(PAGE))
    assert [bool(line.lacks_cost) for line in margin.by_customer()] == [True, False]
    exported = csv_rows(staff.get(PAGE, {"format": "csv"}))[0]
    assert (exported["account"], exported["margin"]) == ("agency", "2.807")

    paid.status = "refunded"
    clock.shift(timedelta(days=15))
    reports.FETCHING.run_due()  # Nine were never indexed, and both sides are refunded.
    clock.shift(timedelta(days=20))
    enter_cost(signed_in(AccountFactory(role=Role.ADMIN)), paid.provider, "1")
    assert figures(Margin(timezone.now().date().replace(day=1)).by_month()) == [(63, 4.452, 2.04)]


def test_the_page_reads_counters_that_do_not_grow_with_urls(api, providers, staff):
    for start in range(0, 100, 25):
        api.submit(DEAR[start : start + 25])
        drain()

    with CaptureQueriesContext(connection) as made:
        assert "Write a month like" in text_of(staff.get(PAGE, {"month": "soon"}))

    assert list(Earning.objects.values_list("urls", flat=True)) == [100]
    growing = ("_submission", "_batch", "_ledgerentry", "_delivery", "_usage", "_charge")
    assert [q["sql"] for q in made if any(f'{table}"' in q["sql"] for table in growing)] == []


def test_a_scrape_is_revenue_too(api):
    set_option("credit_value", "0.5")
    page = Answer(200, "<title>Hats</title><p>Hats</p>", {"Content-Type": "text/html"})
    with StandIn(lambda call: Answer(404) if "robots" in call.path else page) as site:
        assert api.post("/v1/scrape", {"url": site.origin()}).status_code == 200

    assert figures(Margin(timezone.now().date().replace(day=1)).by_provider()) == [(1, 0.5, 0)]
