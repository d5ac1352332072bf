"""Verdicts before paying: 6 URLs, of which 3 are good, and 5 credits."""

from datetime import timedelta

import pytest
from django.utils import timezone

from accounts import ledger
from submissions.models import Submission
from submissions.page_checks import ahead
from tests.submissions.page_checks.test_page_checks import page
from tests.support.accounts import error_of
from tests.support.pages import signed_in, text_of
from tests.support.stand_in import Answer


@pytest.fixture
def urls(api, site):
    ledger.adjust(api.account, -995_00)
    site["/0"] = site["/1"] = site["/2"] = page()
    site["/3"] = page("<meta name=robots content=noindex>")
    site["/4"] = Answer(301, headers={"Location": "/0"})
    return [site.at(f"/{number}") for number in range(6)]


def causes(api, urls):
    answer = api.submit(urls, check_pages=True, dry_run=True).json()["data"]
    return [entry["cause"] for entry in answer["entries"]], answer["credit_cost"]


def test_a_dry_run_gives_verdicts_and_sees_a_page_that_was_mended(api, site, urls):
    assert causes(api, urls) == ([None] * 3 + ["noindex", "redirected", "broken"], 3)

    site["/3"], site["/5"] = page(), Answer(502)

    assert causes(api, urls) == ([None] * 4 + ["redirected", "unchecked"], 5)
    assert (api.balance, len(site.requests_for("/0"))) == (5, 1)


def test_an_order_that_only_its_bad_pages_make_too_dear_goes_without_them(api, urls):
    first, again = (api.submit(["junk", *urls], key="once", check_pages=True) for _ in range(2))

    receipt = first.json()["data"]
    assert (first.status_code, again.status_code, api.balance) == (201, 200, 2)
    assert (receipt["accepted_count"], receipt["invalid"]) == (3, ["junk", *urls[3:]])


def test_pages_that_there_is_no_time_for_are_unchecked(api, site, urls, monkeypatch):
    monkeypatch.setattr(ahead, "SECONDS", 0)
    site["/robots.txt"] = "User-agent: *\nCrawl-delay: 5"

    assert causes(api, urls)[0][-1] == "unchecked"
    assert error_of(api.submit(urls, check_pages=True)) == (402, "INSUFFICIENT_CREDITS")


def test_pages_that_are_to_be_sent_later_are_not_judged_today(api, site, urls):
    later = (timezone.now() + timedelta(days=7)).isoformat()
    assert api.submit(urls, check_pages=True, start_at=later).status_code == 402
    assert site.calls == []


def test_the_form_shows_verdicts_and_charges_for_the_rest(api, urls):
    browser, form = signed_in(api.account), {"urls": "\n".join(urls), "check_pages": "on"}
    preview = browser.post("/submit", form)
    assert "it is marked noindex. Held back" in text_of(preview)

    browser.post("/submit", form | {"confirm": 1, "cost": 300, "shown": preview.context["shown"]})

    assert (api.balance, sorted(Submission.objects.values_list("url", flat=True))) == (2, urls[:3])
