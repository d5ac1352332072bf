import json
from datetime import timedelta

import pytest

from core.options import current
from providers.index_checks import inspections
from providers.models import Credential, Loan
from submissions.queue.dispatch.claim import claim
from submissions.queue.dispatch.worker import deliver_due
from tests.providers.support import pages, reasons, statuses, submissions_to
from tests.support.accounts import AccountFactory, Api, details_of, error_of
from tests.support.pages import press, signed_in, text_of
from tests.support.providers.bing import BingWebmaster
from tests.support.providers.google import GoogleApis
from tests.support.providers.indexnow import IndexNowEngine

OAK, ELM = "oak.example.com", "elm.example.org"
AGENCYS_NAME = "Key for Oak and Elm"
INVALID = (422, "VALIDATION_ERROR")


@pytest.fixture
def agency(audited):
    return Api(AccountFactory(role="reseller"))


@pytest.fixture
def oak(agency):
    return Api(AccountFactory(name="Oak & Ash", reseller=agency.account))


@pytest.fixture
def elm(agency):
    return Api(AccountFactory(name="Elm", reseller=agency.account))


@pytest.fixture
def google(point_at):
    return point_at(GoogleApis("sc-domain:example.com", f"https://{ELM}/"))


@pytest.fixture
def bing(point_at):
    return point_at(BingWebmaster(f"https://{OAK}/", f"https://{ELM}/"))


def data_of(response, status=200):
    assert response.status_code == status, response.content
    return response.json()["data"]


def connect(api, stand_in, secret=None, **fields):
    body = {"kind": stand_in.kind, "secret": secret or stand_in.secret, **fields}
    return api.post("credentials", body)


def connected(api, stand_in):
    return data_of(connect(api, stand_in, name=AGENCYS_NAME), 201)["id"]


def lend(agency, credential_id, borrowers, **fields):
    sites = [{"host": host, "customer_id": api.account.pk} for host, api in borrowers.items()]
    return agency.post("loans", {"credential_id": credential_id, "sites": sites, **fields})


def take_back(agency, **filters):
    ids = [loan["id"] for loan in agency.data("loans", **filters)["loans"]]
    return data_of(agency.post("loans/take-back", {"ids": ids}))["loans"]


def mark(api, host):
    """Adds the site if need be."""
    api.post("sites", {"url": host})
    [site] = (site for site in api.data("sites")["sites"] if site["url"] == f"https://{host}")
    return data_of(api.patch(f"sites/{site['id']}", {"marked_paths": ["/"]}, "application/json"))


def on(host, count=1, first=0):
    return pages(count, f"https://{host}/", first)


def inspectable(api, *hosts):
    asked = data_of(api.post("index-checks", {"urls": [on(host)[0] for host in hosts]}), 202)
    return [url.split("/")[2] for url in asked["queued"]]


def test_a_customer_submits_removes_and_inspects_only_on_its_lent_hosts(agency, oak, elm, google):
    data_of(lend(agency, connected(agency, google), {OAK: oak, ELM: elm}))
    others = [ELM, "example.com", "ash.example.com", f"sub.{OAK}"]
    for host in (OAK, *others):
        mark(oak, host)
        oak.submit(on(host))
        oak.submit(on(host, first=1), action="delete")
    deliver_due()

    assert sorted(url for url, _ in google.notices) == on(OAK, 2)
    assert oak.balance == 998
    assert inspectable(oak, OAK, *others) == [OAK]
    inspections.INSPECTING.run_due()
    assert data_of(oak.post("index-status", {"urls": on(OAK)}))["pages"][0]["checked_at"]
    assert data_of(elm.post("index-status", {"urls": on(OAK)}))["pages"][0]["checked_at"] is None


def test_a_customer_sees_nothing_else_of_the_credential_and_cannot_touch_it(
    agency, oak, elm, google
):
    credential = connected(agency, google)
    data_of(lend(agency, credential, {OAK: oak, ELM: elm}))
    mark(elm, ELM)
    elm.submit(on(ELM, 37))
    deliver_due()
    site, browser = mark(oak, OAK), signed_in(oak.account)

    answers = [oak.get(path) for path in ("sites", "credentials", "loans")]
    answers += [browser.get("/sites"), browser.get(f"/sites/{site['id']}")]
    log = " ".join(oak.account.activity.values_list("description", flat=True))
    for text in (log, *(answer.content.decode() for answer in answers)):
        assert not any(word in text for word in (ELM, AGENCYS_NAME, google.email, "sc-domain"))
    assert 37 not in [quota["used"] for quota in site["quotas"]]
    assert {"name": "Google", "reached": True, "paths": []}.items() <= site["engines"][0].items()
    assert "Lent by your agency" in text_of(answers[3])
    [loan] = oak.data("loans")["loans"]
    assert (loan["host"], loan["credential_id"], loan["overlaps"]) == (OAK, None, None)

    path = f"credentials/{credential}"
    renamed = oak.patch(path, {"name": "Mine"}, "application/json")
    for refused in (oak.get(path), renamed, oak.delete(path), oak.post(f"{path}/test")):
        assert error_of(refused) == (404, "NOT_FOUND")
    taken = oak.post("loans/take-back", {"ids": [loan["id"]]})
    for refused in (lend(oak, credential, {ELM: oak}), taken, oak.get("loans?overlaps=true")):
        assert error_of(refused) == (403, "FORBIDDEN")


def test_taking_a_host_back_holds_for_what_is_queued(agency, oak, google, clock):
    data_of(lend(agency, connected(agency, google), {OAK: oak}))
    mark(oak, OAK)
    oak.submit(on(OAK, 3))
    assert inspectable(oak, OAK) == [OAK]

    assert [loan["host"] for loan in take_back(agency)] == [OAK]
    deliver_due()
    inspections.INSPECTING.run_due()
    clock.shift(timedelta(seconds=current().queue_limit_seconds + 600))
    deliver_due()

    assert (google.notices, google.inspected, statuses()) == ([], {}, {"FAILED": 3})
    assert oak.balance == 1000


def test_urls_with_no_way_left_are_refunded_when_their_host_is_taken_back(agency, oak, bing):
    data_of(lend(agency, connected(agency, bing), {OAK: oak, ELM: oak}))
    oak.submit(on(OAK, 2) + on(ELM))

    take_back(agency, host=OAK)

    assert (statuses(), oak.balance) == ({"FAILED": 2, "PENDING": 1}, 999)
    assert reasons() == {f"Access to {OAK} was taken back, and there is no other way to tell Bing."}


def test_urls_that_have_another_way_outlast_a_loan(agency, oak, bing, offer):
    data_of(lend(agency, connected(agency, bing), {OAK: oak}))
    oak.submit(on(OAK))
    offer(IndexNowEngine(), is_active=False)

    take_back(agency, host=OAK)

    assert statuses() == {"PENDING": 1}


def test_a_delivery_that_is_open_is_not_resumed_once_its_host_is_taken_back(
    agency, oak, bing, clock
):
    data_of(lend(agency, connected(agency, bing), {OAK: oak, ELM: oak}))
    oak.submit(on(OAK))
    assert claim()  # Its worker dies before the call.

    take_back(agency, host=OAK)
    clock.shift(timedelta(seconds=current().lease_seconds + 1))
    deliver_due()

    assert submissions_to(bing) == 0


def test_a_refused_credential_cools_down_for_all_and_all_go_once_it_is_mended(
    agency, oak, elm, bing, clock
):
    credential = connected(agency, bing)
    data_of(lend(agency, credential, {OAK: oak, ELM: elm}))
    bing.api_key = "rotated"
    oak.submit(on(OAK))
    deliver_due()
    elm.submit(on(ELM))
    deliver_due()

    assert submissions_to(bing) == 1
    assert agency.data(f"credentials/{credential}")["works"] is False
    [site] = elm.data("sites")["sites"]
    assert "your agency" in site["fixes"][0]
    assert AGENCYS_NAME not in json.dumps(site)

    data_of(agency.patch(f"credentials/{credential}", {"secret": "rotated"}, "application/json"))
    deliver_due()
    assert statuses() == {"SUCCESS": 2}


def test_borrowers_share_the_credentials_daily_quota(agency, oak, elm, google, clock):
    credential = data_of(connect(agency, google, daily_quota=3), 201)["id"]
    data_of(lend(agency, credential, {OAK: oak, ELM: elm}))
    for api, host in ((oak, OAK), (elm, ELM)):
        mark(api, host)
        api.submit(on(host, 2))
    deliver_due()

    assert statuses() == {"SUCCESS": 3, "PENDING": 1}
    [spent] = (quota for quota in mark(oak, OAK)["quotas"] if quota["purpose"] == "submissions")
    assert (spent["used"], spent["limit"]) == (0, 0)


def test_removing_the_credential_ends_its_loans(agency, oak, google):
    credential = connected(agency, google)
    data_of(lend(agency, credential, {OAK: oak}))

    data_of(agency.delete(f"credentials/{credential}"))

    assert (oak.data("loans")["loans"], inspectable(oak, OAK)) == ([], [])


def test_lending_is_all_or_nothing_and_safe_to_repeat(agency, oak, elm, google):
    credential, stranger = connected(agency, google), Api(AccountFactory())
    first = data_of(lend(agency, credential, {f" HTTPS://{OAK.upper()}/ ": oak}))

    assert data_of(lend(agency, credential, {OAK: oak})) == first
    for borrowers in (
        {"unverified.example": elm},
        {f"www.{ELM}": elm},
        {"*.example.com": elm},
        {"ash.example.com/blog/": elm},
        {"ash.example.com": stranger},
        {f"https://{ELM}": oak},
    ):
        assert error_of(lend(agency, credential, {ELM: elm} | borrowers)) == INVALID
    taken = lend(agency, credential, {ELM: elm, OAK: elm})
    assert (error_of(taken), details_of(taken)) == ((409, "ALREADY_LENT"), {"hosts": [OAK]})
    assert Loan.objects.count() == 1

    data_of(lend(agency, credential, {OAK: elm}, replace=True))
    assert (inspectable(oak, OAK), inspectable(elm, OAK)) == ([], [OAK])
    last = oak.account.activity.latest("pk")
    assert (last.description, last.actor) == (f"Took back Google access to {OAK}", agency.account)


def test_another_agency_reaches_neither_the_credential_nor_its_loans(agency, oak, google):
    credential = connected(agency, google)
    [loan] = data_of(lend(agency, credential, {OAK: oak}))["loans"]
    rival = Api(AccountFactory(role="reseller"))
    its_customer = Api(AccountFactory(reseller=rival.account))

    assert error_of(lend(rival, credential, {ELM: its_customer})) == (404, "NOT_FOUND")
    assert data_of(rival.post("loans/take-back", {"ids": [loan["id"]]})) == {"loans": []}
    assert (rival.data("loans")["loans"], inspectable(oak, OAK)) == ([], [OAK])
    assert connect(its_customer, google).status_code == 201


def test_a_key_cannot_be_connected_in_a_second_customers_account(agency, oak, elm, google):
    connected(oak, google)

    refused = connect(elm, google, google.key_file(private_key_id="another-file"))

    assert error_of(refused) == (409, "LEND_INSTEAD")
    assert oak.account.name not in refused.content.decode()
    assert Credential.objects.count() == 1


def test_nor_can_it_replace_another_secret(agency, oak, elm, bing):
    connected(agency, bing)
    bing.api_key = "its-own"
    own = data_of(connect(elm, bing, "its-own"), 201)["id"]
    bing.api_key = bing.secret

    refused = elm.patch(f"credentials/{own}", {"secret": bing.secret}, "application/json")

    assert error_of(refused) == (409, "LEND_INSTEAD")
    assert Credential.objects.get(pk=own).config == {"api_key": "its-own"}


def test_a_customers_key_is_confined_when_its_agency_connects_it_too(agency, oak, google):
    copy = f"credentials/{connected(oak, google)}"
    mark(oak, OAK)
    oak.submit(on("blog.example.com"))
    credential = connected(agency, google)
    mark(oak, ELM)

    held = ["blog.example.com", OAK]
    assert inspectable(oak, *held, ELM) == held
    for shown in (oak.data(copy), data_of(oak.post(f"{copy}/test"))):
        assert [site["site"] for site in shown["sites"]] == [f"https://{host}/" for host in held]
        assert "2 verified" not in shown["message"]
    page = press(browser := signed_in(oak.account), browser.get(f"/sites/{copy}"), "Test again")
    assert not any(word in text_of(page) for word in (ELM, "2 verified", "subdomains"))
    assert error_of(connect(oak, google)) == (409, "LEND_INSTEAD")
    data_of(oak.patch(copy, {"secret": google.key_file(note="new")}, "application/json"))
    assert inspectable(oak, ELM) == []

    assert data_of(agency.post(f"credentials/{credential}/replace-copies"))["replaced_count"] == 1
    assert (oak.data("credentials")["credentials"], inspectable(oak, *held, ELM)) == ([], held)


def test_an_agency_lends_two_hundred_sites_at_once_in_the_dashboard(agency, oak, elm, google):
    browser, credential = signed_in(agency.account), connected(agency, google)
    page = browser.get(f"/customers/lending/{credential}?customer={elm.account.pk}")
    lines = "\r\n".join(f"site-{number}.example.com\toak & ash" for number in range(200))

    mistyped = press(browser, page, "Lend", hosts=[ELM], pasted=f"{lines}\n{OAK}, Oka")
    assert "You have no customer “Oka”" in text_of(mistyped)
    assert "201 sites are lent" in text_of(press(browser, mistyped, "Lend", pasted=lines))
    assert [site["url"] for site in elm.data("sites")["sites"]] == [f"https://{ELM}"]

    ids = list(Loan.objects.filter(account=oak.account).values_list("pk", flat=True))
    press(browser, browser.get("/customers/lending"), "Take back the ticked sites", ids=ids)
    assert [loan["host"] for loan in agency.data("loans")["loans"]] == [ELM]


def test_connecting_the_key_for_one_more_customer_leads_the_agency_to_lending(
    agency, oak, elm, bing
):
    connected(oak, bing)
    browser = signed_in(agency.account)

    def connect_as(customer):
        browser.post(f"/customers/{customer.account.pk}/switch")
        return browser.post("/sites/connect?kind=bing", {"secret": bing.secret}, follow=True)

    assert "connect it here once" in text_of(connect_as(elm))
    browser.post("/sites/connect?kind=bing", {"secret": bing.secret})
    lent = press(browser, connect_as(elm), "Lend", hosts=[ELM])

    assert "1 site is lent" in text_of(lent)
    assert [loan["host"] for loan in elm.data("loans")["loans"]] == [ELM]
    assert not elm.account.credentials.exists()


def test_a_borrower_is_not_told_what_the_engine_said_of_the_credential(agency, oak, google):
    data_of(lend(agency, connected(agency, google), {OAK: oak}))
    site = mark(oak, OAK)
    google.disabled.add("searchconsole")

    inspectable(oak, OAK)
    inspections.INSPECTING.run_due()

    page = text_of(signed_in(oak.account).get(f"/sites/{site['id']}"))
    assert "tell your agency" in page
    assert "project" not in page


def test_bings_twin_of_a_lent_host_needs_its_own_loan(agency, oak, bing):
    credential = connected(agency, bing)
    data_of(lend(agency, credential, {ELM: oak}))
    oak.submit(on(f"www.{ELM}"))
    deliver_due()
    assert bing.taken == []

    data_of(lend(agency, credential, {f"www.{ELM}": oak}))
    oak.submit(on(f"www.{ELM}", first=1))
    deliver_due()
    assert on(f"www.{ELM}", first=1)[0] in bing.taken
