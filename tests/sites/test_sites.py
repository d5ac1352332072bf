import json
import logging

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from providers.connections import checks, credentials, sites
from providers.models import Credential, Provider
from sites.models import Site
from submissions.queue.dispatch.worker import deliver_due
from tests.providers.support import SHOP, pages, statuses
from tests.support.accounts import AccountFactory, Api, error_of
from tests.support.pages import signed_in, text_of
from tests.support.providers.bing import BingWebmaster
from tests.support.providers.google import GoogleApis
from tests.support.providers.paid import RapidService
from tests.support.providers.yandex import YandexWebmaster
from tests.support.stand_in import Answer, StandIn


def created(response):
    assert response.status_code == 201, response.content
    return response.json()["data"]


def patch(api, path, **changes):
    return api.patch(path, changes, content_type="application/json")


def reached(site):
    return {engine["name"]: engine["paths"] for engine in site["engines"] if engine["reached"]}


@pytest.mark.parametrize(
    "typed",
    ["shop.example.com", " HTTPS://Shop.Example.com/a?b ", "\ufeffhttps://shop.example.com:443"],
)
def test_a_site_is_read_as_people_type_it(api, typed):
    marks = ["jobs/", f"{SHOP}/live/*", "shop.example.com/café/", "", "/jobs/"]

    site = created(api.post("sites", {"url": typed, "marked_paths": marks}))

    assert (site["url"], site["marked_paths"]) == (SHOP, ["/caf%C3%A9/", "/jobs/", "/live/"])
    assert error_of(api.post("sites", {"url": SHOP})) == (422, "VALIDATION_ERROR")


@pytest.mark.parametrize(
    "line",
    ["/jobs/, /live/", "/jobs/ /live/", '"/jobs/";"/live/"', "jobs/\tShop.Example.com/live/"],
)
def test_several_marks_on_one_line_are_told_apart(api, line):
    site = created(api.post("sites", {"url": SHOP, "marked_paths": [line]}))

    assert site["marked_paths"] == ["/jobs/", "/live/"]


def test_bad_settings_are_refused_by_name(api):
    for field, body in [
        ("url", {"url": "ftp://shop.example.com"}),
        ("url", {"url": "a\0b"}),
        ("url", {"url": "*.example.com"}),
        ("url", {"url": "a." * 200 + "com"}),
        ("marked_paths", {"marked_paths": ["https://other.example/jobs/"]}),
        ("marked_paths", {"marked_paths": ["www.shop.example.com/jobs/"]}),
        ("marked_paths", {"marked_paths": ["/#/jobs"]}),
        ("marked_paths", {"marked_paths": ["/*/jobs/"]}),
        ("marked_paths", {"marked_paths": ["/a"] * 101}),
        ("marked_paths", {"marked_paths": ["/\ud800"]}),
        ("indexnow_key", {"indexnow_key": "short"}),
        ("indexnow_key", {"key_location": "/key.txt"}),
        ("key_location", {"indexnow_key": "long-enough", "key_location": "https://x.example/k"}),
    ]:
        response = api.post("sites", {"url": SHOP} | body)
        assert (response.status_code, response.json()["error"]["details"]) == (
            422,
            {"field": field},
        )
    assert not Site.objects.exists()


def test_a_site_shows_its_engines_its_quota_and_what_to_fix(api, own, indexnow, website, account):
    origin = website.origin()
    website.pages.clear()
    path = f"sites/{created(api.post('sites', {'url': origin, 'marked_paths': ['/jobs/']}))['id']}"
    sites.CHECKING.run_due()
    site = api.data(path)
    assert (reached(site), site["key_file_state"]) == ({}, "missing")
    assert f"{origin}/{account.indexnow_key}.txt" in site["fixes"][0]
    assert "connect a service account" in site["fixes"][1]

    website.publish(account.indexnow_key)
    own(GoogleApis(f"{origin}/"))
    bing = own(BingWebmaster(f"{origin}/", quota=70))
    assert api.post(f"{path}/check").status_code == 200
    api.submit(website.urls(2, folder="/jobs/") + website.urls(3))
    deliver_due()

    [site] = api.data("sites")["sites"]
    assert site["fixes"] == []
    assert reached(site).items() >= {"Google": ["/jobs/"], "Bing": [], "Yandex": []}.items()
    assert {(q["engine"], q["purpose"], q["used"], q["limit"]) for q in site["quotas"]} == {
        ("Google", "submissions", 2, 200),
        ("Google", "inspections", 0, 2000),
        ("Bing", "submissions", 3, 70),
    }
    assert "Bing: 3 of 70" in text_of(signed_in(account).get("/sites"))

    bing.api_key = "rotated"
    assert api.post(f"credentials/{bing.credential.pk}/test").json()["data"]["works"] is False
    assert "was refused" in api.data(path)["fixes"][0]
    mended = patch(api, f"credentials/{bing.credential.pk}", secret="rotated").json()["data"]
    assert (mended["works"], api.data(path)["fixes"]) == (True, [])


@pytest.mark.parametrize(("status", "is_reached"), [(503, False), (403, True)])
def test_a_key_file_that_cannot_be_read_is_something_to_fix(
    api, indexnow, website, account, status, is_reached
):
    website.pages[f"/{account.indexnow_key}.txt"] = Answer(status)
    site = sites.add(account.pk, website.origin())

    shown = api.post(f"sites/{site.pk}/check").json()["data"]

    assert f"HTTP {status}" in shown["fixes"][0]
    assert bool(reached(shown)) == is_reached


def test_nothing_tells_a_customer_which_of_the_operators_providers_serves(api, offer, account):
    paid = offer(RapidService(), name="Secret Supplier")
    site = created(api.post("sites", {"url": SHOP}))
    paid.api_key = "rotated"
    batch = created(api.submit(pages(1)))["batch_id"]
    deliver_due()

    browser = signed_in(account)
    answers = [api.get("sites"), api.get(f"batches/{batch}/submissions?include=details")]
    answers += [
        browser.get(path) for path in ("/sites", f"/sites/{site['id']}", f"/batches/{batch}")
    ]
    assert reached(api.data(f"sites/{site['id']}")) == {}
    for answer in answers:
        assert answer.status_code == 200
        assert not any(word in answer.content.lower() for word in (b"rapid", b"supplier"))


@pytest.mark.parametrize("service", [GoogleApis, BingWebmaster, YandexWebmaster])
def test_a_credential_is_tested_at_once_and_never_shown_again(api, point_at, caplog, service):
    caplog.set_level(logging.DEBUG, "providers")
    engine = point_at(service(f"{SHOP}/"))

    response = api.post("credentials", {"kind": engine.kind, "secret": engine.secret})

    made = created(response)
    assert (made["works"], made["sites"]) == (True, [{"site": f"{SHOP}/", "can_submit": True}])
    page = signed_in(api.account).get(f"/sites/credentials/{made['id']}")
    shown = [response.content, api.get("credentials").content, page.content]
    everything = f"{shown} {list(Credential.objects.values())} {caplog.text}"
    assert not any(secret in everything for secret in engine.secrets)


def test_a_credential_needs_no_set_up_by_the_operator(api, start, monkeypatch):
    bing = start(BingWebmaster(f"{SHOP}/"))
    monkeypatch.setattr("providers.adapters.bing.Bing.default_endpoint", bing.url)

    created(api.post("credentials", {"kind": "Bing", "secret": f" {bing.api_key}\n"}))
    api.submit(pages(1))
    deliver_due()

    assert (bing.taken, statuses()) == (pages(1), {"SUCCESS": 1})


def test_a_customer_cannot_set_an_endpoint(api, point_at, start):
    google, trap = point_at(GoogleApis(f"{SHOP}/")), start(StandIn())
    key_file = json.loads(google.key_file(token_uri=trap.url, endpoint=trap.url))

    created(api.post("credentials", {"kind": "google", "secret": key_file, "endpoint": trap.url}))

    assert trap.calls == []


def test_a_credential_that_fails_its_test_is_not_kept(api, point_at):
    bing, google = point_at(BingWebmaster()), point_at(GoogleApis())
    for kind, secret in [
        ("bing", "wrong"),
        ("bing", "\ud800"),
        ("bing", "a\0b"),
        ("bing", ["a"]),
        ("bing", "k" * 40_000),
        ("google", "not JSON"),
        ("google", {"client_email": 10**30}),
        ("google", google.key_file(private_key="damaged")),
        ("speedyindex", "a paid key"),
    ]:
        response = api.post("credentials", {"kind": kind, "secret": secret})
        assert error_of(response) == (422, "VALIDATION_ERROR")
    bing.answer = lambda call: Answer(502, "<html>Bad gateway</html>")
    assert api.post("credentials", {"kind": "bing", "secret": bing.api_key}).status_code == 503
    assert not Credential.objects.exists()


def test_a_wrong_replacement_leaves_the_working_secret(api, own):
    bing = own(BingWebmaster(f"{SHOP}/"))

    assert patch(api, f"credentials/{bing.credential.pk}", secret="wrong").status_code == 422

    assert api.post(f"credentials/{bing.credential.pk}/test").json()["data"]["works"] is True


def test_some_accounts_cannot_connect(api, point_at, monkeypatch):
    bing = point_at(BingWebmaster())
    body = {"kind": "bing", "secret": bing.api_key}
    assert Api(AccountFactory(sandbox=True)).post("credentials", body).status_code == 403

    monkeypatch.setattr(credentials, "TESTS_PER_MINUTE", 1)
    assert [api.post("credentials", body).status_code for _ in range(2)] == [201, 429]

    Provider.objects.update(is_active=False)
    assert Api(AccountFactory()).post("credentials", body).status_code == 422


def test_sites_and_credentials_are_their_accounts_alone(api, own):
    site = f"sites/{created(api.post('sites', {'url': SHOP}))['id']}"
    credential = f"credentials/{own(BingWebmaster()).credential.pk}"
    stranger = Api(AccountFactory())

    answers = [stranger.get(f"{site}/{part}") for part in ("pages", "index-history")]
    answers += [stranger.post(f"{site}/check"), stranger.post(f"{credential}/test")]
    for path in (site, credential):
        answers += [stranger.get(path), patch(stranger, path), stranger.delete(path)]

    assert {answer.status_code for answer in answers} == {404}
    assert (stranger.data("sites")["sites"], stranger.data("credentials")["credentials"]) == (
        [],
        [],
    )
    assert [api.delete(path).status_code for path in (site, credential, site)] == [200, 200, 404]


def test_a_site_verified_later_is_found_by_the_next_round(api, own):
    bing = own(BingWebmaster())
    bing.sites.append(f"{SHOP}/")
    Credential.objects.update(next_check_at=bing.credential.created_at)

    checks.CHECKING_CREDENTIALS.run_due()
    api.submit(pages(1))
    deliver_due()

    assert bing.taken == pages(1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_file_is_uploaded_in_the_dashboard(account, point_at, encoding):
    google = point_at(GoogleApis("sc-domain:example.com"))
    file = SimpleUploadedFile("key.json", google.secret.encode(encoding))

    page = signed_in(account).post("/sites/connect?kind=google", {"secret": file}, follow=True)

    assert "example.com with its subdomains Submit Add example.com" in text_of(page)
