"""A key that is kept to some hosts reads, submits and crawls only those."""

import re
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from accounts.access.hosts import Hosts
from core.options import set_option
from imports.models import Import
from submissions import ending
from submissions.models import Status, Submission
from submissions.purge import purge
from tests.crawls.client import Crawler, problem
from tests.crawls.site import Site, page, redirect
from tests.imports.support import read_files, staged_urls
from tests.support.accounts import AccountFactory, Api, details_of, error_of
from tests.support.dispatch import drain, work
from tests.support.pages import csv_rows
from tests.support.sitemaps.documents import urlset
from tests.support.sitemaps.site import Site as SitemapSite
from watches import rounds

NOT_ALLOWED = (403, "HOST_NOT_ALLOWED")
INSIDE = ["https://a.example/1", "http://www.a.example:8080/2", "https://x.y.a.example/3"]
OUTSIDE = [
    "https://b.example/1",
    "https://nota.example/2",
    "https://a.example.org/3",
    "https://a-example/4",
    "https://b.example/x.a.example/5",
    "https://b.example/?to=https://a.example/",
]


@pytest.fixture
def key(api):
    set_option("rate_limit_per_minute", 10_000)
    return api.named(hosts=["a.example"], scopes=["read", "submit", "crawl", "sites"])


def shown(client, path, **query):
    return sorted(row["url"] for row in client.data(path, **query)["submissions"])


@pytest.mark.once
def test_the_patterns_agree_with_the_rule():
    hosts = Hosts(["a.example", "y.a.example"])
    for url in INSIDE + OUTSIDE:
        assert hosts.covers_url(url) == bool(re.search(hosts.url_pattern, url)) == (url in INSIDE)
    assert re.search(hosts.list_pattern, "a.example x.a.example")
    assert not re.search(hosts.list_pattern, "x.y.a.example " * 1000 + "b.example")


def test_an_order_with_another_host_is_refused_whole(api, key):
    api.submit(OUTSIDE[:1], "theirs")
    for url in OUTSIDE:
        assert error_of(key.submit([*INSIDE, url])) == NOT_ALLOWED
    assert details_of(key.submit(OUTSIDE[:2])) == {"hosts": ["b.example", "nota.example"]}
    # Neither a replay nor a preview tells what became of another host's URL.
    assert error_of(key.submit(OUTSIDE[:1], "theirs")) == NOT_ALLOWED
    assert error_of(key.submit(OUTSIDE[:1], dry_run=True)) == NOT_ALLOWED
    assert api.balance == 999
    assert key.submit(INSIDE).status_code == 201


def test_reads_and_exports_hold_only_its_hosts(api, key):
    inside, outside, mixed = (
        api.submit(urls).json()["data"]["batch_id"]
        for urls in (INSIDE[:2], OUTSIDE[:1], INSIDE[2:] + OUTSIDE[1:])
    )
    for path in ("submissions", "submissions/search"):
        assert shown(key, path) == sorted(INSIDE)
        assert sorted(row["url"] for row in csv_rows(key.get(path, {"format": "csv"}))) == sorted(
            INSIDE
        )
    assert shown(key, "submissions/search", host="b.example") == []
    assert shown(key, "submissions/search", text="a.example") == sorted(INSIDE)
    for row in Submission.objects.all():
        assert key.get(f"submissions/{row.pk}").status_code == (200 if row.url in INSIDE else 404)

    assert [batch["id"] for batch in key.data("batches")["batches"]] == [inside]
    states = key.data("batches/states", ids=f"{inside},{outside},{mixed}")
    assert states["not_found"] == [outside, mixed]
    assert shown(key, f"batches/{inside}/submissions") == sorted(INSIDE[:2])
    for batch in (outside, mixed):
        assert key.get(f"batches/{batch}").status_code == 404
        assert key.post(f"batches/{batch}/cancel").status_code == 404
    for group in ("day", "host", "account"):
        assert key.data("usage", group_by=group)["totals"]["submitted"] == 3
    assert key.data("usage", host="b.example")["usage"] == []


@pytest.mark.parametrize("hosts", [["a.example"], ["a.example", "b.example"], ["c.example"]])
def test_pages_and_totals_are_exact_through_every_status_and_the_purge(audited, hosts):
    set_option("rate_limit_per_minute", 10_000)
    agency = Api(AccountFactory(role="reseller", sandbox=True))
    customer = Api(AccountFactory(reseller=agency.account))
    viewers = {client: client.named(hosts=hosts) for client in (agency, customer)}

    def submit(folder, **more):
        for client in viewers:
            urls = [f"https://{host}.example/{folder}/{n}" for host in "ab" for n in range(2)]
            yield client, client.submit(urls, **more).json()["data"]["batch_id"]

    def compare():
        for client, key in viewers.items():
            for status in ("", *Status.names):
                rows = client.data("submissions", status=status, per_page=100)["submissions"]
                wanted = [row for row in rows if Hosts(hosts).covers_url(row["url"])]
                answer = key.data("submissions", status=status, per_page=3, page=2)
                assert answer["pagination"]["total"] == len(wanted), status
                assert answer["submissions"] == wanted[3:6], status
                first = key.data("submissions", status=status, per_page=100)["submissions"]
                assert first == wanted, status

    with time_machine.travel(timezone.now() - timedelta(200)):
        list(submit("old"))
        drain()
        list(submit("waiting", start_at=timezone.now() + timedelta(300)))
    for status in (Status.FAILED, Status.CANCELLED):
        for client, batch in submit(status.name):
            ending.end_waiting(client.account.pk, [batch], status, "It is gone.")
    list(submit("new"))
    work()
    assert Submission.objects.filter(status=Status.PROCESSING).exists()
    compare()
    purge()
    assert not Submission.objects.filter(url__contains="/old/").exists()
    compare()


def test_its_import_leaves_other_hosts_out(api, key):
    theirs = api.post("imports", INSIDE[0], "text/plain").json()["data"]["id"]
    own = key.post("imports", "\n".join(INSIDE + OUTSIDE), "text/plain").json()["data"]["id"]
    read_files()
    assert staged_urls(Import.objects.get(pk=own)) == INSIDE
    assert "not for its host" in key.data(f"imports/{own}")["reasons"][0]["reason"]
    assert [job["id"] for job in key.data("imports")["imports"]] == [own]
    assert key.post(f"imports/{theirs}/confirm").status_code == 404
    assert error_of(key.post("imports/sitemap", {"url": "https://b.example/s.xml"})) == NOT_ALLOWED
    key.change(hosts=["www.y.a.example"])
    assert key.post(f"imports/{own}/confirm").status_code == 404


def test_its_crawl_stays_on_its_hosts(api, key):
    key.change(hosts=["shop.example.com"])
    with Site() as site:
        site.pages |= {"/": page("/a"), "/moved": redirect(site.at("/", "example.com"))}
        own, main = Crawler(key, site), Crawler(api, site)
        assert problem(own.post(url=site.at("/", "example.com"))) == (403, "forbidden")
        refused = own.run("/moved")
        assert (refused.ending, site.requested) == (("failed", "seed_unreachable"), ["/moved"])

        inside, widened = main.run(), main.run("/moved")
        main.run(url=site.at("/", "blog.example.com"))
    listed = [crawl["crawl_id"] for crawl in key.get("/v1/crawls").json()["crawls"]]
    assert listed == [inside.id, refused.id]
    assert key.get(f"/v1/crawls/{widened.id}/download").status_code == 404


def test_its_watch_submits_only_its_hosts(api, key):
    key.change(hosts=["shop.example.com"])
    with SitemapSite() as site:
        site.has_pages = True
        site["/s.xml"] = urlset(site.at("/a", "blog.example.com"), site.at("/b"))
        elsewhere = {"url": site.at("/s.xml", "blog.example.com")}
        assert error_of(key.post("watches", elsewhere)) == NOT_ALLOWED
        api.post("watches", elsewhere)
        key.post("watches", {"url": site.at("/s.xml"), "submit_existing": True})
        rounds.WATCHING.run_due()
        assert shown(api, "submissions") == [site.at("/b")]
    (watch,) = key.data("watches")["watches"]
    assert key.data(f"watches/{watch['id']}/held")["held"] == []


def test_sites_and_index_status_are_for_its_hosts(api, key):
    theirs = api.post("sites", {"url": "b.example"}).json()["data"]["id"]
    assert key.post("sites", {"url": "www.a.example"}).status_code == 201
    assert error_of(key.post("sites", {"url": "c.example"})) == NOT_ALLOWED
    assert len(key.data("sites")["sites"]) == 1
    assert key.get(f"sites/{theirs}/pages").status_code == 404
    for path in ("index-status", "index-checks"):
        assert key.post(path, {"urls": INSIDE}).status_code in (200, 202)
        assert error_of(key.post(path, {"urls": OUTSIDE})) == NOT_ALLOWED
