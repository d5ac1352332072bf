"""A reseller has the same rights over its customers' work by API as on its pages."""

import pytest

from tests.crawls.client import Crawler
from tests.crawls.site import Site, tree
from tests.imports.support import numbered, previewed
from tests.support.accounts import AccountFactory, Api
from tests.support.pages import press, signed_in


@pytest.fixture
def family(audited):
    agency = AccountFactory(role="reseller", sandbox=True)
    return Api(agency), Api(AccountFactory(reseller=agency))


def last_line(account):
    return account.activity.values_list("description", "actor").latest("pk")


@pytest.mark.parametrize("by_api", [True, False])
def test_a_reseller_lists_and_stops_a_customers_crawl_and_the_log_says_so(family, by_api):
    agency, customer = family
    with Site(tree(3)) as site:
        crawl_id = Crawler(customer, site).start()
        (listed,) = agency.get("/v1/crawls", {"include": "details"}).json()["crawls"]
        assert (listed["crawl_id"], listed["account_id"]) == (crawl_id, customer.account.pk)
        if by_api:
            Crawler(agency, site).act(crawl_id, "stop")
        else:
            pages = signed_in(agency.account)
            press(pages, pages.get(f"/crawls/{customer.account.crawls.get().pk}"), "Stop")
        assert Crawler(customer, site).read(crawl_id).ending == ("stopped", "user")
    assert last_line(customer.account) == (f"Stopped crawl {crawl_id}", agency.account.pk)


def test_a_reseller_cancels_a_customers_import_and_the_log_says_so(family):
    agency, customer = family
    job = previewed(customer.account, numbered(3))
    customer.post(f"imports/{job.pk}/confirm")
    assert agency.post(f"imports/{job.pk}/cancel").status_code == 200
    assert customer.balance == 1000
    assert last_line(customer.account) == (f"Cancelled import {job.pk}", agency.account.pk)
