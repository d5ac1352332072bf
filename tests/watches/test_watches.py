from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import product

import pytest
import time_machine
from django.db import connection
from django.utils import timezone

from accounts import ledger
from accounts.models import Account
from core import audit, periods
from core.jobs import leases
from core.options import set_option
from submissions.models import Batch
from tests.dashboard.admin.support import act, listed
from tests.support.accounts import AccountFactory, Api
from tests.support.concurrency import race
from tests.support.pages import signed_in, text_of
from tests.support.sitemaps.documents import urlset
from tests.support.sitemaps.site import dropped_halfway, html_page
from tests.support.stand_in import Answer
from tests.watches.support import Watched, cancel_everything
from watches import rounds, sending
from watches.finding import dates, sitemap_files
from watches.models import Round, Watch, WatchedUrl
from watches.purge import purge

OLD, NEWER, NEWEST = "2024-03-01", "2024-03-02", "2024-03-03"


def test_the_first_round_is_a_baseline_and_then_only_news_is_submitted(site, watch, api):
    site.lists("/s.xml", ("/same", OLD), ("/edited", OLD), ("/gone", OLD))
    watched = watch()
    assert watched.run_due() == []
    assert (watched.last_round["baseline"], watched["known"]) == (3, 3)

    site["/edited"] = html_page("an edit")
    site.lists("/s.xml", ("/same", OLD), ("/edited", NEWER), "/new")
    assert watched.check() == ["/new", "/edited"]
    last = watched.last_round
    assert [last[n] for n in ("status", "new", "changed", "submitted")] == ["COMPLETED", 1, 1, 2]
    assert last["batch_ids"] == [Batch.objects.get().pk]
    assert (api.balance, watched["spent"]) == (998, 2)

    site.lists("/s.xml", ("/same", OLD), ("/edited", NEWER), "/new", ("/gone", OLD))
    assert watched.check() == []


def test_by_dates_alone_entries_without_one_are_sent_at_most_once(site, watch):
    site.lists("/s.xml", "/none", ("/empty", ""), ("/odd", "01/02/2024"), ("/slip", "2999-01-01"))
    watched = watch(submit_existing=True, fetch_budget=0)
    assert watched.check() == ["/none", "/empty", "/odd", "/slip"]
    assert "2 like '01/02/2024' cannot show a change" in watched.last_round["warnings"][0]
    cancel_everything()

    site.lists("/s.xml", ("/none", ""), ("/empty", OLD), ("/odd", "02/02/2024"), "/slip")
    assert watched.check() == []
    with time_machine.travel(timezone.now() + timedelta(3)):
        site.lists("/s.xml", ("/slip", timezone.now().isoformat()))
        assert watched.check() == ["/slip"]


def test_other_spellings_and_places_are_no_change(site, watch):
    site.indexes("/s.xml", "/1.xml", "/2.xml")
    site.lists("/1.xml", ("/café", OLD), ("/b", "2024-03-01T10:00:00Z"), ("/twice", OLD))
    site.lists("/2.xml", ("/twice", NEWER))
    watched = watch(fetch_budget=0)
    watched.check()
    site.lists("/1.xml", ("/twice", OLD), ("/b", "Fri, 01 Mar 2024 11:00:00 +0100"))
    site.lists("/2.xml", ("/twice", NEWER), ("/caf%c3%a9#top", "2024-03-01T18:00:00Z"))
    assert watched.check() == []


def test_changes_can_be_ignored(site, watch):
    site.lists("/s.xml", ("/a", OLD))
    watched = watch(submit_changed=False)
    watched.check()
    site.lists("/s.xml", ("/a", NEWER), "/b")
    assert watched.check() == ["/b"]


def test_the_cap_holds_back_and_forgets_nothing(site, watch, api):
    site.lists("/s.xml", *((f"/{n}", OLD) for n in range(5)))
    watched = watch(spending_cap=2.5, cap_period="day", interval_minutes=10080, fetch_budget=0)
    watched.check()
    site.lists("/s.xml", *((f"/{n}", NEWER) for n in range(5)), "/new")
    assert watched.check() == ["/new", "/0"]
    assert watched.held == dict.fromkeys(["/1", "/2", "/3", "/4"], "changed")
    assert "cap of 2.50 credits a day" in watched["held_reason"]

    site.lists("/s.xml", *((f"/{n}", NEWEST) for n in range(5)))
    assert watched.check() == []
    assert (watched["held"], api.balance) == (4, 998)
    assert watched.last_round["skipped"] == 1  # /0 is still under way.

    site["/s.xml"] = Answer(500)
    with time_machine.travel(periods.end("day") + timedelta(minutes=1)):
        assert watched.run_due() == ["/1", "/2"]
        watched.change(spending_cap=100)
        assert watched.run_due() == ["/3", "/4"]
    assert (watched["held"], watched["held_reason"]) == (0, None)


def test_a_refund_gives_room_back(site, watch):
    site.lists("/s.xml", "/a", "/b")
    watched = watch(submit_existing=True, spending_cap=1)
    assert watched.check() == ["/a"]
    cancel_everything()
    assert watched.check() == ["/b"]


def test_urls_wait_for_credits(site, watch, account):
    set_option("maximum_batch_size", 2)
    ledger.adjust(account, -997_00)
    site.lists("/s.xml", *["/a", "/b", "/c", "/d"])
    watched = watch(submit_existing=True)
    assert watched.check() == ["/a", "/b", "/c"]
    assert "balance is 0.00" in watched["held_reason"]
    ledger.adjust(account, 5_00)
    assert watched.check() == ["/d"]


def test_urls_wait_for_a_provider(site, audited):
    site.lists("/s.xml", "/a")
    watched = Watched(Api(AccountFactory()), site, submit_existing=True)
    assert watched.check() == []
    assert (watched.held, "provider" in watched["held_reason"]) == ({"/a": "new"}, True)


def test_held_urls_can_be_dropped_until_they_change_again(site, watch, api):
    site.lists("/s.xml", ("/a", OLD), ("/b", OLD))
    watched = watch(submit_existing=True, spending_cap=0, fetch_budget=0)
    watched.check()
    assert api.delete(f"{watched.path}/held").json()["data"] == {"dismissed": 2}
    watched.change(spending_cap=10)
    site.lists("/s.xml", ("/a", OLD), ("/b", NEWER))
    assert watched.check() == ["/b"]


def faults(whole):
    return [Answer(500), urlset(), "<html>Soon back</html>", whole[:-70], dropped_halfway(whole)]


# An empty sitemap is a fault only once there has been a full one.
@pytest.mark.parametrize(
    ("fault", "good_rounds_before"), sorted(set(product(range(5), [0, 1])) - {(1, 0)})
)
def test_a_failed_fetch_makes_nothing_new(site, watch, fault, good_rounds_before):
    site.lists("/s.xml", *["/a", "/b", "/c", "/d"])
    watched, whole = watch(), site.files["/s.xml"]
    for _ in range(good_rounds_before):
        watched.check()
    site["/s.xml"] = faults(whole)[fault]
    assert watched.check() == []
    assert (watched["status"], watched.last_round["status"]) == ("FAILING", "FAILED")
    site["/s.xml"] = whole
    assert watched.check() == []
    assert (watched["status"], watched["known"]) == ("ACTIVE", 4)
    site.lists("/s.xml", *["/a", "/b", "/c", "/d", "/e"])
    assert watched.check() == ["/e"]


@pytest.mark.parametrize("later_name", ["/2.xml", "/2.xml?to=9"])
def test_a_child_that_missed_the_baseline_gets_its_own(site, watch, later_name):
    site["/robots.txt"] = "Sitemap: /s.xml"
    site.indexes("/s.xml", "/1.xml", "/2.xml")
    site.lists("/1.xml", "/a")
    watched = watch("")
    assert watched.check() == []
    assert watched.last_round["status"] == "PARTIAL"
    assert site.at("/2.xml") in watched["error"]

    site.indexes("/s.xml", "/1.xml", "/2.xml", "/3.xml")
    site.lists("/1.xml", "/a", "/new")
    site.lists("/3.xml", "/newer")
    assert watched.check() == ["/new", "/newer"]

    site.indexes("/s.xml", "/1.xml", later_name, "/3.xml")
    site.indexes(later_name, "/deep.xml")
    site.lists("/deep.xml", "/old")
    assert watched.check() == []
    site.lists("/deep.xml", "/old", "/newest")
    assert watched.check() == ["/newest"]


@pytest.mark.parametrize("etags", [True, False])
def test_an_unchanged_site_writes_no_url_row(site, watch, etags):
    site.etags = etags
    site.indexes("/s.xml", "/1.xml")
    site.lists("/1.xml", ("/a", OLD), ("/b", OLD))
    watched = watch()
    watched.check()
    site.statuses.clear()
    statements = []

    def record(execute, statement, *rest):
        statements.append(statement)
        return execute(statement, *rest)

    with connection.execute_wrapper(record):
        watched.check()
    assert "INTO imports_watchedurl" not in "".join(statements)
    assert site.statuses == ([404, 304, 304] if etags else [404, 200, 200])
    assert watched.last_round["listed"] == 2

    site.lists("/1.xml", "/a", "/b", "/c")  # Its index does not say so.
    with connection.execute_wrapper(record):
        assert watched.check() == ["/c"]
    assert "INSERT INTO imports_watchedurl" in "".join(statements)


def test_a_sitemap_that_is_renamed_brings_only_its_news(site, watch):
    watched = watch()
    for name, paths, news in [("/1.xml", ["/a"], []), ("/2.xml", ["/a", "/b"], ["/b"])]:
        site.indexes("/s.xml", name)
        site.lists(name, *paths)
        assert watched.check() == news
    assert Watch.objects.get().sitemaps.count() == 2


def test_last_modified_is_sent_back(site, watch):
    date = "Fri, 01 Mar 2024 10:00:00 GMT"
    site["/s.xml"] = Answer(200, urlset(site.at("/a")), {"Last-Modified": date})
    watched = watch()
    watched.check()
    watched.check()
    assert [call.headers["If-Modified-Since"] for call in site.requests_for("/s.xml")] == [
        None,
        date,
    ]


def test_a_failure_is_announced_once_and_tried_again_soon(site, watch, api):
    hook = api.post("webhooks", {"url": site.at("/hook"), "events": ["watch.failed"]}).json()[
        "data"
    ]
    watched = watch()
    watched.check()
    with time_machine.travel(timezone.now() + timedelta(minutes=16)):
        watched.run_due()
    assert Round.objects.count() == 2
    (message,) = api.data(f"webhooks/{hook['id']}/messages")["messages"]
    assert message["payload"]["data"]["watch_id"] == watched["id"]
    assert "HTTP 404" in message["payload"]["data"]["error"]


def test_it_keeps_its_schedule(site, watch):
    site.lists("/s.xml", "/a")
    watched = watch(interval_minutes=60)
    watched.run_due()
    site.lists("/s.xml", "/a", "/b")
    with time_machine.travel(timezone.now() + timedelta(minutes=50)):
        assert watched.run_due() == []
        watched.change(interval_minutes=30)
        assert watched.run_due() == ["/b"]


def test_a_suspended_account_or_a_paused_watch_fetches_nothing(site, watch, account):
    site.lists("/s.xml", "/a")
    watched = watch(submit_existing=True)
    Account.objects.update(is_active=False)
    watched.run_due()
    Account.objects.update(is_active=True)
    watched.change(paused=True)
    watched.run_due()
    assert (site.calls, watched["status"]) == ([], "PAUSED")
    watched.change(paused=False)
    assert watched.run_due() == ["/a"]


@pytest.mark.parametrize(
    ("change", "sent"), [({"paused": True}, []), ({"spending_cap": 1}, ["/a"])]
)
def test_a_change_during_a_round_counts_race(site, watch, change, sent):
    site.lists("/s.xml", "/a", "/b")
    watched = watch(submit_existing=True)
    lease = rounds.WATCHING.claim()
    assert watched["checking"]
    watched.change(**change)
    with suppress(leases.LeaseLost):
        rounds.WATCHING.work(lease)
    assert watched.run_due() == sent


@pytest.mark.parametrize(
    "step", [(sitemap_files, "keep"), (sending, "_sent_by_others"), (rounds, "_finish")]
)
def test_a_round_that_crashes_is_taken_up_without_loss_or_repeat(site, watch, api, step):
    site.lists("/s.xml", "/a")
    watched = watch()
    watched.check()
    site.lists("/s.xml", "/a", "/b")
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(*step)
        sent = watched.check()
    cancel_everything()  # Nothing is left under way to hide a repeat.
    with time_machine.travel(timezone.now() + timedelta(minutes=2)):
        sent += watched.run_due()
    assert sent == ["/b"]
    assert [watched.last_round[n] for n in ("status", "new", "submitted")] == ["COMPLETED", 1, 1]


def test_a_check_asked_for_during_a_round_follows_it(site, watch, api):
    watched = watch()

    def publish_meanwhile(call):
        site.lists("/s.xml", "/a", "/b")
        race(lambda: api.post(f"{watched.path}/check"))
        return urlset(site.at("/a"))

    site["/s.xml"] = publish_meanwhile
    assert watched.run_due() == ["/b"]


def test_the_operator_can_read_pause_and_resume_a_watch(site, watch):
    watched = watch(name="<script>")
    watched.check()
    staff = signed_in(AccountFactory(role="admin"))
    (row,) = listed(staff, "watches/watch", q="s.xml")
    page = staff.get(f"/admin/watches/watch/{row.pk}/change/")
    assert "FAILED: 0 new" in text_of(page)
    assert b"<script>" not in page.content
    act(staff, "watches/watch", "pause", [row])
    assert watched["status"] == "PAUSED"
    assert "Resume it first" in text_of(act(staff, "watches/watch", "check_now", [row]))
    act(staff, "watches/watch", "resume", [row])
    assert watched["checking"]


def test_a_name_keeps_its_joiners_but_no_control_characters(watch):
    assert watch(name="می\u200cروم\n👨\u200d🎨")["name"] == "می\u200cروم 👨\u200d🎨"


def test_workers_that_race_run_one_round(site, watch):
    site.lists("/s.xml", "/a", "/b", "/c")
    watched = watch(submit_existing=True, spending_cap=2)
    race(*[rounds.WATCHING.run_due] * 4)
    assert (watched.run_due(), Round.objects.count()) == (["/a", "/b"], 1)


def test_watches_are_walled_off_and_deleted_whole(site, watch, api):
    site.lists("/s.xml", "/a", "/b")
    watched = watch(submit_existing=True, spending_cap=1)
    watched.check()
    other = Api(AccountFactory())
    assert other.data("watches")["watches"] == []
    for method, tail in [("GET", ""), ("PATCH", ""), ("DELETE", ""), ("POST", "/check"),
                         ("GET", "/rounds"), ("GET", "/held"), ("DELETE", "/held")]:  # fmt: skip
        assert other.generic(method, watched.path + tail).status_code == 404
    assert api.post("watches", {"url": site.at("/s.xml")}).status_code == 409

    Watch.objects.update(held=2)
    assert "Watch" in next(audit.breaches())
    assert api.delete(watched.path).status_code == 200
    assert api.get(watched.path).status_code == 404
    purge()
    assert (Watch.objects.count(), WatchedUrl.objects.count(), Batch.objects.count()) == (0, 0, 1)


@pytest.mark.parametrize(
    "bad",
    [
        {"spending_cap": None},
        {"spending_cap": -1},
        {"spending_cap": 1e300},
        {"spendingcap": 5},
        {"interval_minutes": 1},
        {"cap_period": "year"},
        {"name": "\ud800"},
        {"\ud800": 1},
    ],
    ids=range(8),
)
def test_bad_settings_are_refused(api, site, bad):
    response = api.post("watches", {"url": site.origin(), **bad})
    assert (response.status_code, Watch.objects.count()) == (422, 0)


@pytest.mark.once
@pytest.mark.parametrize(
    ("text", "first", "seconds"),
    [
        ("2024-02", (2024, 2, 1), 29 * 86400),
        ("2023", (2023, 1, 1), 365 * 86400),
        ("2024/3/1", (2024, 3, 1), 86400),
        ("2024-03-01 10:00:00 UTC", (2024, 3, 1, 10), 1),
        ("2024-03-01t11:00:00.25+01:00", (2024, 3, 1, 10), 1),
        ("Fri, 1 Mar 2024 05:00:00 EST", (2024, 3, 1, 10), 1),
    ],
)
def test_a_date_stands_for_a_span(text, first, seconds):
    start = datetime(*first, tzinfo=UTC).timestamp()
    assert dates.span(text) == (start, start + seconds - 1)


@pytest.mark.once
@pytest.mark.parametrize("text", ["0000-00-00", "9999-12-31", "soon", "1" * 5000, "2024-13-01"])
def test_what_is_no_date_has_no_span(text):
    assert dates.span(text) is None
