"""Which pages are not in Google, why, and what can be done with them."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone
from lxml import html

from dashboard.sites import pages as site_pages
from imports.models import Import
from providers.connections.setup import add_provider
from sites import inventory, recording
from sites.looks import Outcome
from tests.imports.support import read_files
from tests.sites.shop import CRAWLED, DISCOVERED, NOINDEX, Shop
from tests.support.accounts import AccountFactory
from tests.support.pages import csv_rows, press, signed_in, text_of


@pytest.fixture
def shop(account, audited):
    shop = Shop(account)
    hats, closed = shop.urls("hat", 20), shop.urls("closed", 3)
    shop.look(hats)
    shop.look(closed, **NOINDEX)
    shop.look(shop.urls("old", 2), Outcome.FAILED, 404, problem="it answered HTTP 404")
    shop.lists(hats[:16] + closed[:2])
    recording.inlinks(account.pk, {hats[0]: 0, hats[1]: 4})
    shop.google_has([*hats[:12], closed[0]])
    shop.google_says(hats[12:17], CRAWLED)
    shop.google_says(hats[17:18], DISCOVERED)
    shop.google_says(closed[1:2], ("noindex", "Excluded by ‘noindex’ tag"))
    return shop


def links(response, path):
    return html.fromstring(response.content).xpath(path)


def test_sites_lead_the_navigation(account):
    entries = links(signed_in(account).get("/overview"), "//nav[@aria-label='Main']//a/@href")
    assert entries[0] == "/sites"


def test_each_count_on_the_page_leads_to_just_those_pages(shop, account, api):
    browser = signed_in(account)
    page = browser.get(shop.path)
    found = {}
    for item in links(page, "//ul[@class='findings']/li"):
        link = item.find(".//a")
        found[link.text] = count = int(item.findtext("span"))
        address = link.get("href")
        exported = [row["url"] for row in csv_rows(browser.get(f"{address}&format=csv"))]
        assert len(exported) == count, link.text
        assert [row["url"] for row in api.data(address[1:])["pages"]] == exported

    assert found == {
        "Marked noindex": 2,
        "Broken": 2,
        "Crawled, not indexed": 5,
        "Discovered, not crawled yet": 1,
        "Indexed, but no longer indexable": 1,
        "In a sitemap, but not indexable": 2,
        "Indexable, but in no sitemap": 4,
        "Linked from nowhere": 1,
    }
    assert "66.6% 12 of the 18 indexable pages whose status we know. 2 more" in text_of(page)
    assert "66.6%" in text_of(browser.get("/overview"))


def test_rows_give_the_cause_and_a_bad_filter_is_refused(shop, account, api):
    rows = {row["url"]: row for row in api.data(f"{shop.path[1:]}/pages")["pages"]}
    shown = [rows[url] for url in (*shop.urls("hat", [0, 12]), *shop.urls("old", 1))]
    assert [(row["cause"], row["coverage"]) for row in shown] == [
        (None, None),
        (None, "crawled"),
        ("broken", None),
    ]
    assert api.get(f"{shop.path[1:]}/pages?cause=sad").status_code == 422
    for query in ("pages?cause=sad", "changes?happened=x", "changes?since=soon"):
        assert signed_in(account).get(f"{shop.path}/{query}").status_code == 422


def test_a_list_is_previewed_before_any_charge_and_without_the_unindexable(
    shop, account, monkeypatch
):
    add_provider("indexnow", {"endpoint": "http://engine.test"})
    browser, balance = signed_in(account), account.balance
    listed = browser.get(f"{shop.path}/pages?status=not_indexed")
    assert "1 of the pages cannot be indexed" in text_of(press(browser, listed, "Submit all…"))
    read_files()
    account.refresh_from_db()
    assert sorted(Import.objects.get().sample) == shop.urls("hat", range(12, 18))
    assert account.balance == balance

    monkeypatch.setattr(site_pages, "MOST_TO_SUBMIT", 6)
    assert "At most 6 pages can be submitted" in text_of(press(browser, listed, "Submit all…"))
    assert "7 cannot be inspected" in text_of(press(browser, listed, "Inspect all"))
    assert Import.objects.count() == 1


def test_lost_pages_are_listed_across_events_in_both_directions(account, audited):
    shop = Shop(account)
    hats = shop.urls("hat", 130)
    shop.google_has(hats)
    with time_machine.travel(timezone.now() - timedelta(40)) as clock:
        for some, days in ((hats[:10], 35), (hats[10:80], 1), (hats[80:81], 0), (hats[81:], 0)):
            shop.google_says(some, CRAWLED)
            clock.shift(timedelta(days))
    browser, address, seen = signed_in(account), f"{shop.path}/changes", []
    assert "Lost, 30 days −120" in text_of(browser.get(shop.path))

    query = ["?happened=lost"]
    while query:
        page = browser.get(address + query[0])
        seen.append(links(page, "//td[@class='url']/a/text()"))
        query = links(page, "//a[@rel='next']/@href")
    assert [url for urls in seen for url in urls] == hats[:9:-1]
    back = browser.get(address + links(page, "//a[@rel='prev']/@href")[0])
    assert links(back, "//td[@class='url']/a/text()") == seen[1]
    assert len(csv_rows(browser.get(f"{address}?since=2020-01-01&format=csv"))) == 130


def test_a_page_has_a_timeline(shop, account):
    (url,) = shop.urls("closed", [1])
    shop.look([url])
    recording.sent(account.pk, [url], 1, "Google")
    shop.google_has([url])
    browser = signed_in(account)

    page = browser.get(f"{shop.path}/pages?url=/closed/1", follow=True)

    assert links(page, "//ol[@class='timeline']/li/strong/text()") == [
        "Got indexed",
        "Sent",
        "Indexable again",
        "Found not indexed",
        "Listed in a sitemap",
        "Found not indexable",
        "First seen",
    ]
    assert "We know no page" in text_of(browser.get(f"{shop.path}/pages?url=/no", follow=True))
    other = Shop(stranger := AccountFactory())
    page_id = inventory.read(account.pk, [url])[url].pk
    assert signed_in(stranger).get(f"{other.path}/pages/{page_id}").status_code == 404


def test_an_agency_sees_all_its_clients_sites(audited):
    agency = AccountFactory(role="reseller")
    for owner, host in ((agency, "own"), (AccountFactory(reseller=agency, name="Oak"), "oak")):
        shop = Shop(owner, f"{host}.example.com")
        shop.google_has(shop.urls("a", 4))
        shop.google_says(shop.urls("a", len(host) - 2 * (owner != agency)), CRAWLED)
    Shop(AccountFactory(), "stranger.example.com")
    browser = signed_in(agency)

    rows = csv_rows(browser.get("/customers/sites?format=csv"))

    assert [(row["site"], row["percent_indexed"], row["lost"]) for row in rows] == [
        ("oak.example.com", "75.0", "1"),
        ("own.example.com", "25.0", "3"),
    ]
    assert "Indexed in Google 50%" in text_of(browser.get("/overview"))
    opened = press(browser, browser.get("/customers/sites?text=OAK"), "oak.example.com")
    assert "3 of the 4 indexable pages" in text_of(opened)
