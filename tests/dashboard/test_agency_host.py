"""An agency's own host name, from asking for it to losing it."""

import re
from datetime import timedelta

import pytest
import time_machine
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from accounts import alerts
from accounts.access import invitations
from accounts.brands import set_brand
from accounts.fronts import hosts
from accounts.fronts.front import front_of
from accounts.models import AgencyHost, Brand, Invitation, User
from accounts.people import members
from core.errors import Refusal
from core.options import set_option
from dashboard.shared import agency_hosts, errors
from providers.connections.setup import add_provider
from tests.dashboard.walk import page_patterns
from tests.providers.connections.test_google_sign_in import come_back, consent
from tests.support.accounts import AccountFactory, Api
from tests.support.pages import press, signed_in, text_of
from tests.support.providers.google import CLIENT, GoogleApis
from tests.support.second_factors import with_app
from tests.support.stand_in import Answer
from tests.support.stores import free_port
from tests.support.webhooks import Receiver, send_webhooks

OURS, THEIRS = "index.example.com", "app.northlight.test"
PAGE, ADMIN = "/customers/host-name", "/admin/accounts/agencyhost/"
PASSWORD = "battery staple"


@pytest.fixture
def dns(settings):
    server = settings.NAME_SERVER
    yield server
    server.records, server.failing = {}, False


@pytest.fixture
def agency(store, settings):
    settings.PUBLIC_URL, settings.MAIL_ENABLED = f"http://{OURS}", True
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, OURS]
    settings.DEFAULT_FROM_EMAIL = "CrawlMe <mail@example.com>"
    agency = AccountFactory(role="reseller", password=PASSWORD)
    set_brand(agency, "Northlight", None)
    return agency


@pytest.fixture
def customer(agency):
    return AccountFactory(reseller=agency, password=PASSWORD, email="oak@example.com")


@pytest.fixture
def host(agency, dns):
    dns.publish(host := hosts.ask_for(agency, THEIRS, agency))
    hosts.prove(host, agency)
    hosts.approve(host, None)
    return host


def visitor(name=THEIRS, **options):
    return Client(headers={"Host": name}, **options)


def is_served():
    return {200: True, 400: False}[visitor().get("/sign-in").status_code]


def test_a_host_name_needs_proof_and_approval(agency, dns):
    client, admin = signed_in(agency), signed_in(AccountFactory(role="admin"))
    with_app(admin.user)

    def decide(action):
        chosen = {"action": action, "_selected_action": host.pk}
        return text_of(admin.post(ADMIN, chosen, follow=True))

    page = press(client, client.get(PAGE), "Continue", name="https://App.Northlight.test/")
    host = AgencyHost.objects.get()
    name, text = re.search(r"TXT (\S+) (\S+) CNAME", text_of(page)).groups()
    assert "its proof is not in DNS" in decide("approve")
    for records in (None, [], ['"host-proof=another"']):
        dns.records[name] = records
        assert "has no TXT record" in text_of(press(client, page, "Check the TXT record"))
    dns.records[name], dns.failing = ['"v=spf1"', f'"{text[:9]}" "{text[9:]}"'], True
    assert "gave no answer" in text_of(press(client, page, "Check the TXT record"))
    dns.failing = False
    assert "Waiting for approval" in text_of(press(client, page, "Check the TXT record"))
    assert f"asks to use the host name {THEIRS}" in text_of(admin.get("/admin/"))
    assert (is_served(), front_of(agency).origin) == (False, f"http://{OURS}")

    decide("approve")
    assert (is_served(), front_of(agency).origin) == (True, f"http://{THEIRS}")
    assert not alerts.open_alerts().exists()
    assert visitor(f"www.{THEIRS}").get("/sign-in").status_code == 400

    decide("decline")
    assert (is_served(), front_of(agency).origin) == (False, f"http://{OURS}")
    page = client.get(PAGE)
    assert "declined this name" in text_of(page)
    assert "Continue" in text_of(press(client, page, "Remove"))


@pytest.mark.once
def test_only_a_host_name_is_taken(agency, settings):
    client = signed_in(agency)
    for typed, cause in {
        "10.0.0.1": "Write a host name",
        "intranet": "Write a host name",
        "*.example.com": "Write a host name",
        "example.com:8443": "no port",
        "example.com/app": "no port or path",
        "a b.example.com": "Write a host name",
        "abcdefghi." * 21 + "com": "at most 200",
        f"{OURS.upper()}.": "own name",
    }.items():
        assert cause in text_of(client.post(PAGE, {"name": typed})), typed
    assert not AgencyHost.objects.exists()
    for _ in range(2):
        assert "xn--bcher-kva.test" in text_of(
            client.post(PAGE, {"name": "bücher.test"}, follow=True)
        )
    assert "Remove xn--bcher-kva.test first" in text_of(
        client.post(PAGE, {"name": THEIRS}, follow=True)
    )

    settings.PUBLIC_URL = ""
    assert "not available" in text_of(signed_in(AccountFactory(role="reseller")).get(PAGE))


def test_a_name_whose_proof_has_gone_is_dropped_and_free_for_its_new_owner(agency, host, dns):
    buyer = AccountFactory(role="reseller")
    dns.publish(wanted := hosts.ask_for(buyer, THEIRS, buyer))
    with pytest.raises(Refusal, match="Another account has proved"):
        hosts.prove(wanted, buyer)

    with time_machine.travel(timezone.now()) as clock:

        def a_day_later():
            clock.shift(timedelta(hours=25))
            hosts.CHECKING.run_due()
            return is_served()

        assert a_day_later()
        assert "Put it back" in text_of(signed_in(agency).get(PAGE))
        assert "was not found in DNS" in alerts.open_alerts().get().subject
        dns.publish(host)
        assert a_day_later()
        assert not alerts.open_alerts().exists()
        dns.publish(wanted)
        assert [a_day_later() for _ in range(4)] == [True, True, True, False]

    assert front_of(agency).origin == f"http://{OURS}"
    hosts.prove(wanted, buyer)
    assert not is_served()


def test_a_webhooks_calls_and_mail_carry_no_name_but_the_agencys(customer, host, mailoutbox):
    with Receiver() as receiver:
        hook = receiver.subscribe(Api(customer))
        receiver.next_answer = Answer(410)
        Api(customer).post(f"{hook}/test")
        send_webhooks()

    [call], [mail] = receiver.calls, mailoutbox
    assert f"http://{THEIRS}/{hook}" in mail.body
    assert mail.from_email == "Northlight <mail@example.com>"
    assert "crawlme" not in f"{dict(call.headers)} {mail.subject} {mail.body}".lower()


def test_the_openapi_document_has_the_agencys_name(customer, host):
    def title(client):
        return client.get("/api/v2/openapi.json").json()["info"]["title"]

    at_ours = signed_in(customer)
    at_ours.get("/overview")

    assert [title(one) for one in (visitor(), at_ours)] == ["Northlight API"] * 2
    assert title(visitor(OURS)) == "CrawlMe API"


def test_the_api_answers_there_without_looking_the_host_up(customer, host, monkeypatch):
    monkeypatch.delattr(agency_hosts, "served_hosts")
    key = {"Authorization": f"Bearer {Api(customer).key}"}

    assert visitor().get("/api/v2/balance", headers=key).status_code == 200


def sign_in(client, account):
    return client.post("/sign-in", {"username": account.name, "password": PASSWORD})


def is_in(client):
    return client.get("/overview").status_code == 200


def link_in(mail):
    return re.search(r"http://([^/]+)(/\S+)", mail.body).groups()


def test_no_page_there_has_our_name(customer, host, settings):
    set_option("self_sign_up", True)
    set_option("rate_limit_per_minute", 10_000)
    client = visitor()
    outside = ["/", "/sign-in", "/password-reset", "/invitation/used", "/docs", "/nowhere"]
    pages = {path: visitor().get(path, follow=True) for path in outside}
    sign_in(client, customer)
    for name, pattern in page_patterns().items():
        if not pattern.pattern.regex.groupindex and vars(pattern.callback).get("needs"):
            pages[name] = client.get(reverse(name), follow=True)
    pages["fault"] = errors.server_error(pages["/"].wsgi_request)

    assert len(pages) > 30
    for name, page in pages.items():
        if page["Content-Type"].startswith("text/html"):
            assert "Northlight" in page.text, name
            assert not re.search(f"crawlme|{OURS}|mark.svg|/sign-up", page.text, re.I), name
    for path in ("/admin/", "/admin/login/", "/sign-up"):
        assert visitor().get(path).status_code == 404


def test_only_its_own_people_sign_in_there(agency, customer, host):
    rival = AccountFactory(role="reseller")
    for kind in ({}, {"role": "admin"}, {"reseller": rival}):
        page = sign_in(client := visitor(), AccountFactory(password=PASSWORD, **kind))
        assert ("do not match" in text_of(page), is_in(client)) == (True, False)
    for account in (agency, customer):
        for name in (OURS, THEIRS):
            sign_in(client := visitor(name), account)
            assert is_in(client)

    rival.memberships.create(user=members.first_owner(customer), role="viewer")
    assert not is_in(client)
    assert f"Sign in at http://{OURS} instead" in text_of(sign_in(client, customer))
    assert not is_in(client)


def test_a_session_works_only_where_it_began(customer, host):
    for began, other in ((THEIRS, OURS), (OURS, THEIRS)):
        sign_in(client := visitor(began), customer)
        (second := visitor(other)).cookies = client.cookies
        assert not is_in(second)


@pytest.mark.parametrize("seen", ["nothing", "password", "reset link"])
def test_what_passed_through_the_host_opens_no_outside_account(agency, host, seen):
    User.objects.update(email="staff@example.com")
    outside, client = AccountFactory(), signed_in(agency)
    link = f"/invitation/{invitations.invite_to_join(outside, 'member', '', outside)}"
    assert "joining takes a new one" in text_of(client.get(link))
    if seen == "password":
        sign_in(visitor(), agency)
    if seen == "reset link":
        visitor(OURS).post("/password-reset", {"email": "staff@example.com"})

    hosts.remove(host, agency)

    assert ("joining takes a new one" in text_of(client.get(link))) == (seen != "nothing")


@pytest.fixture
def google(agency, settings):
    settings.GOOGLE_CLIENT_ID, settings.GOOGLE_CLIENT_SECRET = CLIENT.values()
    with GoogleApis("sc-domain:example.com") as stand_in:
        add_provider(stand_in.kind, {"endpoint": stand_in.url})
        yield


def test_signing_in_with_google_goes_on_at_our_own_address(agency, customer, host, google):
    sign_in(there := visitor(), customer)
    assert "Continue at the other address" in text_of(there.get("/sites/connect"))
    ours, path = there.get("/sites/connect/google").url.split(OURS)
    assert ours == "http://"

    page = (here := visitor(OURS)).get(path, follow=True)
    assert ("Northlight" in page.text, "CrawlMe" in page.text) == (True, False)
    page = press(here, page, "Sign in", username=customer.name, password=PASSWORD)
    assert "Sign in with Google" in text_of(page)
    assert "not the account that you came from" not in text_of(page)
    answer = consent(here)
    assert "not started here" in text_of(come_back(there, answer))
    assert "Search Console is connected" in text_of(come_back(here, answer))

    assert there.get(f"/sites/credentials/{customer.credentials.get().pk}").status_code == 200
    assert "not the account that you came from" in text_of(signed_in(agency).get(path))


def test_a_reset_links_host_comes_from_its_recipient(agency, customer, host, mailoutbox):
    outsider = AccountFactory(email=customer.email, password=PASSWORD)

    visitor().post("/password-reset", {"email": customer.email})
    assert [link_in(mail)[0] for mail in mailoutbox] == [THEIRS]
    visitor(OURS).post("/password-reset", {"email": customer.email})
    (name, own), (other_name, foreign) = map(link_in, mailoutbox[1:])
    assert (name, other_name) == (THEIRS, OURS)
    assert "CrawlMe" not in mailoutbox[1].message().as_string()

    new = {"password1": "another staple", "password2": "another staple"}
    for path, works in ((foreign, False), (own, True)):
        client = visitor()
        client.post(client.get(path)["Location"], new)
        assert is_in(client) == works
    assert members.first_owner(outsider).check_password(PASSWORD)


def test_an_invitation_leads_there_only_for_its_own_people(agency, customer, host, mailoutbox):
    outsider, client = AccountFactory(email="known@example.com"), signed_in(agency)
    client.post(f"/customers/{customer.pk}/invite")
    for email in ("new@example.com", outsider.email):
        client.post("/team", {"email": email, "role": "member"})

    links = list(map(link_in, mailoutbox))
    assert [name for name, _ in links] == [THEIRS, THEIRS, OURS]
    for name, path in links:
        page = visitor(name).get(path)
        assert "Northlight" in text_of(page)
        assert page.status_code == 200
    assert visitor().get(f"/invitation/{invitations.invite(outsider)}").status_code == 403


@pytest.mark.parametrize("has_set_a_name", [True, False])
def test_without_a_host_a_mailed_link_carries_the_name(
    agency, customer, mailoutbox, has_set_a_name
):
    if not has_set_a_name:
        Brand.objects.all().delete()
    signed_in(agency).post(f"/customers/{customer.pk}/invite")
    name, path = link_in(*mailoutbox)
    Invitation.objects.update(expires_at=timezone.now())

    second_device = visitor(name)
    for text in (text_of(second_device.get(one)) for one in (path, "/sign-in")):
        assert (front_of(customer).name in text, "CrawlMe" in text) == (True, False)
    assert "CrawlMe" in text_of(visitor(name).get(f"/sign-in?brand={agency.pk}.forged"))


def test_removing_the_name_from_there_says_where_to_go(agency, host):
    client = visitor(enforce_csrf_checks=True)
    press(client, client.get("/sign-in"), "Sign in", username=agency.name, password=PASSWORD)

    assert f"sign in at http://{OURS}/" in text_of(press(client, client.get(PAGE), "Remove"))
    assert not is_served()


@pytest.mark.browser
def test_an_agency_sets_its_host_up_and_its_customer_signs_in_there(
    agency, customer, dns, google, serve, browse, monkeypatch
):
    port, name = free_port(), "northlight.localhost"
    monkeypatch.setattr("tests.support.service.free_port", lambda: port)
    service = serve(
        "--only",
        "web",
        CRAWLME_PUBLIC_URL=f"http://127.0.0.1:{port}",
        CRAWLME_GOOGLE_CLIENT_ID=CLIENT["client_id"],
        CRAWLME_GOOGLE_CLIENT_SECRET=CLIENT["client_secret"],
    )
    tab = browse(service, agency)
    tab.page.goto(PAGE)
    tab.fill("Host name", name)
    tab.press("Continue")
    tab.inspect("host-records")
    dns.publish(host := AgencyHost.objects.get())
    tab.press("Check the TXT record")
    tab.sees("Waiting for approval")
    hosts.approve(host, None)

    tab = browse(service)
    tab.page.goto(f"http://{name}:{port}/api-access")
    tab.inspect("host-sign-in")
    tab.fill("Name", customer.name)
    tab.fill("Password", PASSWORD)
    tab.press("Sign in")
    tab.sees("IndexNow key file")
    assert (tab.page.title(), tab.page.url) == (
        "API Access · Northlight",
        f"http://{name}:{port}/api-access",
    )

    tab.page.goto(f"http://{name}:{port}/sites/connect")
    tab.inspect("host-google")
    tab.follow("Continue at the other address")
    tab.fill("Name", customer.name)
    tab.fill("Password", PASSWORD)
    tab.press("Sign in")
    tab.follow("Sign in with Google")
    tab.sees("Search Console is connected.")
