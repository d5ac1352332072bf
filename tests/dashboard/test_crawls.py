import csv

import pytest

from crawls.models import Crawl
from crawls.tasks import CRAWLING
from submissions.models import Submission
from tests.crawls.site import Site, Stall, page, tree
from tests.support.accounts import AccountFactory
from tests.support.pages import signed_in, text_of


@pytest.fixture
def account(audited):
    return AccountFactory(sandbox=True)


@pytest.fixture
def site():
    with Site() as site:
        yield site


def crawl(client, site, **fields):
    form = {"url": site.at(), "max_pages": 500, "max_items": 500, "token": "t", **fields}
    address = client.post("/crawls/new", form)["Location"]
    CRAWLING.run_due()
    return address


def rows_of(response):
    return list(csv.DictReader(response.getvalue().decode("utf-8-sig").splitlines()))


@pytest.mark.once
def test_a_double_click_starts_one_crawl_and_a_refusal_stays_on_the_form(account, site):
    client = signed_in(account)
    site.pages = tree(5)

    addresses = {crawl(client, site, exclude_patterns="/2\r\n\r\n /3 ") for _ in range(2)}
    refused = client.post("/crawls/new", {"url": "localhost", "max_pages": 5, "max_items": 5})

    assert len(addresses) == 1
    assert Crawl.objects.get().exclude_patterns == ["/2", "/3"]
    assert "private network" in text_of(refused)


@pytest.mark.once
@pytest.mark.parametrize(
    ("limit", "words"),
    [({"max_pages": 2}, "2 pages"), ({"max_items": 2}, "2 URLs"), ({"depth": 1}, "1 link step")],
)
def test_the_page_says_when_a_limit_cut_the_crawl_short(account, site, limit, words):
    client = signed_in(account)
    site.pages = tree(9)

    assert f"The limit of {words} cut" in text_of(client.get(crawl(client, site, **limit)))
    assert "cut this crawl short" not in text_of(client.get(crawl(client, site)))


def test_broken_links_come_with_every_page_that_holds_them(account, site):
    client = signed_in(account)
    site.pages = {"/": page("/a", "/b"), "/a": page("/gone"), "/b": page("/gone#x", "/lost")}
    address = crawl(client, site)

    shown = text_of(client.get(address, {"show": "broken"}))
    exported = rows_of(client.get(f"{address}/export", {"show": "broken"}))

    assert all(site.at(path) in shown for path in ("/gone", "/lost", "/a", "/b"))
    assert sorted((row["url"], row["linked_from"], row["http_status"]) for row in exported) == [
        (site.at(link), site.at(holder), "404")
        for link, holder in [("/gone", "/a"), ("/gone", "/b"), ("/lost", "/b")]
    ]


@pytest.mark.once
def test_results_are_paged_and_exported_as_text(account, site):
    client = signed_in(account)
    site.pages = {"/": page(*(f"/{n}" for n in range(60))), "/0": page(head="<title>=1+1</title>")}
    address = crawl(client, site, max_pages=2)

    assert "after=50" in client.get(address).text
    assert site.at("/59") in text_of(client.get(address, {"after": 50}))
    exported = rows_of(client.get(f"{address}/export"))
    assert (len(exported), exported[0]["title"]) == (60, "'=1+1")
    assert client.get(f"{address}/export?format=ndjson").getvalue().count(b"\n") == 60


@pytest.mark.once
def test_submitting_charges_no_more_than_was_shown(account, site):
    client = signed_in(account)
    site.pages = tree(4)
    address = crawl(client, site)

    assert "Submit for 4 credits" in text_of(client.get(f"{address}/submit"))
    client.post(f"{address}/submit", {"max_cost": 3_00})
    assert Submission.objects.count() == 0
    assert "4 URLs submitted" in text_of(
        client.post(f"{address}/submit", {"max_cost": 4_00}, follow=True)
    )


@pytest.mark.browser
def test_starting_watching_stopping_and_submitting(account, site, serve, browse):
    slow = Stall(page())
    site.pages = {"/": page("/quick", "/slow"), "/quick": page(), "/slow": slow}
    tab = browse(serve(), account)

    tab.page.goto("/crawls")
    tab.inspect("crawls-empty")
    tab.follow("Start a crawl")
    tab.fill("Start URL", site.at())
    tab.press("Start")
    tab.sees("Loaded")
    tab.inspect("crawl-running")
    tab.press("Stop")
    tab.sees("This crawl was stopped")
    slow.release.set()
    tab.follow("Submit for indexing")
    tab.press("Submit for 3 credits")
    tab.sees("3 URLs submitted")


def test_the_form_takes_main_content_and_the_start_page(account, site):
    client = signed_in(account)
    site.pages = tree(2)
    form = {"url": site.at(), "max_pages": 5, "max_items": 5, "main_content": "on"}
    assert "Choose HTML or Markdown" in text_of(client.post("/crawls/new", form))

    crawl(client, site, main_content="on", include_start="on", output_format="markdown")

    assert Crawl.objects.values_list("main_content", "items_found").get() == (True, 2)
