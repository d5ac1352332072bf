import threading

import pytest
from django.urls import reverse

from core.jobs import tasks
from crawls.tasks import CRAWLING
from tests.crawls.client import Crawler
from tests.support.concurrency import race
from tests.support.pages import signed_in, text_of
from tests.support.sitemaps.documents import urlset
from tests.support.stand_in import Answer

BOTH = ["links", "sitemap"]


def page(*paths):
    links = "".join(f'<a href="{path}">x</a>' for path in paths)
    return Answer(200, f"<p>{links}", {"Content-Type": "text/html"})


@pytest.fixture
def crawler(api, site):
    site["/robots.txt"] = "Sitemap: /index.xml"
    site.indexes("/index.xml", "/posts.xml", "/pages.xml")
    listed = map(site.at, ["/", "/linked/", "/orphan?utm_source=map", "/private"])
    site["/posts.xml"] = urlset(*listed, site.at("/a", "elsewhere.test"), "junk")
    site["/"], site["/linked"], site["/orphan"] = page("/linked"), page(), page("/beyond")
    site["/beyond"] = page()
    return Crawler(api, site)


def test_listed_urls_join_the_crawl_and_only_pages_are_billed(crawler, site):
    crawl = crawler.run(discovery=BOTH, exclude_patterns=["/private"])
    assert crawl.ending == ("completed", None)
    depths = {path: row["depth"] for path, row in crawl.rows.items()}
    assert depths == {"/linked": 1, "/orphan": 1, "/beyond": 2}
    assert not crawl.rows["/orphan"].get("linked_from")
    assert (crawl["discovery"], crawl.pages, crawler.spent) == (BOTH, (4, 0), 4)
    assert site.at("/pages.xml") in crawl["sitemap_warnings"][0]


def test_the_form_offers_it_and_the_page_shows_its_warnings(crawler, site, account):
    browser = signed_in(account)
    form = {"url": site.at("/"), "max_pages": 9, "max_items": 9, "discovery": "on"}
    address = browser.post(reverse("crawl-start"), form).url
    CRAWLING.run_due()
    text = text_of(browser.get(address))
    assert site.at("/orphan") in text
    assert "/pages.xml could not be fetched" in text


def test_without_the_option_no_sitemap_is_read(crawler, site):
    crawl = crawler.run()
    assert (crawl.paths, "sitemap_warnings" in crawl) == (["/linked"], False)
    assert not site.requests_for("/index.xml")


@pytest.mark.parametrize(
    ("limits", "paths", "reason"),
    [
        ({"max_items": 1}, ["/linked"], "max_items"),
        ({"max_items": 2}, ["/linked", "/orphan"], "max_items"),
        ({"max_pages": 1}, ["/linked", "/orphan", "/private"], "max_pages"),
        ({"depth": 1}, ["/linked", "/orphan", "/private"], None),
        ({"max_pages": 3, "output_format": "html"}, ["/linked", "/orphan"], "max_pages"),
    ],
)
def test_the_limits_hold(crawler, limits, paths, reason):
    crawl = crawler.run(discovery=BOTH, **limits)
    assert (crawl.paths, crawl.ending) == (paths, ("completed", reason))


def test_a_start_page_without_links_is_enough(crawler, site):
    site["/"] = page()
    assert "/orphan" in crawler.run(discovery=BOTH).paths


@pytest.mark.parametrize("cause", ["stop", "shutdown"])
def test_a_slow_sitemap_delays_neither_a_stop_nor_a_shutdown(crawler, site, cause):
    asked, over = threading.Event(), threading.Event()
    whole, site["/posts.xml"] = (
        site.files["/posts.xml"],
        lambda _: asked.set() or (over.wait() and None),
    )
    crawl_id = crawler.start(discovery=BOTH)

    def interrupt():
        assert asked.wait(60)
        return crawler.act(crawl_id, "stop") if cause == "stop" else tasks.stopping.set()

    try:
        race(CRAWLING.run_due, interrupt)
    finally:
        tasks.stopping.clear()
        over.set()
    site["/posts.xml"] = whole
    CRAWLING.run_due()
    crawl = crawler.read(crawl_id)
    expected = ("stopped", False) if cause == "stop" else ("completed", True)
    assert (crawl["status"], "/beyond" in crawl.paths) == expected
