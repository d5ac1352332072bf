"""Which of a crawl's URLs are paid for, and what the inventory learns from it."""

from unittest.mock import AsyncMock

import pytest

from crawls.models import Crawl
from crawls.recording import RECORDING
from fetching.pages import PageLoader
from fetching.throttle import Postponed
from providers.adapter import Finding
from providers.connections import sites
from sites import index_status
from sites.models import Page
from submissions.models import Status, Submission
from submissions.ordering.orders import Order
from submissions.page_checks import ahead
from submissions.page_checks.job import CHECKING
from tests.crawls.site import page, redirect
from tests.crawls.test_submit import submitted
from tests.support.accounts import AccountFactory
from tests.support.pages import signed_in, text_of
from tests.support.stand_in import Answer


@pytest.fixture
def account(audited):
    return AccountFactory(sandbox=True)


def canonical(path):
    return page(head=f"<link rel=canonical href={path}>")


def counted(answer):
    return {reason: count for reason, count in answer["left_out"].items() if count}


def test_what_no_engine_would_index_is_left_out_and_indexed_pages_can_be_put_back(
    crawler, account, site
):
    site.pages = {
        "/feed/": Answer(200, "<rss/>", {"Content-Type": "application/rss+xml"}),
        "/soft": page(head="<title>404 Not Found</title>"),
        "/known": page(),
        "/cart": page(),
    }
    site.pages["/"] = page(*site.pages, "/dead.pdf")
    site.pages["/robots.txt"] = Answer(200, "User-agent: *\nDisallow: /cart")
    index_status.store_report(account.pk, {site.at("/known"): Finding(True)})
    crawl = crawler.run()

    dry_run = crawler.act(crawl.id, "submit", dry_run=True).json()

    assert counted(dry_run) == {"blocked": 1, "not_a_page": 1, "broken": 2, "indexed": 1}
    assert (dry_run["urls"], dry_run["unchecked"]) == (1, 0)
    dead = {"url": site.at("/dead.pdf"), "reason": "broken", "sent_instead": None}
    assert dead | {"detail": "it answered HTTP 404 Not Found"} in dry_run["examples"]
    browser, path = signed_in(account), f"/crawls/{Crawl.objects.get().pk}/submit"
    assert "Blocked by robots.txt 1" in text_of(browser.get(path))
    browser.post(f"{path}?include_indexed=1", {"max_cost": 200})
    assert submitted(site) == ["/", "/known"]


def test_a_canonical_or_a_redirects_target_is_sent_in_its_place_once(crawler, site):
    site.pages = {
        "/collections/men/products/hat": canonical("/products/hat"),
        "/collections/sale/products/hat": canonical("/products/hat"),
        "/sale": redirect("/winter-sale"),
        "/secret": redirect("/private/page"),
        "/abroad": canonical(site.at("/", "other.test")),
        "/circle": canonical("/round"),
        "/round": redirect("/circle"),
    }
    site.pages["/"] = page(*site.pages)
    site.pages |= {"/products/hat": page(), "/winter-sale": page(), "/private/page": page()}
    crawl = crawler.run(exclude_patterns=["/private/"])

    answer = crawler.act(crawl.id, "submit").json()

    assert sorted(submitted(site)) == ["/", "/circle", "/products/hat", "/winter-sale"]
    assert counted(answer) == {"canonical_elsewhere": 3, "redirected": 3}
    assert (answer["stand_ins"], answer["unchecked"]) == (2, 1)


def test_urls_that_a_limit_left_unopened_are_counted_apart_and_checked_first(crawler, site):
    site.pages = {"/": page("/good", "/gone", "/hidden"), "/good": page()}
    site.pages["/hidden"] = page(head="<meta name=robots content=noindex>")
    crawl = crawler.run(max_pages=1)

    answer = crawler.act(crawl.id, "submit").json()
    CHECKING.run_due()

    assert (answer["urls"], answer["unchecked"]) == (4, 3)
    refunded = Submission.objects.filter(status=Status.FAILED).values_list("url", flat=True)
    assert (sorted(refunded), crawler.spent) == ([site.at("/gone"), site.at("/hidden")], 1 + 2)


def test_unopened_urls_can_be_checked_before_paying(crawler, account, site):
    site.pages = {"/": page("/sale/hat", "/gone"), "/sale/hat": canonical("/hat"), "/hat": page()}
    crawl = crawler.run(max_pages=1)

    first = crawler.act(crawl.id, "submit", dry_run=True, check_pages=True).json()
    signed_in(account).post(f"/crawls/{Crawl.objects.get().pk}/submit", {"check": 1})
    second = crawler.act(crawl.id, "submit").json()

    assert counted(first) == {"broken": 1, "canonical_elsewhere": 1}
    assert (first["unchecked"], second["unchecked"], submitted(site)) == (1, 0, ["/", "/hat"])


def test_only_a_crawl_of_ones_own_site_fills_the_inventory(crawler, account, site):
    site.pages = {"/": page("/old", "/hidden"), "/old": redirect("/new"), "/new": page()}
    site.pages["/hidden"] = page(head="<meta name=robots content=noindex>")
    crawler.run()
    RECORDING.run_due()
    assert not Page.objects.exists()

    sites.add(account.pk, site.at("/"))
    crawler.run()
    RECORDING.run_due()

    causes = {
        url.removeprefix(site.origin()): c for url, c in Page.objects.values_list("url", "cause")
    }
    assert causes == {"/": "", "/old": "redirected", "/new": "", "/hidden": "noindex"}


@pytest.mark.parametrize(("home", "cause"), [(403, "unchecked"), (200, "broken")])
def test_a_403_gets_the_verdict_that_a_page_check_gives(crawler, api, site, home, cause):
    site.pages = {"/": Answer(home), "/start": page("/a", "/b")}
    site.pages |= dict.fromkeys(["/a", "/b"], Answer(403))
    crawl = crawler.run("/start")
    assert (site.requested.count("/"), crawler.spent) == (1, 1)

    dry_run = crawler.act(crawl.id, "submit", dry_run=True).json()

    assert {"unchecked": dry_run["unchecked"], "broken": dry_run["left_out"]["broken"]} == {
        "unchecked": 0,
        "broken": 0,
        cause: 2,
    }
    assert checked(api, site.at("/a")) == cause


def checked(api, url):
    _, verdicts = ahead.check(api.account.pk, Order([url], check_pages=True))
    return verdicts[url].cause


def test_googles_word_on_a_403_holds_for_a_crawl_and_a_page_check(crawler, api, site):
    site.pages = {"/": page("/a"), "/a": Answer(403)}
    index_status.store_report(api.account.pk, {site.at("/a"): Finding(True)})
    crawl = crawler.run()

    dry_run = crawler.act(crawl.id, "submit", dry_run=True, include_indexed=True).json()

    assert (dry_run["unchecked"], checked(api, site.at("/a"))) == (1, "unchecked")


def test_a_403_stays_unchecked_if_the_home_page_cannot_be_asked_in_time(crawler, site, monkeypatch):
    site.pages = {"/": page("/a"), "/a": Answer(403)}
    monkeypatch.setattr(PageLoader, "site_refuses", AsyncMock(side_effect=Postponed(0)))
    crawl = crawler.run()

    assert (crawl.ending, site.requested) == (("completed", None), ["/", "/a"])
    assert crawler.act(crawl.id, "submit", dry_run=True).json()["unchecked"] == 1
