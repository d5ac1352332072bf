"""Against real processes."""

import pytest
from zenrows.crawl import CrawlAPIError, ZenRowsCrawlClient

from core.options import set_option
from crawls.models import Crawl
from crawls.tasks import CRAWLING
from tests.crawls.site import Stall, page, tree
from tests.support.stand_in import Answer
from tests.support.stores import wait_until


def test_every_call_of_the_official_client(audited, api, site, serve):
    set_option("rate_limit_per_minute", 100_000)
    slow = Stall(page("/late"))
    site.pages = tree(5) | {"/4": Answer(200, "<h1>Tea\u2028time\x85</h1>"), "/slow": slow}
    service = serve()

    with ZenRowsCrawlClient(api.key, base_url=f"{service.url}/v1") as client:
        crawl = client.create(site.at(), output_format="html", idempotency_key="once")
        again = client.create(site.at(), output_format="html", idempotency_key="once")
        markdown = client.create(site.at(), output_format="markdown", discovery=["links"])
        stalled = client.create(site.at("/slow"), depth=2)
        for ending in (crawl, markdown):
            wait_until(lambda ending=ending: client.get(ending.crawl_id).finished_at)

        assert again.crawl_id == crawl.crawl_id
        assert client.wait(crawl.crawl_id).coverage.pages_fetched == 5
        results = list(client.results(crawl.crawl_id, limit=3))
        assert [result.url for result in results] == [site.at(f"/{n}") for n in range(1, 5)]
        assert client.content(crawl.crawl_id, results[3]) == site.pages["/4"].body
        assert client.content(markdown.crawl_id, results[3], download=True).startswith("# Tea")
        with client.download(crawl.crawl_id) as download:
            assert download.status.value == "completed"
            assert list(download.lines)[3].content == site.pages["/4"].body

        assert slow.reached.wait(60)
        assert client.stop(stalled.crawl_id).stop_reason.value == "user"
        slow.release.set()
        wait_until(lambda: client.get(stalled.crawl_id).next_cursor is None)
        assert [result.url for result in client.results(stalled.crawl_id)] == [site.at("/late")]

        first = client.list(limit=2)
        assert [row.crawl_id for row in client.list(cursor=first.next_cursor).crawls] == [
            crawl.crawl_id
        ]
        with pytest.raises(CrawlAPIError) as refusal:
            client.get("c_unknown")
        assert (refusal.value.status_code, refusal.value.code) == (404, "crawl_not_found")
    assert api.balance == 1000 - 11


def test_a_crawl_whose_worker_is_killed_goes_on_in_another(crawler, site, serve):
    set_option("lease_seconds", 1)
    slow = Stall(tree(40)["/5"])
    site.pages = tree(40) | {"/5": slow}
    crawl_id = crawler.start(output_format="html")
    service = serve("--only", "worker")
    assert slow.reached.wait(120)
    before = wait_until(lambda: (reading := crawler.read(crawl_id)).pages[0] > 4 and reading)

    service.crash()
    slow.release.set()
    site.calls.clear()
    wait_until(lambda: CRAWLING.run_due() or not Crawl.objects.filter(status="running").exists())

    after = crawler.read(crawl_id, cursor=before["next_cursor"])
    assert sorted(["/", *before.paths, *after.paths]) == sorted(site.pages)
    assert (after.ending, after.pages, crawler.spent) == (("completed", None), (40, 0), 40)
    assert "/1" not in site.requested
