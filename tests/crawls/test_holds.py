"""A crawl sets aside little, shows it, and does not make another job fail by it."""

import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.utils import timezone

from accounts import ledger
from crawls.models import Crawl
from crawls.tasks import CRAWLING
from imports.tasks import READING_FILES
from tests.crawls.client import Crawler, problem
from tests.crawls.site import Site, Stall, page, tree
from tests.support.accounts import AccountFactory, Api
from tests.support.pages import signed_in, text_of
from tests.support.sitemaps.documents import urlset
from tests.support.stand_in import Answer
from tests.support.stores import wait_until
from watches import resuming
from watches.rounds import WATCHING

pytestmark = pytest.mark.usefixtures("audited")


@contextmanager
def slow_crawl(account_api):
    """It has 900 pages in sight and is stuck on the first of them. It is stopped afterwards."""
    stall = Stall(Answer(403))
    paths = [f"/{number}" for number in range(900)]
    with Site({"/": page(*paths)} | dict.fromkeys(paths, stall)) as site:
        crawler = Crawler(account_api, site)
        crawl_id = crawler.start(url=site.at("/", "slow.example.com"), max_pages=100_000)
        lease = CRAWLING.claim(public_id=crawl_id)
        worker = threading.Thread(target=lambda: (CRAWLING.run(lease), connection.close()))
        worker.start()
        try:
            assert stall.reached.wait(60)
            wait_until(lambda: Crawl.objects.get(public_id=crawl_id).pages_billed)
            yield
        finally:
            crawler.act(crawl_id, "stop")
            stall.release.set()
            worker.join()


def later(**span):
    return time_machine.travel(timezone.now() + timedelta(**span))


def test_a_slow_crawl_leaves_the_balance_to_a_second_and_shows_what_it_holds(site):
    api = Api(AccountFactory(credits=800))
    site.pages = tree(40)
    with slow_crawl(api):
        assert Crawler(api, site).run().ending == ("completed", None)
        shown = api.data("balance", include="details")
        assert 8 <= shown["set_aside"] <= 40
        assert shown["balance"] + shown["set_aside"] == 800 - 40 - 1
        assert api.data("balance", other="ignored").keys() == {"account_id", "balance"}
        overview = text_of(signed_in(api.account).get("/overview"))
        assert f"{shown['set_aside']:g} more set aside" in overview
    assert api.data("balance", include="details")["set_aside"] == 0


def spend_all_but(api, credits):
    """The operator takes the rest of the balance away."""
    if surplus := round((api.balance - credits) * 100):
        ledger.adjust(api.account, -surplus)


@pytest.mark.parametrize("left", [0, 2])
def test_a_crawl_that_is_short_only_of_anothers_hold_waits_for_it(api, site, left):
    site.pages = tree(6)
    crawler = Crawler(api, site)
    with slow_crawl(api):
        spend_all_but(api, left)
        waiting = crawler.run()
        with later(seconds=3):
            CRAWLING.run_due()
        assert crawler.read(waiting.id).ending == ("running", None)
        assert len(site.requested) == left
        path = f"/crawls/{Crawl.objects.get(public_id=waiting.id).pk}"
        assert "It waits for credits" in text_of(signed_in(api.account).get(path))
    with later(seconds=10):
        CRAWLING.run_due()
    assert crawler.read(waiting.id).ending == ("completed", None)


def test_it_waits_for_a_hold_on_the_pool_by_another_customer(site):
    reseller = AccountFactory(role="reseller")
    one, other = map(Api, AccountFactory.create_batch(2, reseller=reseller))
    site.pages = tree(6)
    with slow_crawl(one):
        spend_all_but(Api(reseller), 0)
        waiting = Crawler(other, site).run()
        assert waiting.ending == ("running", None)
        assert other.data("balance", include="details")["set_aside"] == 0
    with later(seconds=10):
        CRAWLING.run_due()
    assert Crawler(other, site).read(waiting.id).ending == ("completed", None)


def test_crawls_do_not_wait_for_each_other_once_nothing_can_come_back(site):
    api = Api(AccountFactory(credits=10))
    site.pages = tree(40)
    crawler = Crawler(api, site)
    crawls = [crawler.start(), crawler.start()]
    for seconds in (0, 3, 6):
        with later(seconds=seconds):
            CRAWLING.run_due()
    assert {crawler.read(crawl).ending for crawl in crawls} == {("failed", "insufficient_credits")}
    assert problem(crawler.post()) == (402, "payment_required")


def test_a_watch_goes_on_after_the_hold_and_an_import_is_told_of_it(site):
    api = Api(AccountFactory(sandbox=True))
    site.pages = {"/s.xml": Answer(200, urlset(site.at("/new"))), "/new": page()}
    watch = api.post("watches", {"url": site.at("/s.xml"), "submit_existing": True}).json()["data"]
    job = api.post("imports?filename=a.txt", site.at("/a"), "text/plain").json()["data"]
    READING_FILES.run_due()
    with slow_crawl(api):
        spend_all_but(api, 0)
        WATCHING.run_due()
        assert "have set aside" in api.data(f"watches/{watch['id']}")["held_reason"]
        assert "have set aside" in api.post(f"imports/{job['id']}/confirm").text
    resuming.resume()
    WATCHING.run_due()
    assert api.data(f"watches/{watch['id']}")["held"] == 0
