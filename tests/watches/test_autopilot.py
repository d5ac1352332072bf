from datetime import timedelta
from itertools import pairwise

import pytest
from django.utils import timezone

from accounts.free_allowance import fetches
from core.options import set_option
from providers import engines
from providers.adapter import Finding
from sites import index_status, recording
from sites.models import Page
from submissions.models import Batch
from tests.support.accounts import error_of
from tests.support.pages import press, signed_in
from tests.support.providers.paid import SpeedyIndexService
from tests.support.shop import INDEXED, NOT_INDEXED
from watches import sending

NOINDEX = '<meta name="robots" content="noindex">'


@pytest.fixture
def to_google(offer, indexnow):
    """After IndexNow in the routing order."""
    return offer(SpeedyIndexService())


def test_it_is_off_until_it_has_a_budget_and_sends_no_earlier_change(shop, monitor, days, indexnow):
    shop.add("/a")
    site = monitor()
    shop.edit("/a")
    shop.add("/before")
    assert (site.check(), site.last_round["new"], site.last_round["changed"]) == ([], 1, 1)
    days.run(0.1)
    site.change("/autopilot", budget=10)
    assert site.check() == []

    shop.edit("/a", dated=False)
    shop.add("/listed", "")
    shop.add("/linked", listed=False)
    shop.add("/hidden", head=NOINDEX)
    assert sorted(site.check()) == ["/a", "/linked", "/listed"]
    assert (days.run(2), site["autopilot"]["spent"]) == ([], 3)

    shop.items["/hidden"].head = ""
    assert site.check() == ["/hidden"]


def test_patterns_choose_what_is_sent_and_what_stays_held(shop, monitor, owner, indexnow):
    site, user = monitor(budget=0.5), signed_in(owner.account)
    for path in ("/products/a", "/products/a-draft", "/blog/b"):
        shop.add(path)
    site.check()
    assert len(site.held) == 3
    patterns = {"include_patterns": "/products/\n/sale/", "exclude_patterns": "draft"}
    press(user, user.get(f"/{site.path}/autopilot"), "Save", **patterns)
    assert site.held == {"/products/a": "new"}
    assert site["autopilot"]["include_patterns"] == ["/products/", "/sale/"]
    assert site.change("/autopilot", budget=0)["held"] == 0


def test_an_unindexed_page_goes_to_google_with_growing_gaps_and_a_last_try(
    shop, monitor, days, google, to_google
):
    shop.add("/stubborn")
    google.index[shop.at("/")] = INDEXED
    site = monitor(budget=100)
    site.change("/monitoring", interval_minutes=3 * 1440)
    site.inspect(["/", "/stubborn"])
    assert days.updates(100) == ["/stubborn"] * 4
    times = list(Batch.objects.order_by("pk").values_list("created_at", flat=True))
    gaps = [(later - earlier).days for earlier, later in pairwise(times)]
    assert all(least <= gap <= least + 3 for gap, least in zip(gaps, (7, 14, 28), strict=True))
    assert {batch.engines for batch in Batch.objects.all()} == {engines.BITS["google"]}


def test_with_no_way_to_google_nothing_is_sent_or_charged(shop, monitor, days, google, indexnow):
    site = monitor(budget=100)
    site.inspect(["/"])
    assert (days.run(1.1), site["autopilot"]["spent"], site.held) == ([], 0, {})
    assert "Google cannot be told of 1 " in site.last_round["warnings"][0]


def test_an_old_status_is_checked_before_a_credit_is_spent(shop, monitor, days, google, to_google):
    shop.add("/still-out")
    site = monitor()
    site.inspect(["/", "/still-out"])
    days.work()
    days.clock.shift(timedelta(days=2, minutes=1))
    google.index[shop.at("/")] = INDEXED
    site.change("/autopilot", budget=10)
    assert days.updates(1) == ["/still-out"]


@pytest.mark.once
def test_a_backlog_that_outlasts_googles_answers_goes_out_a_budget_a_day(
    shop, monitor, days, google, to_google
):
    for path in (paths := [f"/{number}" for number in range(10)]):
        shop.add(path)
        google.index[shop.at(path)] = NOT_INDEXED
    google.index[shop.at("/")] = INDEXED
    site = monitor()
    site.inspect(paths)
    days.run(4.4)
    site.change("/autopilot", budget=1, budget_period="day")

    sent = []
    for _ in range(10):
        sent += days.updates(1)
        google.index |= {shop.at(path): INDEXED for path in sent}

    assert (sorted(sent), site.held) == (sorted(paths), {})


@pytest.mark.once
def test_a_monitored_page_is_asked_about_however_long_it_stays_out(shop, monitor, days, google):
    site = monitor()
    site.inspect(["/"])
    for _ in range(len(index_status.RECHECK_DAYS) + 1):
        days.work()
        days.clock.shift(timedelta(days=31))
    assert site.pages["/"].status == "not_indexed"

    google.index[shop.at("/")] = INDEXED
    days.work()

    assert site.pages["/"].status == "indexed"


@pytest.mark.once
def test_a_small_budget_spends_few_inspections_on_a_long_backlog(
    shop, monitor, days, google, to_google, monkeypatch
):
    monkeypatch.setattr(sending, "ASKED_AHEAD", 2)
    for path in (paths := [f"/{number}" for number in range(10)]):
        shop.add(path)
        google.index[shop.at(path)] = NOT_INDEXED
    google.index[shop.at("/")] = INDEXED
    site = monitor()
    site.inspect(paths)
    days.run(7.5)
    site.change("/autopilot", budget=1, budget_period="day")
    before = google.inspected.total()

    assert len(days.updates(0.5)) == 1
    assert google.inspected.total() - before == 2


def test_a_providers_word_costs_no_credit_while_google_can_be_asked(
    shop, monitor, days, google, to_google, owner
):
    site, google.inspections = monitor(), 0
    index_status.store_report(owner.account.pk, {shop.at("/"): Finding(False)})
    site.change("/autopilot", budget=10)
    assert (days.updates(0.1), site.held) == ([], {"/": "not_indexed"})

    index_status.store_report(owner.account.pk, {shop.at("/"): Finding(True)})
    assert (site.check(), site.held) == ([], {})


def test_a_page_is_sent_again_only_on_a_status_from_after_its_last_send(
    shop, monitor, days, to_google, owner
):
    site = monitor(budget=10)
    recording.sent(owner.account.pk, [shop.at("/")], engines.BITS["google"], "Google")
    Page.objects.update(sent_at=timezone.now() - timedelta(8))
    index_status.store_report(owner.account.pk, {shop.at("/"): Finding(False)})
    Page.objects.update(checked_at=timezone.now() - timedelta(9))
    assert site.check() == []
    index_status.store_report(owner.account.pk, {shop.at("/"): Finding(False)})
    assert site.check() == ["/"]


def test_sends_while_a_page_was_indexed_use_up_none_of_its_tries(
    shop, monitor, days, to_google, owner
):
    site, home = monitor(budget=10), shop.at("/")
    index_status.store_report(owner.account.pk, {home: Finding(True)})
    for _ in range(4):
        recording.sent(owner.account.pk, [home], engines.BITS["google"], "Google")
    days.clock.shift(timedelta(8))
    index_status.store_report(owner.account.pk, {home: Finding(False)})
    assert site.check() == ["/"]


def test_the_most_valuable_goes_first(shop, monitor, days, google, to_google, owner):
    paths = ["/never-in", "/dropped", "/edited", "/popular"]
    google.index[shop.at("/")] = INDEXED
    for path in paths:
        shop.add(path)
        google.index[shop.at(path)] = NOT_INDEXED if path == "/never-in" else INDEXED
    site = monitor()
    shown = index_status.Shown(timezone.now().date() - timedelta(3), 5000)
    index_status.store_search(owner.account.pk, {shop.at("/popular"): shown})
    site.inspect(paths)
    days.work()
    google.index[shop.at("/dropped")] = NOT_INDEXED
    site.inspect(["/dropped"])
    days.work()
    site.change("/autopilot", budget=0.5, budget_period="month")
    shop.edit("/edited")
    shop.edit("/popular")
    shop.add("/new")
    site.check()
    assert (site.held["/dropped"], site.held["/never-in"]) == ("dropped_out", "not_indexed")
    sent = []
    for budget in range(1, 6):
        site.change("/autopilot", budget=budget)
        sent += [path for _, path in days.work()]
    assert sent == ["/popular", "/dropped", "/new", "/edited", "/never-in"]


def test_what_the_owner_dismisses_is_not_found_again(shop, monitor, days, google, to_google, owner):
    shop.add("/edited")
    site = monitor(budget=0.5)
    site.inspect(["/"])
    days.work()
    shop.edit("/edited")
    site.check()
    assert owner.delete(f"{site.path}/autopilot/held").json()["data"] == {"dismissed": 2}
    site.change("/autopilot", budget=10)
    assert site.check() == []
    shop.edit("/edited")
    assert site.check() == ["/edited"]


def test_a_dismissed_new_page_is_not_sent_when_google_turns_out_to_lack_it(
    shop, monitor, days, google, to_google, owner
):
    google.index[shop.at("/")] = INDEXED
    site = monitor(budget=0.5)
    shop.add("/unwanted")
    site.check()
    assert owner.delete(f"{site.path}/autopilot/held").json()["data"] == {"dismissed": 1}
    site.change("/autopilot", budget=10)
    assert site.check() == []
    for listed in (False, True):
        shop.items["/unwanted"].listed = listed
        site.inspect(["/unwanted"])
        assert days.work() + site.check() == []
    assert site.pages["/unwanted"].status == "not_indexed"
    shop.edit("/unwanted")
    assert site.check() == ["/unwanted"]


def test_what_was_dismissed_outlasts_turning_things_off_and_on(
    shop, monitor, days, google, to_google, owner
):
    site = monitor(budget=0.5)
    site.inspect(["/"])
    days.work()
    site.check()
    assert owner.delete(f"{site.path}/autopilot/held").json()["data"] == {"dismissed": 1}
    for tail, off, on in [
        ("/autopilot", {"budget": 0}, {}),
        ("/autopilot", {"exclude_patterns": ["/"]}, {"exclude_patterns": []}),
        ("", {"monitor": False}, {"monitor": True}),
    ]:
        site.change(tail, **off)
        owner.post(f"{site.path}/monitoring/check")
        days.work()
        site.change(tail, **on)
        site.change("/autopilot", budget=10)
        assert site.check() == [], off
    shop.edit("/")
    assert site.check() == ["/"]


def test_a_dismissed_removal_outlasts_its_setting(shop, monitor, days, indexnow, owner):
    shop.add("/gone")
    site = monitor(budget=0.5, send_removals=True)
    shop.remove("/gone")
    days.run(3)
    assert owner.delete(f"{site.path}/autopilot/held").json()["data"] == {"dismissed": 1}
    for asked in (False, True):
        site.change("/autopilot", budget=10, send_removals=asked)
        assert site.check() == []


@pytest.mark.parametrize("asked", [True, False])
def test_a_removal_notice_follows_a_page_that_is_confirmed_gone(
    shop, monitor, days, indexnow, asked
):
    for path in ("/gone", "/back"):
        shop.add(path)
    shop.items["/"].links.append("/never-was")
    site = monitor(budget=10, send_removals=asked)
    shop.remove("/gone")
    shop.items["/back"].status = 404
    assert site.check() == []
    shop.items["/back"].status = 200
    assert days.run(10) == [("delete", "/gone")] * asked


def test_a_jump_waits_for_the_owner_while_other_news_goes(shop, monitor, owner, days, indexnow):
    site = monitor(budget=500)
    for number in range(110):
        shop.add(f"/new/{number}")
    assert (site.check(), site["autopilot"]["jump"]["urls"]) == ([], 110)
    shop.add("/one-more")
    shop.items["/new/0"].listed = False
    assert site.check() == ["/one-more"]
    jump = f"{site.path}/autopilot/jump"
    assert error_of(owner.post(jump, {"at_most": 100})) == (409, "JUMP_GREW")
    assert owner.post(jump).json()["data"] == {"released": 109}
    assert len(days.work()) == 109


def test_it_ends_with_the_monitoring_and_does_not_come_back_with_it(shop, monitor, indexnow):
    site = monitor(budget=1)
    shop.add("/a")
    shop.add("/b")
    assert (len(site.check()), len(site.held)) == (1, 1)
    site.change("", monitor=False)
    assert error_of(site.patch("/autopilot", budget=10)) == (409, "NOT_MONITORED")
    site.change("", monitor=True)
    shop.add("/c")
    assert (site.check(), site["autopilot"]["budget"], site.held) == ([], 0, {})


def test_the_form_takes_an_empty_budget_as_off(monitor, owner, indexnow):
    site, user = monitor(budget=5), signed_in(owner.account)
    press(user, user.get(f"/{site.path}/autopilot"), "Save", budget="")
    assert site["autopilot"]["budget"] == 0


def test_it_spends_within_the_cap_of_the_key_that_gave_it_a_budget(shop, monitor, owner, indexnow):
    site, key, other = monitor(), owner.named(spending_cap=2), owner.named(spending_cap=100)
    path = f"{site.path}/autopilot"
    assert key.patch(path, {"budget": 50}).status_code == 200
    for number in range(5):
        shop.add(f"/{number}")
    assert (len(site.check()), key["spent"]) == (2, 2)
    assert "cap of 2" in site["autopilot"]["held_reason"]
    assert other.patch(path, {"budget": 900}).status_code == 403

    key.change(spending_cap=100)
    owner.delete(key.path)
    assert (site.check(), "is revoked" in site["autopilot"]["held_reason"]) == ([], True)
    site.change("/autopilot", budget=50)
    assert len(site.days.work()) == 3


def test_pages_wait_for_the_next_days_fetches_and_none_is_paid_for_unchecked(
    shop, monitor, days, owner, indexnow
):
    site = monitor(budget=100)
    site.change("/monitoring", interval_minutes=7 * 1440)
    paths = [f"/new-{letter}" for letter in "abcdef"]
    for path in paths:
        shop.add(path, "")
    shop.add("/hidden", "", head=NOINDEX)
    fetches.count(owner.account.pk, fetches.left(owner.account.pk) - 6)

    today = site.check()
    assert 0 < len(today) < len(paths)
    assert all(site.pages[path].fetched_at for path in today)
    assert "free fetches are used up" in site["autopilot"]["held_reason"]
    assert set(site.held) == {*paths, "/hidden"} - set(today)

    assert sorted(today + days.updates(1.1)) == paths
    assert (site.held, site["autopilot"]["spent"]) == ({}, len(paths))


@pytest.mark.parametrize("chosen", [{}, {"check_pages": True, "fetch_budget": 0}])
def test_a_watch_with_no_free_fetches_keeps_its_urls_until_it_has_some(site, watch, chosen):
    site.lists("/s.xml", "/a")
    watched = watch(spending_cap=0, submit_existing=True, **chosen)
    watched.check()
    set_option("starter_fetches_per_day", 0)
    watched.change(spending_cap=10)
    assert (watched.check(), watched.held) == ([], {"/a": "new"})
    assert "has no free fetches" in watched["held_reason"]

    set_option("starter_fetches_per_day", 100)
    assert watched.check() == ["/a"]


def test_a_firewall_that_refuses_our_robot_breaks_no_page(shop, monitor, owner, indexnow):
    shop.add("/members", status=403)
    site = monitor(budget=10)
    assert site.causes == {"/members": "broken"}

    shop.add("/new")
    for item in shop.items.values():
        item.status = 403
    assert site.check() == ["/new"]
    assert site.causes == dict.fromkeys(shop.items, "unchecked")
    assert "firewall" in signed_in(owner.account).get(f"/{site.path}").text


def test_google_tells_whom_a_403_is_for(shop, monitor, days, google):
    shop.add("/guarded", status=403)
    shop.add("/closed")
    shop.add("/private", status=403)
    google.index[shop.at("/guarded")] = google.index[shop.at("/closed")] = INDEXED
    refused = {"verdict": "NEUTRAL", "pageFetchState": "ACCESS_FORBIDDEN"}
    google.index[shop.at("/private")] = refused
    site = monitor()
    site.inspect(["/guarded", "/closed", "/private"])
    days.work()
    shop.items["/closed"].status = 403
    site.check()
    assert site.causes == {"/guarded": "unchecked", "/closed": "broken", "/private": "broken"}

    shop.items["/"].status = 403
    site.check()
    assert (site.causes["/closed"], site.causes["/private"]) == ("unchecked", "broken")


def test_a_page_known_only_from_search_data_or_a_submission_is_looked_after(
    shop, monitor, days, owner, google, to_google
):
    for path in ("/shown", "/sent", "/inspected", "/removed"):
        shop.add(path, "", listed=False)
    shop.add("/linked")
    for path in ("/", "/linked", "/sent", "/shown"):
        google.index[shop.at(path)] = INDEXED
    site, account_id = monitor(budget=10), owner.account.pk
    recording.sent(account_id, [shop.at("/sent"), shop.at("/removed")], 0, "IndexNow")
    recording.removal_sent(account_id, [shop.at("/removed")], "IndexNow")
    shown = index_status.Shown(timezone.now().date(), 5)
    index_status.store_search(account_id, {shop.at("/shown"): shown})
    site.inspect(["/inspected"])
    days.work()

    assert site.check() == []
    assert site.causes == {"/inspected": "unchecked", "/removed": "unchecked"}
    assert {path for path, page in site.pages.items() if page.inlinks == 0} == {"/shown", "/sent"}

    days.run(3)
    google.index[shop.at("/shown")] = NOT_INDEXED
    site.inspect(["/shown"])
    assert days.updates(2) == ["/shown"]
