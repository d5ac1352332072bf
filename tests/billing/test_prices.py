"""Prices by engine and by account, and providers' refunds passed on."""

from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.models import Role
from core.options import set_option
from imports import feeding
from providers.index_checks import reports
from providers.models import AwaitedReport, Provider
from submissions.models import Earning, Guarantee, Submission
from submissions.purge import purge
from tests.crawls.client import Crawler
from tests.crawls.site import Site, page
from tests.imports.support import previewed
from tests.support.accounts import AccountFactory, Api, error_of
from tests.support.concurrency import race
from tests.support.dispatch import drain

DEAR = [f"https://dear.example.com/{n}" for n in range(2)]


@pytest.fixture(autouse=True)
def google_costs_five(providers):
    set_option("google_price", 5)


def cost_of(api, urls, **more):
    """After checking that a dry run says the same."""
    shown = api.submit(urls, dry_run=True, **more).json()["data"]["credit_cost"]
    before = api.balance
    receipt = api.submit(urls, **more).json()["data"]
    assert shown == receipt["credit_cost"] == pytest.approx(before - api.balance)
    assert receipt["remaining_balance"] == api.balance
    return shown


def test_each_url_costs_what_its_own_engines_do(api, cheap):
    assert cost_of(api, DEAR + cheap) == 13

    rows = api.data("submissions")["submissions"]
    assert {row["url"]: row["credits_used"] for row in rows} == {
        **dict.fromkeys(DEAR, 5),
        **dict.fromkeys(cheap, 1),
    }


def test_named_engines_set_the_price_and_the_dearest_counts(api, cheap):
    set_option("bing_price", "0.25")

    assert cost_of(api, DEAR[:1], engines=["bing"]) == 0.25
    assert cost_of(api, DEAR[1:], engines=["bing", "google"]) == 5
    assert cost_of(api, cheap[:1]) == 1  # IndexNow reaches engines that have no price of their own.


def test_each_url_is_refunded_what_it_paid_whatever_the_price_is_now(api, providers, cheap):
    paid, _ = providers
    paid.dropped = {DEAR[0]}
    first = api.submit([*DEAR, cheap[0]]).json()["data"]["batch_id"]
    second = api.submit([f"{DEAR[0]}/b", *cheap[1:]]).json()["data"]["batch_id"]
    set_option("google_price", 9)

    assert api.post(f"batches/{second}/cancel").json()["data"]["refunded"] == 7
    drain()

    batch = api.data(f"batches/{first}", include="details")
    assert batch["credit_cost"] == 11
    assert (batch["refunded"], api.balance) == (5, 994)


def test_a_hold_sets_aside_the_most_and_gives_back_what_cheaper_urls_save(api, cheap):
    job = previewed(api.account, "\n".join(DEAR + cheap))

    assert api.post(f"imports/{job.pk}/confirm").json()["data"]["credit_cost"] == 25
    feeding.ADVANCING.run_due()

    assert api.balance == 987
    shown = api.data(f"imports/{job.pk}")
    assert (shown["charged"], shown["refunded"]) == (25, 12)


def test_an_import_charges_more_than_its_preview_only_when_that_is_agreed(api, providers):
    Provider.objects.filter(pk=providers[0].provider.pk).update(position=2)
    confirm = f"imports/{previewed(api.account, DEAR[0]).pk}/confirm"

    assert error_of(api.post(confirm, {"engines": ["google"]})) == (409, "COST_CHANGED")
    assert api.post(confirm, {"engines": ["google"], "max_cost": 5}).status_code == 200
    feeding.ADVANCING.run_due()

    assert api.balance == 995


def test_an_accounts_own_price_comes_before_its_agencys_and_that_before_the_option(audited, cheap):
    agency = AccountFactory(role=Role.RESELLER)
    customer, stranger = Api(AccountFactory(reseller=agency)), Api(AccountFactory())
    call_command("set_price", agency.name, "google_price", "4")
    call_command("set_price", agency.name, "url_price", "0.5")
    call_command("set_price", customer.account.name, "url_price", "0.75")

    assert cost_of(customer, [DEAR[0], cheap[0]]) == 4.75
    assert cost_of(stranger, [DEAR[0], cheap[0]]) == 6
    call_command("set_price", customer.account.name, "url_price", "")
    assert cost_of(customer, cheap[1:2]) == 0.5
    for name, value, cause in [("tea_price", "1", "no price"), ("url_price", "x", "not an amount")]:
        with pytest.raises(CommandError, match=cause):
            call_command("set_price", agency.name, name, value)


def test_a_crawl_and_its_submission_use_the_accounts_prices(api):
    call_command("set_price", api.account.name, "crawl_page_price", "0.25")
    with Site() as site:
        site.pages = {"/": page("/a"), "/a": page()}
        crawler = Crawler(api, site)
        crawl = crawler.run()
        assert crawler.spent == 0.5

        dry_run = crawler.act(crawl.id, "submit", dry_run=True).json()
        receipt = crawler.act(crawl.id, "submit").json()

    assert (dry_run["cost"], receipt["cost"], crawler.spent) == (10, 2, 2.5)
    assert list(Earning.objects.values_list("urls", "credits")) == [(2, 50)]


@pytest.mark.embedded_store
def test_prices_cost_a_submission_no_query(api, cheap):
    def statements(urls):
        with CaptureQueriesContext(connection) as made:
            assert api.submit(urls).status_code == 201
        return len([query for query in made if "core_option" not in query["sql"]])

    set_option("google_price", "")
    statements(cheap[:1])
    plain = statements(DEAR[:1])
    call_command("set_price", api.account.name, "google_price", "3")

    assert statements(DEAR[1:]) == plain


def await_reports(clock):
    clock.shift(timedelta(days=15))
    purge()
    assert not Submission.objects.exists()
    race(reports.FETCHING.run_due, reports.FETCHING.run_due)


def test_a_providers_refund_is_passed_on_once_even_after_the_rows_are_purged(
    clock, providers, cheap
):
    set_option("refund_unindexed", True)
    providers[0].indexed = {DEAR[0]}
    agency = Api(AccountFactory(role=Role.RESELLER))
    api = Api(AccountFactory(reseller=agency.account))
    api.submit(DEAR + cheap[:1])
    drain()
    before, awaited = api.balance, AwaitedReport.objects.get()
    set_option("refund_unindexed", False)
    providers[0].status = "refunded"

    await_reports(clock)
    awaited.due_at = timezone.now()
    awaited.save()
    reports.FETCHING.run_due()

    assert api.balance == agency.balance == before + 5
    assert [e["amount"] for e in api.data("ledger", kind="rebate")["entries"]] == [5]
    assert not Guarantee.objects.exists()


def test_without_the_option_a_url_that_was_not_indexed_stays_paid(clock, api, providers):
    api.submit(DEAR)
    drain()
    providers[0].status = "refunded"

    await_reports(clock)

    assert (api.balance, AwaitedReport.objects.count()) == (990, 0)
