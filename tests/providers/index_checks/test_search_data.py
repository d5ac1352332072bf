from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from core.options import set_option
from providers.adapters.google import Google, search_console
from providers.connections import credentials, sites
from providers.connections.lending import loans
from providers.index_checks import inspections, search_data
from providers.models import SearchReading
from sites import index_status, inventory, recording
from sites.looks import Look, Outcome
from sites.models import IndexedHost, Page
from tests.support.accounts import AccountFactory
from tests.support.providers.google import GoogleApis

EXCLUDED = {"verdict": "NEUTRAL", "coverageState": "Crawled - currently not indexed"}
SHOWN = ("indexed", "search")


@pytest.fixture
def google(clock, own):
    return own(GoogleApis("sc-domain:example.com"))


@pytest.fixture
def site(account, website, google):
    sites.check(site := sites.add(account.pk, website.origin()))
    return site


def show(google, days_ago, urls):
    day = timezone.now().date() - timedelta(days=days_ago)
    google.shown.setdefault(day.isoformat(), {}).update(dict.fromkeys(urls, 3))


def work():
    search_data.READING.run_due()
    inspections.INSPECTING.run_due()


def known(account, url):
    page = inventory.read(account.pk, [url])[url]
    return page.status, page.evidence


def inspected(google):
    return [call.json["inspectionUrl"] for call in google.calls if "inspect" in call.path]


def test_search_data_is_dated_evidence_and_inspections_go_to_the_rest(api, account, google, site):
    shown, never, old = (f"{site.origin}/{name}" for name in ("shown", "never", "old"))
    recording.listed(account.pk, dict.fromkeys([shown, never, old]))
    show(google, 3, [shown, f"{shown}#reviews", f"{site.origin}/unlisted"])
    show(google, 15, [old])
    google.index[never] = EXCLUDED | {
        "googleCanonical": shown,
        "lastCrawlTime": "2025-03-01T10:00:00.5Z",
    }

    work()

    assert sorted(inspected(google)) == [never, old]
    [answer] = api.post("index-status", {"urls": [shown]}).json()["data"]["pages"]
    assert (answer["status"], answer["reason"]) == ("indexed", index_status.SHOWN)
    assert answer["checked_at"].startswith(str(timezone.now().date() - timedelta(days=3)))
    assert known(account, f"{site.origin}/unlisted") == SHOWN
    pages = inventory.read(account.pk, [shown, never])
    assert pages[shown].impressions == 6
    assert (pages[never].coverage, pages[never].google_canonical) == ("crawled", shown)
    assert pages[never].crawled_at == datetime(2025, 3, 1, 10, tzinfo=UTC)


def test_absence_proves_nothing_and_the_later_evidence_wins(clock, account, google, site):
    url = f"{site.origin}/a"
    google.index[url] = EXCLUDED
    show(google, 2, [url])
    work()
    clock.shift(timedelta(days=10))
    work()
    assert (known(account, url), inspected(google)) == (SHOWN, [])

    clock.shift(timedelta(days=3))
    work()
    assert known(account, url) == ("not_indexed", "inspection")

    show(google, 1, [url])  # Late data, of the day before the inspection.
    clock.shift(timedelta(days=1))
    work()
    assert known(account, url) == ("not_indexed", "inspection")

    show(google, 0, [url])
    clock.shift(timedelta(hours=23))
    work()
    clock.shift(timedelta(days=5))
    work()
    assert (known(account, url), inspected(google)) == (SHOWN, [url])


def test_a_shown_page_is_inspected_once_it_is_changed_sent_or_shut_out(
    clock, account, google, site
):
    changed, sent, shut_out, _ = urls = [f"{site.origin}/{n}" for n in range(4)]
    show(google, 1, urls)
    work()
    for fingerprint in (1, 2):
        recording.looked(account.pk, [Look(changed, Outcome.PAGE, 200, fingerprint=fingerprint)])
    recording.looked(account.pk, [Look(shut_out, Outcome.PAGE, 200, noindex_for={"google"})])
    recording.sent(account.pk, [sent], 1, "Google")
    index_status.schedule(account.pk, [sent])
    show(google, 0, [sent])

    for _ in range(2):
        clock.shift(timedelta(hours=49))
        work()

    assert set(inspected(google)) == {changed, sent, shut_out}


def test_a_day_gives_25_times_as_many_statuses_as_inspections_do(
    account, google, site, monkeypatch
):
    """At a hundredth of Google's figures. `benchmarks/bench_search.py` has the real ones."""
    monkeypatch.setattr(Google, "inspections_per_day", 20)
    monkeypatch.setattr(search_console, "ROWS_AT_ONCE", 250)
    show(google, 2, [f"{site.origin}/{n}" for n in range(500)])
    recording.listed(account.pk, dict.fromkeys(f"{site.origin}/{n}" for n in range(400, 600)))

    work()

    counts = IndexedHost.objects.get()
    assert (counts.indexed, counts.not_indexed, counts.unknown) == (500, 18, 82)
    assert Page.objects.filter(status="unknown", due_at__isnull=False).count() == 0


def test_a_failed_call_is_made_again_before_inspections_are_spent(clock, account, google, site):
    url = f"{site.origin}/a"
    recording.listed(account.pk, {url: None})
    show(google, 2, [url])
    google.disabled.add("searchconsole")
    work()
    google.disabled.clear()
    clock.shift(search_data.AFTER_FAULT)
    work()

    assert (known(account, url), inspected(google)) == (SHOWN, [])


def test_full_storage_keeps_out_only_new_pages(account, google, site):
    recording.listed(account.pk, {f"{site.origin}/a": None})
    show(google, 2, [f"{site.origin}/a", f"{site.origin}/b"])
    set_option("free_storage_mb", 0)
    set_option("starter_storage_mb", 0)

    work()

    assert list(Page.objects.values_list("status", flat=True)) == ["indexed"]


def test_a_borrower_sees_only_its_hosts_while_it_has_the_loan(
    clock, point_at, website, monkeypatch
):
    google, agency = point_at(GoogleApis("sc-domain:example.com")), AccountFactory(role="reseller")
    borrower, origin = AccountFactory(reseller=agency), website.origin()
    credential = credentials.connect(agency, google.kind, google.secret)
    loans.lend(credential, [loans.Wish(origin, borrower.pk)], agency)
    sites.add(borrower.pk, other := website.origin("elm.example.com"))
    sites.CHECKING.run_due()
    show(google, 2, [f"{origin}/a", f"{other}/a"])
    unfiltered = google.query
    monkeypatch.setattr(google, "query", lambda dimensionFilterGroups, **rest: unfiltered(**rest))

    work()
    assert list(Page.objects.values_list("account", "url")) == [(borrower.pk, f"{origin}/a")]

    credential.loans.all().delete()
    clock.shift(timedelta(days=1))
    calls = len(google.calls)
    work()
    assert (len(google.calls), SearchReading.objects.count()) == (calls, 0)
