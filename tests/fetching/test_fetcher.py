import asyncio
import time

import pytest

from core.options import set_option
from fetching import loop
from fetching.fetcher import Disallowed, Fetcher, FetchFailed
from fetching.throttle import Postponed
from tests.crawls.site import page, redirect
from tests.support.concurrency import race
from tests.support.stand_in import Answer

pytestmark = pytest.mark.usefixtures("store")


def fetch(*urls, **options):
    async def work():
        async with Fetcher(**options) as fetcher:
            return await asyncio.gather(*map(fetcher.page, urls), return_exceptions=True)

    return loop.run(work())


@pytest.mark.once
def test_it_names_itself_and_follows_redirects(site):
    site.pages = {"/old": redirect("/new?utm_source=x#top"), "/new": page("/a")}

    (reply,) = fetch(site.at("/old"))

    assert (reply.status, reply.url) == (200, site.at("/new?utm_source=x"))
    assert b'href="/a"' in reply.body
    assert {call.headers["User-Agent"] for call in site.calls} == {"CrawlMe/1.0"}


@pytest.mark.once
def test_robots_rules_hold_for_every_hop(site):
    rules = "\ufeffUser-agent: *\r\nDisallow: /*?\r\nDisallow: /shop/\r\nAllow: /shop/sale\r\n"
    site.pages = {"/robots.txt": Answer(200, rules), "/hop": redirect("/shop/y")}

    replies = fetch(*map(site.at, ["/a", "/shop/sale", "/a?p=2", "/shop/x", "/hop"]))

    assert [isinstance(reply, Disallowed) for reply in replies] == [False, False, True, True, True]
    assert sorted(site.requested) == ["/a", "/hop", "/shop/sale"]
    assert [call.path for call in site.calls].count("/robots.txt") == 1


@pytest.mark.once
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "0x7f.1", "[::ffff:127.0.0.1]"])
def test_a_redirect_cannot_reach_a_private_address(site, host):
    site.pages = {"/": redirect(f"http://{host}:{site.port}/secret")}

    (failure,) = fetch(site.at("/"))

    assert isinstance(failure, FetchFailed)
    assert "not a public address" in str(failure)
    assert [call.path for call in site.calls] == ["/robots.txt", "/"]


def test_fetchers_share_the_hosts_limit(site):
    set_option("crawl_host_concurrency", 3)
    site.pages = {"/": lambda call: time.sleep(0.03) or page()}
    urls = [site.at(f"/?{n}") for n in range(12)]

    replies = race(*[lambda: fetch(*urls)] * 4)

    assert {reply.status for some in replies for reply in some} == {200}
    assert site.most_open <= 3


def test_crawl_delay_spaces_the_requests_of_all_fetchers(site):
    site.pages = {"/robots.txt": Answer(200, "User-agent: crawlme\nCrawl-delay: 0.1"), "/": page()}
    starts = []

    async def note_start():
        starts.append(time.time())

    known = {site.origin(): site.pages["/robots.txt"].body}
    urls = [site.at(f"/?{n}") for n in range(3)]
    began = time.time()
    race(*[lambda: fetch(*urls, permit=note_start, robots_files=known)] * 2)

    assert len(starts) == 6
    assert all(start >= began + 0.1 * n for n, start in enumerate(sorted(starts)))


def test_a_host_that_asks_for_a_pause_gets_it_from_every_fetcher(site):
    site.pages = {"/": Answer(429, headers={"Retry-After": "600"})}

    (reply,) = fetch(site.at("/"))
    (later,) = fetch(site.at("/other"))

    assert reply.status == 429
    assert isinstance(later, Postponed)
    assert later.until > time.time() + 300
    assert site.requested == ["/"]
