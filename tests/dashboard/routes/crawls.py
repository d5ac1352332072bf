from crawls import parameters, starting
from crawls.tasks import CRAWLING
from tests.crawls.site import Site, page, redirect
from tests.dashboard.walk import FAMILY, HOSTILE, PAYER, PRIVATE, SIGNED_IN, Route
from tests.support.concurrency import race

ROUTES = [
    Route("crawls", SIGNED_IN),
    Route("crawl-start", SIGNED_IN),
    Route("crawl-start", SIGNED_IN, post={}),
    Route("scrape", SIGNED_IN),
    Route("scrape", SIGNED_IN, post={}),
    Route("crawl", FAMILY),
    Route("crawl", FAMILY, query="show=broken"),
    Route("crawl-export", FAMILY),
    Route("crawl-content", FAMILY),
    Route("crawl-stop", FAMILY, post={}),
    Route("crawl-submit", PAYER),
    Route("crawl-submit", PAYER, post={"max_cost": "1000"}),
]


def furnish(account):
    pages = {
        f"/{PRIVATE}": page("/plain", "/sale", "/gone", "/old", "/basket", "/photo.jpg"),
        "/plain": page(),
        "/sale": page("/gone", "/more", head=f"<title>{HOSTILE}</title>"),
        "/old": redirect("/plain"),
        "/basket": page(head="<meta name=robots content=noindex>"),
    }
    with Site(pages) as site:
        asked = {"url": site.at(f"/{PRIVATE}"), "max_pages": 6, "output_format": "html"}
        crawl = starting.start(account.pk, parameters.read(asked | {"exclude_patterns": [HOSTILE]}))
        race(CRAWLING.run_due)  # On a thread, since Playwright keeps an event loop on this one.
    return {
        "crawl_id": crawl.pk,
        "number": 1,
        "public_crawl_id": crawl.public_id,
        "content_id": "p_1",
    }
