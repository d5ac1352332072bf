"""Long work that is cut into many slices gives what one slice would."""

from itertools import count

import pytest

from crawls.models import Crawl
from crawls.tasks import CRAWLING
from fetching.sitemaps.reader import Walk
from imports import staging
from imports.models import Import, State
from imports.sources import sitemaps, uploads
from imports.tasks import READING_FILES, READING_SITEMAPS
from tests.crawls.client import Crawler
from tests.crawls.site import page
from tests.imports.support import numbered, previewed, staged_urls
from tests.support.accounts import AccountFactory
from tests.support.sitemaps.site import Site
from watches import control
from watches.models import Round
from watches.rounds import WATCHING

CHILDREN = [f"/{number}.xml" for number in range(10)]
PREVIEW = ("state", "entries", "accepted", "invalid", "repeated", "reasons", "sample", "warnings")


@pytest.fixture
def account(audited):
    return AccountFactory(sandbox=True)


@pytest.fixture
def site():
    with Site() as site:
        site.indexes("/index.xml", "/missing.xml", *CHILDREN)
        for child in CHILDREN:
            site.lists(child, f"{child}/page", "/everywhere")
        yield site


def in_short_slices(kind, monkeypatch):
    """Do what is due, and return how many slices that took."""
    monkeypatch.setattr(kind, "slice_seconds", 0)
    monkeypatch.setattr(staging, "LOOK_UP_SECONDS", 0)
    slices = 0
    while lease := kind.claim():
        kind.run(lease)
        slices += 1
    return slices


def outcome(job):
    job.refresh_from_db()
    return [getattr(job, name) for name in PREVIEW], staged_urls(job)


def test_a_large_file(account, monkeypatch):
    content = numbered(400) + "https://\n" + numbered(900)
    whole = outcome(previewed(account, content))
    job, _ = uploads.receive(account.pk, [content.encode()], "export.csv")

    monkeypatch.setattr(staging, "LOOK_UP_SECONDS", 0)
    lease, looks = READING_FILES.claim(), count()
    lease.over = lambda: next(looks) > 500
    READING_FILES.run(lease)
    job.refresh_from_db()
    assert job.state == State.READING
    assert 400 < job.entries < 600

    in_short_slices(READING_FILES, monkeypatch)
    assert outcome(job) == whole
    assert (job.accepted, job.repeated, job.bookmark) == (900, 400, {})


@pytest.mark.parametrize("uploaded", [False, True])
def test_an_index_with_many_children(account, site, monkeypatch, uploaded):
    if uploaded:
        job, _ = uploads.receive(account.pk, [site.files["/index.xml"]], "index.xml")
        READING_FILES.run_due()
        assert not site.calls
    else:
        job, _ = sitemaps.begin(account.pk, site.at("/index.xml"))

    assert in_short_slices(READING_SITEMAPS, monkeypatch) >= 3
    job.refresh_from_db()
    assert (job.state, job.accepted, job.repeated, len(job.warnings)) == (State.READY, 11, 9, 1)
    assert len(set(staged_urls(job))) == len(staged_urls(job)) == 11
    assert [len(site.requests_for(child)) for child in CHILDREN] == [1] * 10


def test_a_slice_that_dies_goes_back_to_the_bookmark(account, site, monkeypatch):
    job, _ = sitemaps.begin(account.pk, site.at("/index.xml"))
    monkeypatch.setattr(READING_SITEMAPS, "slice_seconds", 0)
    monkeypatch.setattr(staging, "LOOK_UP_SECONDS", 0)
    for _ in range(2):
        READING_SITEMAPS.run(READING_SITEMAPS.claim())
    with monkeypatch.context() as patch:
        patch.setattr(staging.chunks, "last_id", lambda _: 1 / 0)
        READING_SITEMAPS.run(READING_SITEMAPS.claim())
    Import.objects.update(due_at=job.created_at)

    READING_SITEMAPS.run_due()

    job.refresh_from_db()
    assert (job.accepted, job.repeated, len(staged_urls(job))) == (11, 9, 11)


def test_a_round_of_a_watch(account, site, monkeypatch):
    for path in ("/everywhere", *(f"{child}/page" for child in CHILDREN)):
        site[path] = page()
    watch = control.create(account.pk, site.at("/index.xml"), submit_existing=True)

    assert in_short_slices(WATCHING, monkeypatch) >= 3
    round = Round.objects.get(watch=watch)
    assert (round.status, round.listed, round.new, round.submitted) == ("PARTIAL", 20, 11, 11)
    assert (len(round.warnings), round.bookmark) == (1, {})
    assert [len(site.requests_for(child)) for child in CHILDREN] == [1] * 10


def test_a_crawl_that_reads_sitemaps(api, site, monkeypatch):
    site["/robots.txt"] = f"Sitemap: {site.at('/index.xml')}"
    site["/"] = page()
    monkeypatch.setattr(Walk, "pausing", property(lambda _: True, lambda *_: None), raising=False)
    crawler = Crawler(api, site)
    crawl_id = crawler.start(discovery=["links", "sitemap"])

    assert in_short_slices(CRAWLING, monkeypatch) >= 5
    crawl = crawler.read(crawl_id, include="details")
    assert sorted(crawl.paths) == sorted(["/everywhere", *(f"{c}/page" for c in CHILDREN)])
    assert len(Crawl.objects.get().sitemap_warnings) == 1
    assert [len(site.requests_for(child)) for child in CHILDREN] == [1] * 10
