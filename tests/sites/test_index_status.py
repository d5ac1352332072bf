from datetime import timedelta

import pytest
from django.utils import timezone

from core import audit
from core.options import set_option
from providers.adapter import Finding
from providers.adapters.google import Google
from providers.connections import sites
from providers.index_checks import inspections, reports
from providers.models import AwaitedReport
from sites import history, index_status
from sites.models import IndexedHost, Page
from submissions.purge import purge
from tests.providers.support import SHOP, pages
from tests.support.accounts import AccountFactory, Api, error_of
from tests.support.concurrency import race
from tests.support.dispatch import drain
from tests.support.pages import signed_in, text_of
from tests.support.providers.google import GoogleApis
from tests.support.providers.paid import RapidService, SpeedyIndexService

INDEXED = {"verdict": "PASS", "coverageState": "Submitted and indexed"}
EXCLUDED = {"verdict": "NEUTRAL", "coverageState": "Crawled - currently not indexed"}
URLS = pages(3)


@pytest.fixture
def google(clock, own):
    google = own(GoogleApis("sc-domain:example.com"))
    google.index |= {URLS[0]: INDEXED, URLS[1]: EXCLUDED, URLS[2]: {}}
    return google


def known(api, urls):
    answer = api.post("index-status", {"urls": urls}).json()["data"]["pages"]
    return [page["status"] for page in answer]


def test_a_page_is_inspected_after_success_and_that_outlives_the_purge(clock, api, google, offer):
    offer(RapidService())
    site = sites.add(api.account.pk, SHOP)
    batch = api.submit([*URLS, "https://blog.example/backlink"]).json()["data"]["batch_id"]
    drain()
    inspections.INSPECTING.run_due()
    assert google.inspected.total() == 0

    clock.shift(timedelta(hours=49))
    inspections.INSPECTING.run_due()

    rows = api.data(f"batches/{batch}/submissions", include="details")["submissions"]
    assert [(row["index"]["status"], row["index"]["reason"]) for row in rows] == [
        ("indexed", "Submitted and indexed"),
        ("not_indexed", "Crawled - currently not indexed"),
        ("unknown", None),
        ("unknown", None),
    ]
    assert [bool(row["index"]["checked_at"]) for row in rows] == [True, True, True, False]
    assert "index" not in api.data(f"submissions/{rows[0]['id']}")
    browser = signed_in(api.account)
    assert "Not indexed Crawled - currently" in text_of(browser.get(f"/batches/{batch}"))
    assert b'"not_indexed","Crawled' in browser.get(f"/batches/{batch}?format=csv").getvalue()

    set_option("retention_days", 0)
    assert purge() == 4
    assert known(api, URLS) == ["indexed", "not_indexed", "unknown"]
    assert known(Api(AccountFactory()), URLS[:1]) == ["unknown"]
    listed = api.data(f"sites/{site.pk}/pages", status="indexed")["pages"]
    assert [page["url"] for page in listed] == URLS[:1]


def test_a_page_is_inspected_again_until_it_is_in_and_the_chart_follows(clock, api, google):
    site = sites.add(api.account.pk, SHOP)
    api.post("index-checks", {"urls": URLS[:2]})
    inspections.INSPECTING.run_due()
    google.index[URLS[1]] = INDEXED

    for _ in range(3):
        clock.shift(timedelta(days=1, minutes=1))
        inspections.INSPECTING.run_due()

    days = api.data(f"sites/{site.pk}/index-history", days=5)["days"]
    counts = [(day["indexed"], day["not_indexed"]) for day in days]
    assert counts == [(0, 0), (1, 1), (1, 1), (2, 0), (2, 0)]
    assert google.inspected.total() == 3
    assert "Indexed 2 Not indexed 0" in text_of(signed_in(api.account).get(f"/sites/{site.pk}"))


def test_inspections_keep_within_the_quota_and_leave_some_for_demand(
    clock, api, google, monkeypatch
):
    monkeypatch.setattr(Google, "inspections_per_day", 30)
    set_option("index_check_hours", 0)
    index_status.schedule(api.account.pk, pages(40, first=3))

    race(*[inspections.INSPECTING.run_due] * 3)
    assert google.inspected.total() == 27

    asked = api.post("index-checks", {"urls": [*URLS, *pages(2, first=50), "https://a.example/"]})
    assert (asked.status_code, asked.json()["data"]["not_connected"]) == (
        202,
        ["https://a.example/"],
    )
    inspections.INSPECTING.run_due()
    assert (google.inspected.total(), known(api, URLS[:1])) == (30, ["indexed"])

    clock.move_to(Google.quota_reset(timezone.now()))
    inspections.INSPECTING.run_due()
    assert google.inspected.total() == 45


def test_the_engines_own_cap_pauses_a_site(clock, api, google):
    google.inspections = 1
    api.post("index-checks", {"urls": URLS})

    for _ in range(3):
        inspections.INSPECTING.run_due()

    assert known(api, URLS) == ["indexed", "unknown", "unknown"]
    assert sum("inspect" in call.path for call in google.calls) == 2


def test_the_operators_credential_inspects_for_nobody(api, offer):
    offer(GoogleApis("sc-domain:example.com"))

    assert api.post("index-checks", {"urls": URLS}).json()["data"]["queued"] == []
    assert error_of(api.post("index-checks", {"urls": ["shop"]})) == (422, "VALIDATION_ERROR")


@pytest.mark.parametrize("service", [RapidService, SpeedyIndexService])
def test_a_paid_providers_report_gives_the_status(clock, api, offer, service):
    paid = offer(service())
    paid.indexed = {URLS[0]}
    api.submit(URLS[:2])
    drain()
    reports.FETCHING.run_due()
    assert known(api, URLS[:2]) == ["unknown", "unknown"]

    for _ in range(5):
        clock.shift(timedelta(days=8))
        reports.FETCHING.run_due()

    assert known(api, URLS[:2]) == ["indexed", "not_indexed"]
    assert not AwaitedReport.objects.exists()


def test_urls_known_to_be_indexed_are_skipped_free_on_request(api, offer):
    offer(RapidService())
    index_status.store_report(api.account.pk, {URLS[0]: Finding(True), URLS[1]: Finding(False)})

    receipt = api.submit(URLS, key="once", skip_indexed=True).json()["data"]

    assert (receipt["accepted_count"], receipt["duplicates"], api.balance) == (2, URLS[:1], 998)
    assert error_of(api.submit(URLS, key="once")) == (409, "IDEMPOTENCY_CONFLICT")
    assert api.submit(URLS[:1]).json()["data"]["accepted_count"] == 1


def test_a_removal_notice_ends_what_was_known(api, indexnow, website):
    [url] = website.urls(1)
    index_status.store_report(api.account.pk, {url: Finding(True)})
    assert api.submit([url], action="delete", skip_indexed=True).status_code == 422
    assert api.submit([url], action="destroy").status_code == 422

    form = {"urls": url, "action": "on"}
    preview = signed_in(api.account).post("/submit", form).context
    signed_in(api.account).post(
        "/submit", form | {"confirm": 1, "cost": 100, "shown": preview["shown"]}
    )
    drain()

    assert (indexnow.taken, known(api, [url])) == ([url], ["unknown"])


def test_audit_catches_counts_that_are_off(store):
    index_status.store_report(AccountFactory().pk, {URLS[0]: Finding(True)})
    IndexedHost.objects.update(indexed=2)

    assert ["index counts" in breach for breach in audit.breaches()] == [True]


def test_a_delivery_is_noted_on_the_pages_of_ones_own_sites(api, indexnow, website, monkeypatch):
    monkeypatch.setattr("providers.follow_ups.PAGES_AT_ONCE", 2)
    own, other = website.urls(3), website.urls(1, "blog.example.org")
    sites.add(api.account.pk, own[0])
    api.submit(own + other)
    drain()

    assert dict(Page.objects.values_list("url", "sends")) == dict.fromkeys(own, 1)
    [entry] = history.timeline(Page.objects.last())
    assert (entry.kind, "Bing" in entry.detail) == ("sent", True)
