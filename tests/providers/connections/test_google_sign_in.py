from urllib.parse import parse_qsl, urlsplit

import pytest
import urllib3

from providers.index_checks import inspections
from providers.models import Credential
from sites.models import Site
from tests.support.accounts import AccountFactory
from tests.support.pages import press, signed_in, text_of
from tests.support.providers.google import CLIENT, GoogleApis

PROPERTIES = ("sc-domain:example.com", "http://elm.example.org/", "https://elm.example.org/")


@pytest.fixture
def google(point_at, settings):
    settings.GOOGLE_CLIENT_ID, settings.GOOGLE_CLIENT_SECRET = CLIENT.values()
    return point_at(GoogleApis(*PROPERTIES, "https://ash.example.org/"))


@pytest.fixture
def browser(account):
    return signed_in(account)


def consent(browser):
    """What Google sends the browser back with."""
    at_google = browser.get("/sites/connect/google")["Location"]
    back = urllib3.request("GET", at_google, redirect=False).headers["Location"]
    return dict(parse_qsl(urlsplit(back).query))


def come_back(browser, answer):
    return browser.get("/sites/connect/google/done", answer, follow=True)


def test_signing_in_and_ticking_sites_connects_them(api, browser, google):
    assert "Sign in with Google" in text_of(browser.get("/sites/connect"))

    page = come_back(browser, consent(browser))
    added = press(browser, page, "Add the ticked sites", hosts=["example.com", "elm.example.org"])

    assert "2 sites are added." in text_of(added)
    origins = sorted(Site.objects.values_list("origin", flat=True))
    assert origins == ["https://elm.example.org", "https://example.com"]
    [credential] = api.data("credentials")["credentials"]
    assert (credential["name"], credential["works"]) == (google.person, True)
    assert not any(site["can_submit"] for site in credential["sites"])
    [refresh_token] = google.refresh_tokens
    assert refresh_token not in f"{page.content}{Credential.objects.values().get()}"
    api.post("index-checks", {"urls": ["https://example.com/a"]})
    inspections.INSPECTING.run_due()
    assert google.inspected.total() == 1


def test_a_sign_in_that_google_ended_is_renewed_in_place(browser, google):
    page = come_back(browser, consent(browser))
    google.refresh_tokens.clear()
    google.tokens.clear()
    assert "Sign in with Google again" in text_of(press(browser, page, "Test again"))

    assert "It works" in text_of(come_back(browser, consent(browser)))
    assert Credential.objects.count() == 1


def test_an_answer_counts_only_in_the_session_that_asked_and_once(browser, google):
    other, theirs = signed_in(AccountFactory()), consent(browser)
    assert "not started here" in text_of(come_back(other, theirs))
    consent(other)
    assert "not started here" in text_of(come_back(other, theirs))
    # With its own state, the code still needs the verifier of the session that it was made for.
    assert "has expired" in text_of(come_back(other, consent(other) | {"code": theirs["code"]}))
    assert not Credential.objects.exists()

    come_back(browser, answer := consent(browser))
    assert "used already" in text_of(come_back(browser, answer))


@pytest.mark.parametrize(
    ("grants", "said"), [([], "gave no permission"), (["openid", "email"], "tick the permission")]
)
def test_without_the_permission_nothing_is_connected(browser, google, grants, said):
    google.grants = grants
    assert said in text_of(come_back(browser, consent(browser)))
    assert not Credential.objects.exists()


def test_a_wrong_client_is_the_operators_to_mend(browser, google, settings):
    settings.GOOGLE_CLIENT_SECRET = "mistyped"
    assert "Tell the operator" in text_of(come_back(browser, consent(browser)))


def test_with_no_client_a_service_account_adds_its_sites_all_at_once(browser, own):
    address = f"/sites/credentials/{own(GoogleApis(*PROPERTIES)).credential.pk}"
    assert "Sign in with Google" not in text_of(browser.get("/sites/connect"))
    assert "not offered" in text_of(browser.get("/sites/connect/google", follow=True))
    page = browser.get(address)

    refused = press(browser, page, "Add the ticked sites", hosts=["example.com", "else.example"])
    assert "does not cover else.example" in text_of(refused)
    assert not Site.objects.exists()

    for _ in range(2):
        hosts = ["example.com", "elm.example.org"]
        press(browser, page, "Add the ticked sites", hosts=hosts, monitor="on")
    assert [site.monitor for site in Site.objects.all()] == [True, True]
    assert "Add the ticked sites" not in text_of(browser.get(address))
