import gzip
import threading

import pytest

from fetching.sitemaps import reader
from imports.tasks import READING_SITEMAPS
from tests.support.sitemaps.documents import index, urlset
from tests.support.sitemaps.site import dropped_halfway, in_turn
from tests.support.stand_in import Answer


@pytest.fixture
def preview(api):
    def read(url):
        response = api.post("imports/sitemap", {"url": url})
        assert response.status_code == 202, response.content
        READING_SITEMAPS.run_due()
        return api.data(f"imports/{response.json()['data']['id']}")

    return read


def test_a_failed_child_is_named_and_the_rest_is_imported(site, preview):
    site.indexes("/index.xml", "/posts.xml", "/pages.xml")
    site.lists("/posts.xml", "/a")
    job = preview(site.at("/index.xml"))
    assert (job["status"], job["sample"]) == ("READY", [site.at("/a")])
    assert job["warnings"] == [
        f"{site.at('/pages.xml')} could not be fetched: it answered HTTP 404."
    ]


def test_robots_txt_leads_to_every_kind_of_child(site, preview):
    site["/robots.txt"] = (
        f"\ufeffUser-agent: *\r\nDisallow: /*?\r\nsitemap: {site.at('/Maps/Main.xml')} # all\r\n"
        f"SITEMAP:/feed\r\nSitemap: {site.at('/t.xml')}"
    )
    children = "/s.xml.gz", "/t.xml", "/items.xml?from=1&to=9", "/list", "/moved", "/twice.gz"
    site.indexes("/Maps/Main.xml", *children)
    site["/feed"] = '<feed><entry><link href="f"/></entry></feed>'
    site.lists("/s.xml.gz", "/a", ("/b", ""))
    site["/t.xml"] = gzip.compress(urlset(site.at("/c")))
    site.lists("/items.xml?from=1&to=9", "/d", "/a")
    site["/list"] = site.at("/e")
    site["/moved"] = Answer(301, headers={"Location": "/new.xml"})
    site.lists("/new.xml", "/g")
    packed = gzip.compress(gzip.compress(urlset(site.at("/h"))))
    site["/twice.gz"] = Answer(200, packed, {"Content-Encoding": "gzip"})

    job = preview(site.origin())

    assert sorted(job["sample"]) == [site.at(f"/{name}") for name in "abcdefgh"]
    assert job["warnings"] == []
    assert len(site.requests_for("/t.xml")) == 1


def test_a_site_whose_robots_txt_names_none_is_asked_for_the_usual_one(site, preview):
    site.lists("/sitemap.xml", "/a")
    assert preview(site.origin())["sample"] == [site.at("/a")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (Answer(404), "HTTP 404"),
        (Answer(304), "HTTP 304"),
        (urlset(), "no URLs"),
        ("<!doctype html><title>Shop</title>", "web page"),
        (urlset("https://example.com/a", "https://example.com/b")[:-30], "cut off"),
        (dropped_halfway(b"https://example.com/a\n" * 9), "cut off"),
        (Answer(302, headers={"Location": "/s.xml"}), "loop"),
        (Answer(429, headers={"Retry-After": "3000"}), "asked us to wait"),
        (Answer(200, gzip.compress(b" " * 2**23)), "over 2 MB"),
    ],
    ids=range(9),
)
def test_nothing_to_import_is_a_failure_that_names_its_cause(site, preview, content, cause):
    site["/s.xml"] = content
    job = preview(site.at("/s.xml"))
    assert job["status"] == "FAILED"
    assert cause in job["error"]
    assert site.at("/s.xml") in job["error"]


def test_an_index_that_loops_is_refused_after_one_request_each(site, preview):
    site.indexes("/a.xml", "/b.xml")
    site.indexes("/b.xml", "/a.xml", "/b.xml")
    job = preview(site.at("/a.xml"))
    assert job["status"] == "FAILED"
    assert "loop" in job["error"]
    assert [call.path for call in site.calls] == ["/robots.txt", "/a.xml", "/b.xml"]


def test_an_endless_chain_of_indexes_ends(site, preview):
    for number in range(20):
        site.indexes(f"/{number}.xml", f"/{number + 1}.xml")
    assert "nested" in preview(site.at("/0.xml"))["error"]
    assert len(site.calls) < 10


def test_an_index_of_dead_children_is_given_up(site, preview):
    site.indexes("/index.xml", *(f"/{number}.xml" for number in range(5000)))
    assert "in a row failed" in preview(site.at("/index.xml"))["error"]
    assert len(site.calls) < 60


def test_an_index_over_many_sites_cannot_fill_memory_with_their_rules(site, preview):
    site["/robots.txt"] = "#" * 500_000
    site["/index.xml"] = index(*(site.at("/s.xml", f"s{n}.example.com") for n in range(40)))
    site.lists("/s.xml", "/a")
    assert "4 MB of robots.txt" in preview(site.at("/index.xml"))["error"]


def test_a_bomb_in_the_transfer_encoding_is_cut_short(site, preview, monkeypatch):
    monkeypatch.setattr("fetching.sitemaps.download.MAX_BYTES", 2**20)
    site["/s.xml"] = Answer(200, gzip.compress(b" " * 2**23), {"Content-Encoding": "gzip"})
    assert "larger than" in preview(site.at("/s.xml"))["error"]


def test_a_sitemap_that_robots_txt_forbids_is_left_alone(site, preview):
    site["/robots.txt"] = "User-agent: *\nDisallow: /"
    site.lists("/s.xml", "/a")
    assert "robots.txt forbids it" in preview(site.at("/s.xml"))["error"]
    assert not site.requests_for("/s.xml")


def test_a_busy_site_is_asked_again(site, preview, monkeypatch):
    monkeypatch.setattr("fetching.throttle.FIRST_COOLDOWN_SECONDS", 0.01)
    site["/robots.txt"] = in_turn(Answer(503), "")
    site["/s.xml"] = in_turn(Answer(429), urlset(site.at("/a")))
    assert preview(site.at("/s.xml"))["sample"] == [site.at("/a")]


def test_no_index_or_redirect_leads_to_a_private_address(site, preview):
    site["/index.xml"] = (
        f"<sitemapindex><sitemap><loc>{site.url}/private.xml</loc></sitemap>"
        "<sitemap><loc>/moved.xml</loc></sitemap></sitemapindex>"
    )
    site["/moved.xml"] = Answer(302, headers={"Location": f"{site.url}/private.xml"})
    site.lists("/private.xml", "/a")
    job = preview(site.at("/index.xml"))
    assert ["not a public address" in warning for warning in job["warnings"]] == [True, True]
    assert not site.requests_for("/private.xml")


@pytest.mark.parametrize("url", ["", "ftp://example.com/a", "a\0b", "\ud800", None, []])
def test_a_bad_address_is_refused(api, url):
    assert api.post("imports/sitemap", {"url": url}).status_code == 422


def test_a_repeated_request_makes_one_import(api, site):
    first, again = (
        api.post("imports/sitemap", {"url": site.origin()}, headers={"Idempotency-Key": "k"})
        for _ in range(2)
    )
    assert (first.status_code, again.status_code) == (202, 200)
    assert first.json()["data"]["id"] == again.json()["data"]["id"]


def test_a_reader_that_is_closed_drops_its_downloads(site, store):
    asked, finish = threading.Event(), threading.Event()
    site["/slow.xml"] = lambda call: asked.set() or (finish.wait(60) and None)
    documents = reader.read(reader.Walk.of(site.at("/slow.xml")))
    while not asked.is_set():
        assert next(documents) is None
    documents.close()
    assert site.statuses == [404]  # Only robots.txt has been answered.
    finish.set()


@pytest.mark.once
def test_an_address_may_be_typed_without_its_scheme():
    assert reader.start_url(" Example.com ") == "https://example.com/robots.txt"
    assert reader.start_url("example.com/?feed=rss2") == "https://example.com/?feed=rss2"
