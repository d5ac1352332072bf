"""Slow requests take no more than their tenant's share of the web threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from django.db import connection

from accounts.models import Role
from core.jobs import web
from providers.connections import sites
from tests.crawls.client import Crawler, problem
from tests.crawls.site import Site, tree
from tests.support.accounts import AccountFactory, Api, error_of
from tests.support.pages import signed_in, text_of
from tests.support.stand_in import Answer, StandIn
from tests.support.stores import wait_until


@pytest.fixture
def customers(audited, monkeypatch):
    monkeypatch.setattr(web, "PATIENCE_SECONDS", 0)
    reseller = AccountFactory(role=Role.RESELLER)
    return [Api(AccountFactory(reseller=reseller)) for _ in range(2)]


def test_downloads_keep_their_places_until_they_are_closed(customers, api):
    first, second = customers
    with ExitStack() as unread:
        for _ in range(web.SHARE):
            unread.enter_context(closing(first.get("batches?format=csv")))

        refused = second.get("batches?format=csv")
        assert (error_of(refused), refused["Retry-After"]) == ((429, "RATE_LIMITED"), "5")
        assert "Too many slow" in text_of(signed_in(second.account).get("/batches?format=csv"))
        assert second.get("batches").status_code == 200
        assert api.get("batches?format=csv").getvalue()

    assert second.get("batches?format=csv").getvalue()


def test_a_crawls_submission_and_its_dry_run_need_a_place(customers):
    first, second = customers
    with Site(tree(2)) as site, ExitStack() as unread:
        crawler = Crawler(second, site)
        crawl_id = crawler.run().id
        for _ in range(web.SHARE):
            unread.enter_context(closing(first.get("batches?format=csv")))

        for dry_run in (True, False):
            refused = crawler.act(crawl_id, "submit", dry_run=dry_run)
            assert problem(refused) == (429, "rate_limited")
        assert crawler.spent == 2


def test_checks_of_a_slow_site_hold_up_no_other_tenant(customers, api):
    released = threading.Event()

    def answer(call):
        if call.host.startswith("slow"):
            released.wait()
        return Answer(404)

    def check(caller, site):
        with closing(connection):
            return caller.post(f"sites/{site.pk}/check").status_code

    with StandIn(answer) as host, ThreadPoolExecutor(web.SHARE) as threads:
        slow = [(c, sites.add(c.account.pk, host.origin("slow.example.com"))) for c in customers]
        try:
            running = [threads.submit(check, *slow[n % 2]) for n in range(web.SHARE)]
            wait_until(lambda: len(host.calls) == web.SHARE, 30, "the slow checks")

            assert check(*slow[0]) == 429
            assert check(api, sites.add(api.account.pk, host.origin())) == 200
        finally:
            released.set()
        assert [each.result() for each in running] == [200] * web.SHARE
