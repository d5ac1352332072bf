"""What a crawl finds, where it stops, and what it costs."""

import threading
import time
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from accounts import ledger
from accounts.lifecycle import set_active
from accounts.models import Role
from core import audit
from core.jobs import tasks
from core.jobs.shares import Shares
from core.options import set_option
from crawls import ending
from crawls.engine import frontier, scope, slices
from crawls.models import Content, Crawl, Found, Visit
from crawls.purge import purge
from crawls.tasks import CRAWLING
from fetching.models import Host
from tests.crawls.client import Crawler, problem
from tests.crawls.site import Stall, page, redirect, tree
from tests.support.accounts import AccountFactory, Api
from tests.support.pages import signed_in
from tests.support.stand_in import Answer
from tests.support.stores import wait_until
from webhooks.models import Endpoint, Message


@contextmanager
def worker(*stalls):
    def work():
        try:
            CRAWLING.run_due()
        finally:
            connection.close()

    thread = threading.Thread(target=work)
    thread.start()
    try:
        for stall in stalls:
            assert stall.reached.wait(60)
        yield thread
    finally:
        for stall in stalls:
            stall.release.set()
        thread.join()


def make_due():
    Crawl.objects.filter(due_at__isnull=False).update(due_at=timezone.now() - timedelta(hours=1))


@pytest.mark.once
@pytest.mark.parametrize(
    ("parameters", "items", "fetched", "reason"),
    [
        ({}, 12, 13, None),
        ({"depth": 1}, 3, 1, None),
        ({"depth": 2}, 12, 4, None),
        ({"depth": 1, "max_items": 3, "max_pages": 1}, 3, 1, None),
        ({"max_items": 2}, 2, 1, "max_items"),
        ({"max_items": 3}, 3, 1, "max_items"),
        ({"max_pages": 2}, 6, 2, "max_pages"),
        ({"max_items": 2, "max_pages": 1}, 2, 1, "max_pages"),
        ({"output_format": "html", "depth": 1}, 3, 4, None),
        ({"output_format": "html", "max_items": 5}, 5, 6, "max_items"),
        ({"output_format": "html", "max_items": 10, "max_pages": 10}, 9, 10, "max_pages"),
        ({"output_format": "html", "max_items": 5, "max_pages": 6}, 5, 6, "max_pages"),
    ],
)
def test_limits(crawler, site, parameters, items, fetched, reason):
    site.pages = tree(13)

    crawl = crawler.run(**parameters)

    assert crawl.ending == ("completed", reason)
    assert len(crawl.paths) == crawl["coverage"]["items_found"] == items
    assert crawl.pages == (fetched, 0)
    assert len(site.requested) == crawler.spent == crawl["cost"] == fetched
    assert {row.get("content_status", "fetched") for row in crawl["results"]} == {"fetched"}


@pytest.mark.once
def test_patterns(crawler, site):
    site.pages = {
        "/": page("/product/1", "/product/1?print", "/page/2", "/about", "/product/café"),
        "/page/2": page("/product/2", "/page/3"),
        "/page/3": page("/product/3"),
    }
    only = {"include_patterns": ["/product/"], "exclude_patterns": ["print", "café"]}

    plain = crawler.run(**only)
    assert (plain.paths, site.requested) == (["/product/1"], ["/", "/product/1"])
    through = crawler.run(**only, follow_patterns=["/page/"])
    assert through.paths == ["/product/1", "/product/2", "/product/3"]
    assert through.rows["/product/3"]["linked_from"] == site.at("/page/3")
    assert through.rows["/product/3"]["depth"] == 3
    assert crawler.run(include_patterns=["/blog/"]).ending == ("failed", "no_items_found")


@pytest.mark.once
def test_spellings_count_once_and_the_sites_own_is_used(crawler, site):
    www = site.at("/guide", "www.shop.example.com").replace("http:", "https:")
    site.pages = {
        "/?page=3": page("/guide/?utm_source=x", www, "/faq#pay", "/faq#ship", "?page=3"),
        "/guide/": page(),
        "/faq": page(),
    }

    crawl = crawler.run("/?page=3")

    assert crawl.paths == ["/guide/", "/faq"]
    assert sorted(site.requested) == ["/?page=3", "/faq", "/guide/"]
    assert (crawl["duplicates_removed"], crawler.spent) == (3, 3)


@pytest.mark.once
def test_the_scope_is_the_host_and_its_subdomains(crawler, site):
    inside = [site.at("/a"), site.at("/b", "blog.shop.example.com")]
    outside = [site.at("/x", host) for host in ("example.com", "myshop.example.com", "shop.test")]
    site.pages = {"/": page(*inside, *outside), "/a": redirect(outside[2]), "/b": page()}

    crawl = crawler.run(url=site.at("/", "www.shop.example.com"))

    assert [row["url"] for row in crawl["results"]] == inside
    assert "/x" not in site.requested
    assert crawl.rows["/a"]["final_url"] == outside[2]
    assert (crawl.pages, crawler.spent) == ((3, 1), 2)


@pytest.mark.once
def test_the_scope_is_never_a_public_suffix():
    assert not scope.Site("https://www.github.io/").holds("https://someone.github.io/")
    assert not scope.Site("https://co.uk/").holds("https://shop.co.uk/")
    assert scope.Site("https://www.shop.co.uk/").holds("https://m.shop.co.uk/")


@pytest.mark.once
def test_the_start_url_may_redirect_within_its_domain_only(crawler, site):
    landing, elsewhere = site.at("/home", "store.example.com"), site.at("/", "other.test")
    site.pages = {
        "/": redirect(landing),
        "/home": page("/a", "/home", site.at("/left-behind")),
        "/away": redirect(elsewhere),
    }

    assert crawler.run().paths == [site.at("/a", "store.example.com")]
    away = crawler.run("/away")
    assert away.ending == ("failed", "seed_unreachable")
    assert elsewhere in away["error"]["detail"]


@pytest.mark.once
@pytest.mark.parametrize(
    ("pages", "cause", "cost"),
    [
        ({"/": Answer(403)}, "HTTP 403", 0),
        ({}, "HTTP 404", 1),
        ({"/": Answer(200, " \n")}, "blank", 1),
        ({"/robots.txt": Answer(200, "User-agent: *\nDisallow: /")}, "robots.txt forbids", 0),
        ({"/robots.txt": Answer(500), "/": page("/a")}, "robots.txt answered HTTP 500", 0),
        ({"/robots.txt": Answer(503), "/": page("/a")}, "robots.txt answered HTTP 503", 0),
    ],
)
def test_a_start_url_that_cannot_be_read(crawler, site, pages, cause, cost):
    site.pages = pages

    crawl = crawler.run()

    assert crawl.ending == ("failed", "seed_unreachable")
    assert cause in crawl["error"]["detail"]
    assert crawler.spent == cost


def test_only_pages_that_load_or_are_missing_are_billed(crawler, site):
    statuses = [200, 404, 410, 403, 500, 503]
    site.pages = {f"/{status}": Answer(status) for status in statuses}
    site.pages["/"] = page(*site.pages, "/private", "/a.PDF?v=1")
    site.pages["/robots.txt"] = Answer(200, "User-agent: *\nDisallow: /private")
    set_option("crawl_page_price", "0.25")

    crawl = crawler.run()

    assert (len(crawl.paths), crawl.pages, crawler.spent) == (8, (7, 5), 1)
    assert [crawl.rows[f"/{status}"]["http_status"] for status in statuses] == statuses
    assert crawl.rows["/private"]["problem"] == "robots.txt forbids it"
    assert "/private" not in site.requested
    assert site.requested.count("/503") == 3


def test_details(crawler, site):
    head = '<title>New</title><link rel=canonical href="/best"><meta name=robots content=noindex>'
    site.pages = {"/": page("/old"), "/old": redirect("/new"), "/new": page("/leaf", head=head)}

    crawl = crawler.run(depth=2)

    assert crawl.rows["/old"] == {
        "url": site.at("/old"),
        "depth": 1,
        "linked_from": site.at("/"),
        "opened": True,
        "http_status": 200,
        "final_url": site.at("/new"),
        "content_type": "text/html",
        "title": "New",
        "canonical": site.at("/best"),
        "noindex": True,
        "problem": None,
        "rendered": False,
    }
    assert (crawl.rows["/leaf"]["opened"], crawl.rows["/leaf"]["depth"]) == (False, 2)
    assert crawler.download(crawl.id, include="details") == crawl["results"]


@pytest.mark.once
@pytest.mark.parametrize("room", [0, frontier.MAX_HELD_BACK])
def test_depth_is_the_shortest_way_even_through_a_slow_page(crawler, site, monkeypatch, room):
    monkeypatch.setattr(frontier, "MAX_HELD_BACK", room)
    slow = Stall(page("/goal"))
    site.pages = {
        "/": page("/slow", "/quick"),
        "/slow": slow,
        "/quick": page("/detour"),
        "/detour": page("/goal"),
        "/goal": page("/beyond"),
    }
    crawl_id = crawler.start(depth=3)

    with worker(slow):
        wait_until(lambda: "/detour" in site.requested)
        wait_until(lambda: "/detour" in crawler.read(crawl_id).paths)

    rows = crawler.read(crawl_id, include="details").rows
    assert (rows["/goal"]["depth"], rows["/beyond"]["depth"]) == (2, 3)


def test_when_credits_run_out_the_crawl_fails_and_keeps_its_urls(audited, site):
    reseller = AccountFactory(role=Role.RESELLER, credits=17)
    customer = AccountFactory(reseller=reseller, credits=0)
    ledger.grant_allowance(reseller, customer, 100_00)
    site.pages = tree(60) | {"/2": Answer(500)}
    crawler = Crawler(Api(customer), site)

    crawl = crawler.run()

    reseller.refresh_from_db()
    assert crawl.ending == ("failed", "insufficient_credits")
    assert (crawl.pages, len(site.requested)) == ((18, 1), 18)
    assert (crawler.api.balance, reseller.balance) == (83, 0)
    assert len(crawl.paths) > 17


@pytest.mark.once
def test_exactly_enough_credits_are_enough_and_the_price_is_fixed_at_the_start(audited, site):
    site.pages = tree(25)
    crawler = Crawler(Api(AccountFactory(credits=25)), site)
    crawl_id = crawler.start()
    set_option("crawl_page_price", 5)

    CRAWLING.run_due()

    assert (crawler.read(crawl_id).ending, crawler.api.balance) == (("completed", None), 0)


@pytest.mark.once
def test_a_free_crawl(crawler, site):
    set_option("crawl_page_price", 0)
    site.pages = tree(25)

    assert (crawler.run().pages, crawler.spent) == ((25, 0), 0)


def test_a_stop_lets_open_pages_finish_and_opens_no_more(crawler, site):
    set_option("crawl_host_concurrency", 1)
    slow = Stall(page("/late"))
    site.pages = {"/": page("/slow", "/never"), "/slow": slow}
    crawl_id = crawler.start(output_format="html")

    with worker(slow):
        stopped = crawler.act(crawl_id, "stop").json()
        assert crawler.read(crawl_id)["next_cursor"]

    crawl = crawler.read(crawl_id)
    assert set(stopped) == {"crawl_id", "status", "stop_reason", "finished_at"}
    assert crawl.ending == ("stopped", "user")
    assert crawler.act(crawl_id, "stop").json() == stopped
    assert [row["content_status"] for row in crawl["results"]] == ["fetched", "pending", "pending"]
    assert (crawl["next_cursor"], crawl.pages, crawler.spent) == (None, (2, 0), 2)
    assert site.requested == ["/", "/slow"]


def test_a_stop_before_the_start_or_after_the_end(crawler, site):
    site.pages = tree(2)
    early = crawler.start()

    assert crawler.act(early, "stop").json()["status"] == "stopped"
    assert (crawler.read(early)["next_cursor"], crawler.spent) == (None, 0)
    assert crawler.act(crawler.run().id, "stop").json()["status"] == "completed"
    assert site.requested == ["/", "/1"]


def test_a_stopped_crawl_whose_worker_died_is_made_final(crawler):
    crawl_id = crawler.start()
    CRAWLING.claim()
    crawler.act(crawl_id, "stop")
    make_due()

    CRAWLING.run_due()

    crawl = crawler.read(crawl_id)
    assert (crawl.ending, crawl["next_cursor"], crawler.spent) == (("stopped", "user"), None, 0)


def test_a_worker_that_lost_its_lease_saves_nothing(crawler, site):
    slow = Stall(page("/ghost"))
    site.pages = tree(4) | {"/3": slow}
    crawl_id = crawler.start()

    with worker(slow):
        wait_until(lambda: crawler.read(crawl_id).pages == (3, 0))
        site.pages["/3"] = page("/real")
        make_due()
        CRAWLING.run_due()

    crawl = crawler.read(crawl_id)
    assert (crawl.paths, crawl.pages, crawler.spent) == (["/1", "/2", "/3", "/real"], (5, 1), 5)


def test_many_short_slices_give_the_same_crawl(crawler, site, monkeypatch):
    set_option("crawl_host_concurrency", 2)
    monkeypatch.setattr(CRAWLING, "slice_seconds", 0)
    monkeypatch.setattr(slices, "SAVE_WEIGHT", 300)
    site.pages = tree(20)

    crawl = crawler.run(output_format="html")

    assert sorted(site.requested) == sorted(site.pages)
    assert (crawl.ending, crawl["duplicates_removed"]) == (("completed", None), 20)
    assert [call.path for call in site.calls].count("/robots.txt") == 1
    assert crawler.spent == 20


def test_a_long_crawl_makes_way_for_a_short_one(crawler, site, monkeypatch):
    monkeypatch.setattr(CRAWLING, "turn_seconds", 0)
    monkeypatch.setattr(CRAWLING.turns, "shares", Shares(threads=1, share=1))
    site.pages = {"/n": lambda call: page(f"/n?i={int(call.query['i']) + 1}"), "/": page("/a")}
    set_option("crawl_page_price", 0)
    endless = crawler.start("/n?i=0", max_items=100_000, max_pages=100_000)

    CRAWLING.turns.start()
    try:
        wait_until(lambda: site.requested)
        short = crawler.start()
        CRAWLING.turns.start()
        wait_until(lambda: crawler.read(short).ending == ("completed", None))
    finally:
        assert crawler.act(endless, "stop").json()["status"] == "stopped"
        CRAWLING.turns.finish()


@pytest.mark.once
def test_a_worker_that_shuts_down_hands_the_crawl_back(crawler, site, monkeypatch):
    monkeypatch.setattr(slices, "GRACE_SECONDS", 0)
    monkeypatch.setattr(tasks, "stopping", threading.Event())
    slow = Stall(page())
    site.pages = {"/": page("/slow"), "/slow": slow}
    crawl_id = crawler.start()

    with worker(slow) as thread:
        tasks.stopping.set()
        thread.join()
    tasks.stopping.clear()
    CRAWLING.run_due()

    assert (crawler.read(crawl_id).pages, crawler.spent) == ((2, 0), 2)


def test_a_long_retry_after_frees_the_worker_and_is_tried_three_times(crawler, site):
    site.pages = {"/": page("/busy"), "/busy": Answer(429, headers={"Retry-After": "900"})}

    crawl = crawler.run()

    assert crawl.ending == ("running", None)
    assert Crawl.objects.get().due_at > timezone.now() + timedelta(minutes=5)
    for _ in range(2):
        Host.objects.all().delete()
        make_due()
        CRAWLING.run_due()
    assert (crawler.read(crawl.id).pages, site.requested.count("/busy")) == ((2, 1), 3)


@pytest.mark.once
def test_a_long_crawl_delay_holds_between_slices_and_within_redirects(crawler, site):
    rules = Answer(200, "User-agent: *\nCrawl-delay: 1e300")
    site.pages = {"/robots.txt": rules, "/": redirect("/home"), "/home": page("/a")}

    crawl = crawler.run(depth=1)
    make_due()
    CRAWLING.run_due()
    assert site.requested == ["/"]
    Host.objects.all().delete()
    make_due()
    CRAWLING.run_due()

    assert (crawler.read(crawl.id).paths, site.requested) == (["/a"], ["/", "/home"])


@pytest.mark.once
def test_a_crawl_that_keeps_failing_on_our_side_ends_refunded(crawler, monkeypatch):
    monkeypatch.setattr(slices.storage, "stored_rows", lambda crawl: 1 / 0)

    crawl_id = crawler.start()
    for _ in range(slices.MAX_FALSE_STARTS + 1):
        assert crawler.read(crawl_id).ending == ("running", None)
        make_due()
        CRAWLING.run_due()

    assert (crawler.read(crawl_id).ending, crawler.spent) == (("failed", "internal_error"), 0)


def test_the_end_is_announced_once(crawler, account, site):
    Endpoint.objects.create(account=account, url=site.at("/hook"))
    site.pages = tree(2)

    crawl = crawler.run()
    crawler.act(crawl.id, "stop")

    (message,) = Message.objects.all()
    assert message.event == "crawl.ended"
    assert crawl.id in message.body


def test_the_purge_takes_old_crawls_with_their_pages(crawler, api, site):
    site.pages = tree(4)
    old, recent = crawler.run(output_format="html", key="k"), crawler.run(output_format="html")
    Crawl.objects.filter(public_id=old.id).update(finished_at=timezone.now() - timedelta(15))
    running = crawler.start()

    assert purge() == 1

    assert problem(api.get(f"/v1/crawls/{old.id}")) == (404, "crawl_not_found")
    assert set(Crawl.objects.values_list("public_id", flat=True)) == {recent.id, running}
    assert [model.objects.count() for model in (Found, Visit, Content)] == [5, 4, 3]


@pytest.mark.parametrize(
    ("damage", "breach"),
    [
        ({"due_at": None}, "is open, but no crawl"),
        ({"pages_held": 11}, "disagrees with its charge"),
        ({"pages_billed": 1}, "disagree with its pages"),
    ],
)
def test_the_audit_notices(store, site, damage, breach):
    Crawler(Api(AccountFactory()), site).start()

    Crawl.objects.update(**damage)

    assert breach in "\n".join(audit.breaches())


def test_a_suspended_accounts_crawl_pauses_and_loses_nothing(crawler, account, site):
    set_option("crawl_host_concurrency", 1)
    slow = Stall(page("/late"))
    site.pages = {"/": page("/slow", "/next"), "/slow": slow, "/next": page(), "/late": page()}
    crawl_id = crawler.start()

    with worker(slow):
        set_active(account, False)
        time.sleep(ending.NOTICE_SECONDS)
    CRAWLING.run_due()
    assert (Crawl.objects.get().is_paused, site.requested) == (True, ["/", "/slow"])

    set_active(account, True)
    CRAWLING.run_due()
    assert (crawler.read(crawl_id).ending, crawler.spent) == (("completed", None), 4)
    assert site.requested == ["/", "/slow", "/next", "/late"]


def test_the_admin_finds_and_stops_a_crawl(crawler, account):
    crawl_id = crawler.start()
    crawl = Crawl.objects.get()
    admin = signed_in(AccountFactory(role=Role.ADMIN))
    listing = "/admin/crawls/crawl/"

    for term in ("", crawl_id, account.name):
        assert "shop.example.com" in admin.get(listing, {"q": term}).text
    assert "shop.example.com" not in admin.get(listing, {"q": "nobody"}).text
    assert admin.get(f"{listing}{crawl.pk}/change/").status_code == 200
    admin.post(listing, {"action": "stop", "_selected_action": crawl.pk})

    assert (crawler.read(crawl_id).ending, crawler.spent) == (("stopped", "user"), 0)
    assert account.activity.filter(description=f"Stopped crawl {crawl_id}").exists()
