"""Each thing that is fetched or kept without a charge, tried until the allowance is used up."""

import gzip
from collections import Counter
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from accounts import ledger
from accounts.free_allowance import fetches
from accounts.models import Role
from core.options import set_option
from crawls.tasks import CRAWLING
from imports.models import Chunk
from imports.purge import tidy
from imports.tasks import READING_FILES, READING_SITEMAPS
from providers.connections import sites
from submissions.page_checks.job import CHECKING
from tests.support.accounts import AccountFactory, Api, error_of
from tests.support.pages import signed_in, text_of
from tests.support.sitemaps.documents import urlset
from tests.support.stand_in import Answer
from tests.support.webhooks import Receiver
from watches.models import Round, WatchedUrl
from watches.rounds import WATCHING

USED_UP, FULL = (429, "FREE_FETCHES_USED_UP"), (409, "FREE_STORAGE_FULL")
HTML = {"Content-Type": "text/html"}


@pytest.fixture
def account(audited):
    return AccountFactory(credits=0)


def tomorrow():
    return time_machine.travel(fetches.renews_at() + timedelta(seconds=1))


def made(api, path, body, *arguments):
    response = api.post(path, body, *arguments)
    assert response.status_code < 300, response.content
    return f"{path.partition('?')[0]}/{response.json()['data']['id']}"


def used(api):
    return api.data("free-allowance")["fetches"]["used"]


def stored(api):
    return api.data("free-allowance")["storage"]["used_bytes"]


def test_a_small_gzipped_sitemap_cannot_fill_the_database_with_held_urls(api, site):
    body = urlset(*(site.at(f"/{'a' * 1900}/{number}") for number in range(20_000)))
    site["/s.xml.gz"] = gzip.compress(body.encode() if isinstance(body, str) else body)
    assert len(site.files["/s.xml.gz"]) < 300_000
    watch = made(api, "watches", {"url": site.at("/s.xml.gz"), "submit_existing": True})
    WATCHING.run_due()
    held_bytes = sum(map(len, WatchedUrl.objects.values_list("url", flat=True)))
    assert 15 * 2**20 < held_bytes < stored(api) <= 20 * 2**20
    assert "20 MB of free storage" in api.data(watch)["error"]
    assert "grows with the first credits" in api.data(watch)["error"]

    assert api.delete(f"{watch}/held").status_code == 200
    assert stored(api) < 2 * 2**20
    ledger.adjust(api.account, 100)
    api.post(f"{watch}/check")
    WATCHING.run_due()
    assert (api.data(watch)["error"], WatchedUrl.objects.count()) == (None, 20_000)


def test_an_index_with_a_long_list_of_sitemaps_is_storage_too(api, site):
    set_option("starter_storage_mb", 1)
    site.indexes("/s.xml", *(f"/{'a' * 1000}/{number}.xml" for number in range(1000)))
    watch = made(api, "watches", {"url": site.at("/s.xml")})
    WATCHING.run_due()
    assert "free storage" in api.data(watch)["error"]
    assert stored(api) < 20_000


def test_a_watch_waits_for_the_next_days_fetches_and_loses_nothing(api, site):
    set_option("starter_fetches_per_day", 10)
    children = [f"/{number}.xml" for number in range(30)]
    site.indexes("/s.xml", *children)
    for child in children:
        site.lists(child, f"{child}/page")
    watch = made(api, "watches", {"url": site.at("/s.xml")})
    WATCHING.run_due()
    assert (used(api), api.data(watch)["known"]) == (10, 9)
    assert "free fetches are used up" in api.data(watch)["error"]
    requests = len(site.calls)
    assert requests < 20
    assert error_of(api.post(f"{watch}/check")) == USED_UP
    with time_machine.travel(
        min(timezone.now() + timedelta(minutes=16), fetches.renews_at() - timedelta(seconds=5))
    ):
        WATCHING.run_due()
    assert (len(site.calls), Round.objects.count()) == (requests, 1)

    set_option("starter_fetches_per_day", 31)
    with tomorrow():
        WATCHING.run_due()
        assert [api.data(watch)[name] for name in ("error", "known", "held")] == [None, 30, 0]


def test_a_sitemap_import_stops_at_the_limit_and_the_next_is_refused(api, site):
    set_option("starter_fetches_per_day", 5)
    site.indexes("/s.xml", *(f"/{number}.xml" for number in range(30)))
    job = made(api, "imports/sitemap", {"url": site.at("/s.xml")}).replace("/sitemap", "")
    READING_SITEMAPS.run_due()
    assert "free fetches are used up" in api.data(job)["error"]
    refused = api.post("imports/sitemap", {"url": site.at("/s.xml")})
    assert error_of(refused) == USED_UP
    assert 0 < int(refused["Retry-After"]) <= 86400


def test_uploads_of_a_resellers_customers_share_the_storage_until_one_is_cancelled(audited):
    set_option("starter_storage_mb", 1)
    reseller = AccountFactory(role=Role.RESELLER, credits=0)
    one, other = map(Api, AccountFactory.create_batch(2, reseller=reseller))
    upload = "imports?filename=a.txt", "https://example.com/a\n" * 30_000, "text/plain"
    job = made(one, *upload)
    assert error_of(other.post(*upload)) == FULL
    seen = other.data("free-allowance")
    assert seen["shared"]
    assert seen["storage"]["used_bytes"] > 600_000
    assert not any(store["used_bytes"] for store in seen["storage"]["stores"])
    one.post(f"{job}/cancel")
    made(other, *upload)


def test_a_small_archive_cannot_stage_more_than_the_storage(api, site):
    set_option("starter_storage_mb", 1)
    lines = "\n".join(f"https://example.com/{n * 7919**7 % 10**24}" for n in range(60_000))
    job = made(api, "imports?filename=a.txt.gz", gzip.compress(lines.encode()), "application/gzip")
    READING_FILES.run_due()
    assert "free storage" in api.data(job)["error"]
    tidy()
    assert not Chunk.objects.exists()


def test_page_checks_wait_for_fetches_and_say_so(audited, site):
    set_option("starter_fetches_per_day", 3)
    api = Api(AccountFactory(sandbox=True))
    for number in range(5):
        site[f"/{number}"] = Answer(200, "<title>Page</title><p>Text", HTML)
    api.submit([site.at(f"/{number}") for number in range(5)], check_pages=True)
    CHECKING.run_due()
    assert len(site.calls) == 4  # With robots.txt.
    assert api.get("submissions?include=details").text.count("free fetches again") == 2
    set_option("starter_fetches_per_day", 10)
    with time_machine.travel(timezone.now() + timedelta(seconds=61)):
        CHECKING.run_due()
    assert len(site.requests_for("/4")) == 1


def test_checks_before_paying_have_a_smaller_allowance_on_other_peoples_hosts(api, site):
    set_option("starter_fetches_per_day", 30)
    site.has_pages = True
    site[f"/{api.account.indexnow_key}.txt"] = api.account.indexnow_key
    api.post(made(api, "sites", {"url": site.origin()}) + "/check")
    own = [site.at(f"/own-{number}") for number in range(8)]
    others = [site.at(f"/other-{number}", "blog.example.com") for number in range(8)]
    for _ in range(2):
        api.submit(others + own, check_pages=True, dry_run=True)
    asked = Counter(call.path.partition("-")[0] for call in site.calls)
    assert (asked["/own"], asked["/other"]) == (8, 3)


def test_a_sites_checks_are_refused_or_put_off(api, site):
    set_option("starter_fetches_per_day", 1)
    path = made(api, "sites", {"url": site.origin()})
    assert api.post(f"{path}/check").status_code == 200
    made(api, "sites", {"url": site.origin("blog.example.com")})
    requests = len(site.calls)
    assert error_of(api.post(f"{path}/check")) == USED_UP
    sites.CHECKING.run_due()
    page = signed_in(api.account).post("/api-access", {"site": site.origin()})
    assert "free fetches are used up" in text_of(page)
    assert len(site.calls) == requests
    with tomorrow():
        sites.CHECKING.run_due()
    assert len(site.calls) > requests


def test_sites_and_watches_need_room(api, site):
    set_option("starter_storage_mb", 0)
    assert error_of(api.post("sites", {"url": site.origin()})) == FULL
    assert error_of(api.post("watches", {"url": site.origin()})) == FULL


def test_a_webhooks_tests_count_and_messages_about_paid_work_do_not(audited):
    set_option("starter_fetches_per_day", 2)
    api = Api(AccountFactory(sandbox=True))
    with Receiver() as receiver:
        endpoint = made(api, "webhooks", {"url": receiver.origin()})
        message = made(api, f"{endpoint}/test", {}).replace("/test", "/messages")
        assert error_of(api.post(f"{endpoint}/test")) == USED_UP
        assert error_of(api.post(f"{message}/resend")) == USED_UP
        batch = api.submit(["https://example.com/a"]).json()["data"]["batch_id"]
        api.post(f"batches/{batch}/cancel")
        assert len(api.data(f"{endpoint}/messages")["messages"]) == 2
    assert (used(api), stored(api)) == (2, 2000)


def test_a_crawl_counts_the_requests_that_it_does_not_bill(audited, site):
    set_option("free_fetches_per_day", 4)
    api = Api(AccountFactory())
    site["/"] = Answer(200, '<a href="/good">a</a><a href="/1">b</a><a href="/2">c</a>', HTML)
    site["/good"] = Answer(200, "<p>Text", HTML)
    site["/1"] = site["/2"] = Answer(403)
    assert api.post("/v1/crawls", {"url": site.at("/")}).status_code == 202
    CRAWLING.run_due()
    assert used(api) == len(site.calls) - 2 == 4  # robots.txt, two 403s, and the home page anew.
    refused = api.post("/v1/crawls", {"url": site.at("/")})
    assert (refused.status_code, refused.json()["code"]) == (429, "free_fetches_used_up")


def test_the_dashboard_shows_use_and_limits(api):
    fetches.take(api.account.pk, 1234)
    text = text_of(signed_in(api.account).get("/usage/free-allowance"))
    assert "1,234 of 5,000" in text
    assert "of 20.0" in text
