"""A crawl sets aside little, shows it, and does not make another job fail by it."""

import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.utils import timezone

from accounts import ledger
from core.options import set_option
from crawls.models import Crawl
from crawls.submitting import SUBMITTING
from crawls.tasks import CRAWLING
from imports.feeding import ADVANCING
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


def test_a_watch_goes_on_after_the_hold(site):
    api = Api(AccountFactory(sandbox=True))
    site.pages = {"/s.xml": Answer(200, urlset(site.at("/new"))), "/new": page()}
    watch = api.post("watches", {"url": site.at("/s.xml"), "submit_existing": True}).json()["data"]
    with slow_crawl(api):
        spend_all_but(api, 0)
        WATCHING.run_due()
        assert "have set aside" in api.data(f"watches/{watch['id']}")["held_reason"]
    resuming.resume()
    WATCHING.run_due()
    assert api.data(f"watches/{watch['id']}")["held"] == 0


class Waiters:
    """An import of two URLs and a crawl of three pages, both ready to be paid for."""

    def __init__(self, site):
        self.api = api = Api(AccountFactory(sandbox=True))
        site.pages = tree(3)
        self.crawler = Crawler(api, site)
        self.crawl_id = self.crawler.run().id
        listed = f"{site.at('/a')}\n{site.at('/b')}"
        job = api.post("imports?filename=a.txt", listed, "text/plain").json()["data"]
        self.path = f"imports/{job['id']}"
        READING_FILES.run_due()

    def submit(self):
        return self.crawler.act(self.crawl_id, "submit")

    def order(self):
        job, submitted = self.api.post(f"{self.path}/confirm").json()["data"], self.submit()
        assert (job["status"], job["waits_for_credits"], job["charged"]) == ("QUEUEING", True, 0)
        assert (submitted.status_code, submitted.json()["waits_for_credits"]) == (202, True)

    def work(self, **span):
        with later(**span):
            ADVANCING.run_due()
            SUBMITTING.run_due()

    @property
    def job(self):
        return self.api.data(self.path)

    @property
    def pages(self):
        user, crawl = signed_in(self.api.account), Crawl.objects.get(public_id=self.crawl_id)
        return text_of(user.get(f"/{self.path}")), text_of(user.get(f"/crawls/{crawl.pk}"))


def test_an_import_and_a_crawls_submission_wait_for_the_hold(site):
    waiters = Waiters(site)
    with slow_crawl(api := waiters.api):
        spend_all_but(api, 1)
        waiters.order()
        waiters.work(seconds=3)
        waiters.order()
        assert api.balance == 1
        assert all("It starts when enough come back" in text for text in waiters.pages)
        back = api.data("balance", include="details")["set_aside"]
    waiters.work(seconds=10)

    job, submitted = waiters.job, waiters.submit()
    assert (job["status"], job["waits_for_credits"], job["charged"]) == ("QUEUED", False, 2)
    assert (submitted.status_code, len(submitted.json()["batch_ids"])) == (200, 1)
    assert api.balance == 1 + back - 2 - 3


@pytest.mark.parametrize("how", ["spent", "too_long"])
def test_they_give_up_free_of_charge_when_the_credits_do_not_come(site, how):
    waiters = Waiters(site)
    with slow_crawl(api := waiters.api):
        spend_all_but(api, 1)
        waiters.order()
        if how == "too_long":
            set_option("queue_limit_seconds", 2)
            waiters.work(seconds=3)
    spend_all_but(api, 1)
    waiters.work(seconds=10)

    job = waiters.job
    assert (job["status"], job["charged"], job["refunded"], api.balance) == ("FAILED", 0, 0, 1)
    assert all("in vain" in text and "Paid" not in text for text in waiters.pages)
    assert problem(waiters.submit()) == (402, "payment_required")
    ledger.adjust(api.account, 2_00)
    assert waiters.submit().status_code == 201


def test_a_waiting_import_can_be_cancelled_and_a_repeat_hears_that_waiting_is_over(site):
    waiters = Waiters(site)
    with slow_crawl(api := waiters.api):
        spend_all_but(api, 1)
        waiters.order()
        api.post(f"{waiters.path}/cancel")
        assert api.submit([site.at("/x"), site.at("/y")]).status_code == 402
    spend_all_but(api, 2)

    assert problem(waiters.submit()) == (402, "payment_required")
    waiters.work(seconds=10)
    assert (waiters.job["status"], waiters.job["refunded"], api.balance) == ("CANCELLED", 0, 2)
