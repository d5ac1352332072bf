"""The Sites page and a provider's health say what the last real answer showed."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from providers.adapter import Action, Outcome, Report, Verdict
from providers.connections import checks, credentials, setup, sites
from providers.index_checks import inspections
from providers.models import Provider
from providers.monitoring import answers
from providers.monitoring.health import health
from providers.routing.router import Router
from tests.providers.support import SHOP, pages
from tests.support.dispatch import drain, work
from tests.support.pages import press, signed_in, text_of
from tests.support.providers import bing as bing_api
from tests.support.providers import google as google_api
from tests.support.providers.bing import BingWebmaster
from tests.support.providers.google import GoogleApis
from tests.support.providers.paid import RapidService
from tests.support.stand_in import Answer


@pytest.fixture
def site(account):
    return sites.add(account.pk, SHOP, marked_paths=["/"])


def engine(api, site, name):
    return next(one for one in api.data(f"sites/{site.pk}")["engines"] if one["name"] == name)


def page_of(site, tab=""):
    return text_of(signed_in(site.account).get(f"/sites/{site.pk}{tab}"))


def check_now(site):
    browser = signed_in(site.account)
    return text_of(press(browser, browser.get(f"/sites/{site.pk}"), "Check now"))


@pytest.mark.parametrize(("service", "name"), [(BingWebmaster, "Bing"), (GoogleApis, "Google")])
def test_a_refused_site_stays_so_until_it_is_verified_again(clock, api, own, site, service, name):
    stand_in = own(service(f"{SHOP}/"))
    verified = stand_in.sites.copy()
    stand_in.sites.clear()
    api.submit(pages(1))
    work()
    clock.shift(timedelta(hours=1))

    assert engine(api, site, name)["state"] == "needs_fix"
    checked = check_now(site)
    assert f"{name} Not reached" in checked
    assert "not a verified owner of this site" in checked

    stand_in.sites = verified
    assert f"{name} Reached" in check_now(site)
    assert "not a verified owner" not in page_of(site)


def test_a_site_that_is_listed_yet_refused_is_reached_once_a_url_is_taken(api, own, site):
    bing = own(BingWebmaster(f"{SHOP}/"))
    bing.answer_next(bing_api.error(14, "ERROR!!! NotAuthorized"))
    api.submit(pages(1))
    drain()

    assert "Bing Not reached" in check_now(site)
    for path in ("/sites", f"/sites/credentials/{bing.credential.pk}"):
        assert "Site refused shop.example.com" in text_of(signed_in(api.account).get(path))
    [listed] = api.data("credentials")["credentials"]
    assert listed == api.data(f"credentials/{bing.credential.pk}")
    assert listed["works"] is False
    assert listed["message"].startswith("Site refused. shop.example.com: ")

    api.submit(pages(1, first=1))
    drain()
    assert (bing.taken, engine(api, site, "Bing")["state"]) == (pages(1, first=1), "reached")


def test_deliveries_keep_the_key_files_state_current(clock, api, indexnow, website, account):
    website.pages.clear()
    site = sites.add(account.pk, website.origin())
    sites.CHECKING.run_due()
    assert "key file is missing" in page_of(site)

    website.publish(account.indexnow_key)
    api.submit(website.urls(1))
    drain()
    shown = api.data(f"sites/{site.pk}")
    assert (shown["key_file_state"], shown["fixes"]) == ("published", [])

    sites.CHECKING.run_due()
    website.pages.clear()
    indexnow.refused_keys.add(account.indexnow_key)
    for url in website.urls(3)[1:]:
        api.submit([url])
        drain()
    sites.CHECKING.run_due()
    assert api.data(f"sites/{site.pk}")["key_file_state"] == "missing"


def test_a_key_file_behind_a_firewall_is_in_place_once_it_is_accepted(api, indexnow, website):
    website.pages[f"/{api.account.indexnow_key}.txt"] = Answer(403)
    site = sites.add(api.account.pk, website.origin())
    sites.CHECKING.run_due()

    api.submit(website.urls(1))
    drain()
    sites.CHECKING.run_due()

    site.refresh_from_db()
    assert (api.data(f"sites/{site.pk}")["fixes"], site.verified) == ([], False)


@pytest.mark.parametrize("fault", [{"api_key": "rotated"}, {"balance": 0}])
def test_google_is_not_reached_while_the_paid_provider_is_down(api, offer, indexnow, site, fault):
    paid = offer(RapidService(), name="Secret Supplier")
    sound = {name: getattr(paid, name) for name in fault}
    assert "Google Reached Promised. Bing Reached A free extra." in page_of(site)

    vars(paid).update(fault)
    api.submit(pages(1))
    work()

    google, shown = engine(api, site, "Google"), page_of(site)
    assert (google["state"], google["reached"], google["promised"]) == ("waiting", False, True)
    assert "Google Waiting Promised. It cannot be reached just now." in shown
    assert not any(word in shown.lower() for word in ("supplier", "rapid", "credential for"))
    assert "Google: waiting" in text_of(signed_in(api.account).get("/sites"))

    vars(paid).update(sound)
    checks.test(paid.provider)
    assert engine(api, site, "Google")["reached"]


def test_a_provider_that_is_off_sets_the_promise_until_it_is_retired(api, offer, indexnow, site):
    paid = offer(RapidService(), is_active=False)
    assert "Google Waiting Promised." in page_of(site)

    setup.retire(paid.provider)

    assert engine(api, site, "Google")["state"] == "not_reached"
    assert engine(api, site, "Bing")["promised"]


def test_a_failed_test_shows_until_a_later_answer(api, offer):
    paid = offer(RapidService())
    assert health(paid.provider).word == "No answer yet"

    paid.answer = lambda call: Answer(502, "<html><h1>Bad gateway</h1></html>")
    checks.test(paid.provider)
    word, well, detail = health(Provider.objects.get())
    assert (word, well) == ("Test failed", False)
    assert detail.endswith("HTTP 502, “Bad gateway”.")

    del paid.answer
    api.submit(pages(1))
    drain()
    assert health(Provider.objects.get()).word == "Working"


def test_a_group_of_calls_costs_two_reads_and_no_write(indexnow, account):
    origins = [f"https://host-{number}.example.com" for number in range(50)]
    sites.add(account.pk, origins[0])
    router = Router(account.pk, timezone.now())
    routes = [router.route_to(router.eligible.candidates(o, Action.UPDATE)[0]) for o in origins]
    calls = [(route, Report(Outcome(Verdict.DONE))) for route in routes]
    answers.keep(calls)

    with CaptureQueriesContext(connection) as statements:
        answers.keep(calls)

    assert len(statements) == 2


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (google_api.error(429, "Quota exceeded per day"), "inspections for this site are used up"),
        (google_api.error(403, "Off", "SERVICE_DISABLED"), "Enable the Google Search Console API"),
        (google_api.error(403, "No permission"), "HTTP 403, “No permission”. If this lasts"),
    ],
)
def test_an_inspection_that_is_held_up_says_why(clock, api, own, site, answer, said):
    google = own(GoogleApis(f"{SHOP}/"))
    google.inspect = lambda **asked: answer
    api.post("index-checks", {"urls": pages(1)})
    assert "Asked for" in page_of(site, "/pages")

    inspections.INSPECTING.run_due()

    delay, shown = api.data(f"sites/{site.pk}")["inspection_delay"], page_of(site, "/pages")
    assert said in delay["reason"]
    assert (said in shown, "Asked for" in shown) == (True, False)

    del google.inspect
    clock.move_to(delay["until"])
    clock.shift(timedelta(seconds=1))
    inspections.INSPECTING.run_due()
    assert api.data(f"sites/{site.pk}")["inspection_delay"] is None
    assert "URL is unknown to Google" in page_of(site, "/pages")


def test_an_inspection_that_has_lost_its_credential_says_so(api, own, site):
    google = own(GoogleApis(f"{SHOP}/"))
    api.post("index-checks", {"urls": pages(1)})
    credentials.disconnect(google.credential)

    inspections.INSPECTING.run_due()

    assert "no connected credential covers it any more" in page_of(site, "/pages")
