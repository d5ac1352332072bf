"""A watch spends credits as its owner would, and loses no page that needs sending."""

from datetime import timedelta

import pytest
from django.utils import timezone

from accounts import ledger
from accounts.free_allowance import fetches, storage
from accounts.free_allowance.limits import MEGABYTE
from core.options import set_option
from sites.models import Page
from submissions import ending
from submissions.models import Batch
from tests.support import dispatch
from tests.support.accounts import AccountFactory, Api, error_of
from tests.support.pages import press, signed_in, text_of
from tests.support.sitemaps.documents import urlset
from tests.support.sitemaps.site import html_page
from tests.support.stand_in import Answer
from tests.watches.support import Watched
from watches import resuming
from watches.finding import memory
from watches.queue import outcomes

OLD, NEWER, NEWEST = "2024-03-01", "2024-03-02", "2024-03-03"
NOINDEX = '<meta name="robots" content="noindex">'
MANY = [f"/page-{number}" for number in range(30)]
FLOOD = [f"/spam-{number}" for number in range(150)]


def dated(paths, date):
    return [(path, date) for path in paths]


def test_dates_of_a_build_send_only_the_pages_that_changed(site, watch, api):
    site.lists("/s.xml", *dated(MANY, OLD))
    watched = watch()
    watched.check()
    site["/page-7"] = html_page("something else")
    site.lists("/s.xml", *dated(MANY, NEWER))
    assert watched.run_now() == ["/page-7"]
    dispatch.drain()
    site.lists("/s.xml", *dated(MANY, NEWEST))
    assert (watched.run_now(), watched["jump"], api.balance) == ([], None, 999)


def test_dates_with_nothing_to_compare_are_believed_unless_all_move(site, watch, api, clock):
    site["/robots.txt"] = "User-agent: CrawlMe\nDisallow: /page"
    site.lists("/s.xml", *dated(MANY, OLD))
    watched = watch()
    watched.check()
    site.lists("/s.xml", *dated(MANY[:2], NEWER), *dated(MANY[2:], OLD))
    assert watched.check() == MANY[:2]
    dispatch.drain()
    clock.shift(timedelta(hours=1))

    site.lists("/s.xml", *dated(MANY, NEWEST), "/new")
    assert watched.check() == ["/new"]
    assert (watched["jump"]["kind"], watched["jump"]["urls"]) == ("dates", 30)
    assert api.delete(f"{watched.path}/jump").json()["data"] == {"dismissed": 30}
    assert (watched.check(), watched["jump"], watched["held"]) == ([], None, 0)


@pytest.fixture
def large(site, watch, clock, monkeypatch):
    """A watch whose sitemap has eight URLs beyond those that get their first look at once."""
    monkeypatch.setattr(memory, "FIRST_LOOKS", 2)
    site.lists("/s.xml", *dated(MANY[:10], OLD))
    return watch(fetch_budget=8)


def test_a_large_watch_comes_to_know_every_page_and_then_believes_no_date(site, large, clock):
    looked = []
    for _ in range(4):
        large.run_due()
        looked.append(large.last_round["looked"])
        assert large.last_round["warnings"] == []
        clock.shift(timedelta(1))
    assert looked == [4, 4, 2, 0]
    site[MANY[9]] = html_page("an edit")
    site.lists("/s.xml", *dated(MANY[:5], OLD), *dated(MANY[5:10], NEWER))
    assert large.run_due() == [MANY[9]]


def test_spare_looks_leave_the_days_budget_to_moved_dates(site, large):
    large.run_due()
    large.run_now()
    assert large.last_round["looked"] == 0
    site[MANY[0]] = html_page("an edit")
    site.lists("/s.xml", (MANY[0], NEWER), *dated(MANY[1:10], OLD))
    assert (large.run_now(), large.last_round["looked"]) == ([MANY[0]], 1)


@pytest.mark.parametrize("short_of", ["storage", "fetches"])
def test_spare_looks_leave_half_of_the_free_allowance(large, api, short_of):
    if short_of == "storage":
        storage.keep(api.account.pk, 11 * MEGABYTE)
    else:
        fetches.count(api.account.pk, fetches.left(api.account.pk) // 2)
    large.run_due()
    assert large.last_round["looked"] == 2


def test_spare_looks_at_a_site_that_fails_are_made_again(site, large, clock):
    large.run_due()
    for path in MANY[:10]:
        site[path] = Answer(502)
    clock.shift(timedelta(1))
    large.run_due()
    for path in MANY[:10]:
        del site.files[path]
    for _ in range(3):
        clock.shift(timedelta(1))
        assert large.run_due() == []
    assert Page.objects.filter(fingerprint__isnull=False).count() == 10


def test_an_edit_with_no_date_is_found_by_looking_within_the_budget(site, watch, clock):
    site.lists("/s.xml", "/a", "/b", "/c")
    watched = watch(fetch_budget=2)
    watched.run_due()
    assert "fetch budget of 2 pages a day" in watched.last_round["warnings"][0]
    clock.shift(timedelta(1))
    watched.run_due()
    for path in ("/a", "/b", "/c"):
        site[path] = html_page(f"an edit of {path}")
    sent = []
    for _ in range(3):
        clock.shift(timedelta(1))
        sent.append(watched.run_due())
        dispatch.work()
        assert watched.last_round["looked"] == 2
    assert (list(map(len, sent)), sorted(sent[0] + sent[1])) == ([2, 1, 0], ["/a", "/b", "/c"])


def test_a_change_that_a_crawl_saw_before_the_watch_began_is_part_of_its_baseline(site, watch):
    site.lists("/first.xml", "/a")
    watch("/first.xml", paused=False).check()
    site["/a"] = html_page("an edit")
    site.lists("/s.xml", "/a")
    second = watch()
    assert (second.run_due(), second.check()) == ([], [])


def test_a_jump_asks_first_and_withdrawn_urls_leave_the_queue(site, watch, api):
    site.lists("/s.xml", "/a")
    watched = watch()
    watched.check()
    site.lists("/s.xml", "/a", *FLOOD)
    assert (watched.check(), watched["jump"]["urls"], watched["held"]) == ([], 150, 150)
    assert "150 pages were new" in watched["held_reason"]
    assert not site.requests_for(FLOOD[0])

    site.lists("/s.xml", "/a", *FLOOD, "/real")
    assert watched.check() == ["/real"]
    site.lists("/s.xml", "/a", "/real", FLOOD[0])
    assert (watched.check(), watched["jump"]["urls"]) == ([], 1)
    assert watched.last_round["withdrawn"] == 149
    site.lists("/s.xml", "/a", "/real")
    assert (watched.check(), watched["jump"], watched["held"], api.balance) == ([], None, 0, 999)
    assert error_of(api.post(f"{watched.path}/jump")) == (409, "NO_JUMP")

    site.lists("/s.xml", "/a", "/real", FLOOD[1])  # It was never sent, so it is still new.
    assert watched.check() == [FLOOD[1]]


def test_a_jump_is_released_on_the_page_unless_it_has_grown(site, watch, account):
    site.lists("/s.xml", "/a")
    watched, user = watch(), signed_in(account)
    watched.check()
    site.lists("/s.xml", *FLOOD)
    watched.check()
    page = user.get(f"/{watched.path}")
    assert "150 URLs wait for your word" in text_of(page)
    site.lists("/s.xml", *FLOOD, *(f"{path}-too" for path in FLOOD))
    watched.check()
    assert "300 URLs are waiting by now" in text_of(press(user, page, "Release them"))
    assert watched.run_due() == []
    press(user, user.get(f"/{watched.path}"), "Release them")
    assert (len(watched.run_due()), watched["jump"]) == (300, None)


def test_what_a_site_usually_has_is_no_jump(site, watch, api):
    site.lists("/s.xml", "/a")
    set_option("starter_fetches_per_day", 10)  # Enough for the sitemap.
    watched = watch(fetch_budget=0, spending_cap=0)
    watched.check()
    asked = []
    for day in range(3):
        site.lists("/s.xml", *(f"/{n}{path}" for n in range(day + 1) for path in FLOOD))
        watched.check()
        asked.append(api.post(f"{watched.path}/jump").status_code == 200)
    assert asked == [True, True, False]


def test_a_url_that_moves_to_another_file_or_off_a_feed_is_not_withdrawn(site, watch):
    def feed(path):
        return f"<rss><channel><item><link>{site.at(path)}</link></item></channel></rss>"

    site.indexes("/s.xml", "/1.xml", "/2.xml", "/feed.xml")
    site.lists("/1.xml", "/moved")
    site.lists("/2.xml", "/with-its-file")
    site["/feed.xml"] = feed("/older")
    watched = watch(submit_existing=True, spending_cap=0)
    watched.check()
    site.indexes("/s.xml", "/1.xml", "/3.xml", "/feed.xml")
    site["/1.xml"], site["/feed.xml"] = urlset(), feed("/newer")
    site.lists("/3.xml", "/moved")
    watched.check()
    assert set(watched.held) == {"/moved", "/older", "/newer"}


def test_pages_that_cannot_be_indexed_are_left_out_until_they_can(site, watch, api, clock):
    site["/robots.txt"] = "User-agent: *\nDisallow: /cart"
    site["/missing"], site["/hidden"] = Answer(404), html_page("this", NOINDEX)
    site["/sale"] = Answer(301, "", {"Location": "/winter-sale"})
    site["/men/hat"] = html_page("a hat", '<link rel="canonical" href="/hat">')
    site.lists("/s.xml", "/cart", "/missing", "/hidden", "/sale", "/men/hat", "/hat")
    watched = watch(submit_existing=True)
    assert sorted(watched.check()) == ["/hat", "/winter-sale"]
    left_out = api.data(f"{watched.path}/left-out")["left_out"]
    assert {row["url"]: row["reason"] for row in left_out}[site.at("/missing")] == (
        "It answered HTTP 404."
    )
    assert (len(left_out), watched.last_round["left_out"], watched["held"]) == (5, 5, 0)

    del site.files["/missing"], site.files["/hidden"]
    clock.shift(timedelta(1))
    assert sorted(watched.run_due()) == ["/hidden", "/missing"]


def test_a_page_that_breaks_while_it_waits_is_not_paid_for(site, watch):
    site.lists("/s.xml", *dated(["/a", "/b", "/c"], OLD))
    watched = watch(submit_existing=True, spending_cap=1)
    assert watched.check() == ["/a"]
    site["/b"] = Answer(410)
    watched.change(spending_cap=2)
    assert watched.run_due() == ["/c"]


def test_a_page_that_fails_once_is_shown_and_tried_again(site, watch, clock):
    site.lists("/s.xml", "/new", "/fine")
    site["/new"] = Answer(502)
    watched = watch(submit_existing=True)
    assert watched.run_due() == ["/fine"]
    assert "/new has to wait, and is tried again. It answered HTTP 502" in watched["held_reason"]
    del site.files["/new"]
    clock.shift(timedelta(minutes=16))
    assert watched.run_due() == ["/new"]


def test_a_url_that_fails_for_want_of_a_key_file_goes_again(site, indexnow, clock):
    api = Api(AccountFactory())
    site.lists("/s.xml", "/new")
    watched = Watched(api, site, submit_existing=True)
    assert watched.run_due() == ["/new"]
    dispatch.work()
    resuming.resume()
    assert (watched.run_due(), watched["status"], watched["spent"]) == ([], "FAILING", 0)
    assert "key file" in watched["send_error"]

    site[f"/{api.account.indexnow_key}.txt"] = api.account.indexnow_key
    for _ in range(3):
        clock.shift(timedelta(hours=2))
        watched.run_due()
        dispatch.work()
    assert (indexnow.taken, watched["status"], watched["spent"]) == ([site.at("/new")], "ACTIVE", 1)


@pytest.mark.parametrize(("cancelled", "sent"), [(True, ["/new"]), (False, [])])
def test_a_url_that_was_under_way_is_sent_if_that_came_to_nothing(
    site, watch, api, cancelled, sent
):
    site.lists("/s.xml", "/new")
    api.submit([site.at("/new")])
    watched = watch(submit_existing=True)
    watched.check()
    assert watched.last_round["skipped"] == 1
    if cancelled:
        ending.cancel(Batch.objects.get())
    dispatch.drain()
    assert watched.check() == sent


def test_a_watch_that_starts_on_an_empty_sitemap_sends_the_first_pages(site, watch):
    site["/s.xml"] = urlset()
    watched = watch()
    watched.check()
    site.lists("/s.xml", "/a", "/b")
    assert watched.check() == ["/a", "/b"]


def test_it_goes_on_as_soon_as_credits_come(site, watch, account):
    ledger.adjust(account, -999_00)
    site.lists("/s.xml", "/a", "/b")
    watched = watch(submit_existing=True)
    assert watched.run_due() == ["/a"]
    resuming.resume()
    assert not watched["checking"]
    ledger.adjust(account, 1_00)
    resuming.resume()
    assert watched.run_due() == ["/b"]


def test_held_changes_are_dropped_when_changes_are_no_longer_wanted(site, watch):
    site.lists("/s.xml", ("/a", OLD))
    watched = watch(spending_cap=0)
    watched.check()
    site["/a"] = html_page("an edit")
    site.lists("/s.xml", ("/a", NEWER), "/b")
    watched.check()
    assert watched.held == {"/a": "changed", "/b": "new"}
    watched.change(submit_changed=False)
    assert watched.held == {"/b": "new"}
    watched.change(spending_cap=10)
    assert watched.run_due() == ["/b"]


def test_a_change_that_is_undone_while_it_waits_is_not_sent(site, watch):
    site.lists("/s.xml", "/a")
    watched = watch(spending_cap=0)
    watched.check()
    site["/a"] = html_page("a slip")
    watched.check()
    assert watched.held == {"/a": "changed"}
    del site.files["/a"]
    watched.change(spending_cap=10)
    assert (watched.run_due(), watched["held"]) == ([], 0)


def test_two_watches_of_one_page_pay_once(site, watch):
    site.lists("/s.xml", "/a")
    site.lists("/t.xml", "/a")
    first, second = watch(), watch("/t.xml", spending_cap=0)
    first.run_due()
    site.lists("/s.xml", "/a", "/new")
    site.lists("/t.xml", "/a", "/new")
    assert first.check() == second.check() == ["/new"]  # Both list the one submission.
    dispatch.drain()
    second.change(spending_cap=10)
    assert (second.run_due(), second["held"], Batch.objects.count()) == ([], 0, 1)


def test_a_sites_pages_include_what_a_watch_lists(site, watch, api):
    api.post("sites", {"url": site.origin()})
    site.lists("/s.xml", ("/a", OLD), "/b")
    watched = watch(fetch_budget=0)
    watched.check()
    site.lists("/s.xml", "/b")
    watched.check()
    listed = dict(Page.objects.values_list("url", "in_sitemap"))
    assert listed == {site.at("/a"): False, site.at("/b"): True}
    assert Page.objects.filter(lastmod__lt=timezone.now()).count() == 1


@pytest.mark.parametrize("is_readable", [True, False])
def test_an_edit_just_after_a_submission_is_no_duplicate(site, watch, api, clock, is_readable):
    set_option("duplicate_window_seconds", 60)
    if not is_readable:
        site["/robots.txt"] = "User-agent: CrawlMe\nDisallow: /a"
    site.lists("/s.xml", ("/a", OLD))
    watched = watch(submit_existing=True)
    assert watched.run_due() == ["/a"]
    api.submit([site.at("/by-hand")])
    dispatch.drain()
    clock.shift(timedelta(seconds=5))
    watched.run_due()
    site["/a"] = html_page("a quick correction")
    site.lists("/s.xml", ("/a", NEWER), ("/by-hand", NEWER))
    assert watched.run_now() == ["/a"]
    dispatch.drain()
    assert (watched.check(), api.balance) == ([], 997)


def test_an_edit_that_its_owner_has_just_sent_is_a_duplicate(site, watch, api, clock):
    set_option("duplicate_window_seconds", 60)
    site.lists("/s.xml", ("/a", OLD))
    watched = watch(submit_existing=True)
    watched.run_due()
    dispatch.drain()
    clock.shift(timedelta(seconds=5))
    site["/a"] = html_page("a quick correction")
    site.lists("/s.xml", ("/a", NEWER))
    set_option("duplicate_window_seconds", 0)
    api.submit([site.at("/a")])
    set_option("duplicate_window_seconds", 60)
    for _ in range(2):  # It succeeds, but the inventory has not heard of that yet.
        dispatch.deliver_due()
        clock.shift(timedelta(seconds=2))
    watched.run_now()
    dispatch.drain()
    watched.check()
    assert api.balance == 998


def test_an_edit_is_kept_while_the_last_submission_is_still_followed(site, watch, monkeypatch):
    site.lists("/s.xml", ("/a", OLD))
    watched = watch(submit_existing=True)
    watched.run_due()
    site["/a"] = html_page("a quick correction")
    site.lists("/s.xml", ("/a", NEWER))
    follow = outcomes.follow
    with monkeypatch.context() as patch:
        patch.setattr(outcomes, "follow", lambda lease: (follow(lease), dispatch.drain()))
        assert watched.run_now() == []
    assert watched.run_now() == ["/a"]
