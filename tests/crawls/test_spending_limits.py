"""A crawl's and a scrape's `max_cost`, and a scrape's Idempotency-Key."""

import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from core.options import set_option
from crawls import scraping
from crawls.models import PaidScrape
from crawls.purge import purge
from tests.crawls.client import problem
from tests.crawls.site import HTML, page
from tests.fetching.rendering.sites import shell
from tests.support.accounts import AccountFactory, Api
from tests.support.concurrency import race
from tests.support.stand_in import Answer

PATHS = [f"/{number}" for number in range(40)]


def scrape(api, url, key="tea", **body):
    return api.post("/v1/scrape", {"url": url, **body}, headers={"Idempotency-Key": key})


@pytest.mark.parametrize(("max_cost", "spent"), [(1.5, 1.5), (7, 6), (30, 30)])
def test_a_crawl_ends_with_its_results_at_its_max_cost(crawler, site, max_cost, spent):
    set_option("crawl_page_price", "1.5")
    site.pages = {"/": page(*PATHS), **dict.fromkeys(PATHS, page())}

    crawl = crawler.run(max_cost=max_cost)

    assert (crawl.ending, crawl["max_cost"]) == (("completed", "max_cost"), max_cost)
    assert (crawl["cost"], crawler.spent, len(crawl.paths)) == (spent, spent, 40)


def test_a_max_cost_that_just_covers_a_crawl_cuts_nothing_short(crawler, site):
    site.pages = {"/": page(*PATHS), **dict.fromkeys(PATHS, page())}

    assert crawler.run(max_cost=41).ending == ("completed", None)
    assert problem(crawler.post(max_cost=0.99)) == (409, "cost_changed")
    assert problem(crawler.post(max_cost="a lot")) == (422, "invalid_parameter")
    assert crawler.spent == 41


@pytest.mark.browser
def test_rendering_counts_towards_a_crawls_max_cost(crawler, site):
    set_option("rendered_page_price", "5")
    site.pages = {"/": page(*PATHS[:6]), **dict.fromkeys(PATHS, shell())}

    crawl = crawler.run(max_cost=17)

    assert crawl.ending == ("completed", "max_cost")
    assert 11 <= crawler.spent == crawl["cost"] <= 17


def test_a_scrape_above_its_max_cost_is_neither_fetched_nor_charged(api, site):
    assert problem(scrape(api, site.at(), max_cost=0.5)) == (409, "cost_changed")
    assert (site.calls, api.balance) == ([], 1000)


def test_a_repeated_scrape_is_free_even_when_the_first_took_the_last_credit(audited, site):
    api, site.pages["/"] = Api(AccountFactory(credits=1)), Answer(200, "<p>Tea", HTML)

    first, again = (scrape(api, site.at()).json() for _ in range(2))

    assert (first["replayed"], again) == (False, first | {"replayed": True})
    assert api.balance == 0
    assert problem(scrape(api, site.at("/other"))) == (422, "idempotency_key_reused")
    assert problem(scrape(api, site.at(), key="another")) == (402, "payment_required")


def test_two_scrapes_that_load_at_once_under_one_key_pay_once(api, site):
    both_open = threading.Barrier(2)
    site.pages["/"] = lambda call: (both_open.wait(20), Answer(200, "<p>Tea", HTML))[1]

    answers = race(*[lambda: scrape(api, site.at()).json()] * 2)

    assert sorted(answer["replayed"] for answer in answers) == [False, True]
    assert api.balance == 999


def test_a_key_buys_only_so_many_repeats_and_goes_with_the_purge(api, site, monkeypatch):
    monkeypatch.setattr(scraping, "MAX_REPEATS", 1)
    site.pages["/"] = Answer(200, "<p>Tea", HTML)

    assert [scrape(api, site.at()).status_code for _ in range(3)] == [200, 200, 422]
    PaidScrape.objects.update(created_at=timezone.now() - timedelta(days=15))
    purge()

    assert (scrape(api, site.at()).json()["replayed"], api.balance) == (False, 998)
