"""What an agency does every week: suspending, billing, searching, and reading logs."""

import io
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.test import Client
from PIL import Image

from accounts import holds, ledger, lifecycle
from accounts.brands import brand_of
from accounts.lifecycle import set_active
from accounts.models import Account, Purpose
from accounts.people import members
from crawls.models import Crawl
from crawls.tasks import CRAWLING
from imports import control
from imports.feeding import ADVANCING
from submissions.intake import submit
from submissions.ordering.orders import Order, Pace
from tests.crawls.client import Crawler
from tests.crawls.site import Site
from tests.imports.support import numbered, previewed
from tests.support.accounts import AccountFactory, Api
from tests.support.pages import csv_rows, link, press, signed_in, text_of
from tests.support.stand_in import Answer
from tests.support.webhooks import Receiver, send_webhooks
from webhooks.events import EventType, emit


@pytest.fixture
def agency(audited):
    return AccountFactory(name="Northlight", role="reseller", sandbox=True, credits=100)


@pytest.fixture
def customer(agency):
    return AccountFactory(name="Émile Müller", reseller=agency, credits=100)


@pytest.fixture
def client(agency):
    return signed_in(agency)


def pages(count):
    return [f"https://a.test/{n}" for n in range(count)]


def test_a_suspended_customers_work_says_that_it_is_paused_and_can_be_cancelled(
    client, agency, customer
):
    with Site() as site:
        Crawler(Api(customer), site).start()
    drip = submit(customer.pk, Order(pages(6), pace=Pace(per_day=2))).batch
    job = previewed(customer, numbered(25))
    control.confirm(job.pk)
    set_active(customer, False, agency)
    CRAWLING.run_due()
    ADVANCING.run_due()

    assert all(hold.stalled for hold in holds.against(agency.pk))
    for listing in ("/crawls", "/imports"):
        assert "Paused" in text_of(client.get(listing))
    listed = client.get(f"/customers/{customer.pk}").text.partition("Usage by month")[0]
    for path, button in {
        f"/crawls/{Crawl.objects.get().pk}": "Stop",
        f"/batches/{drip.id}": "Cancel what is waiting",
        f"/imports/{job.pk}": "Cancel the rest",
    }.items():
        page = client.get(path)
        assert f'href="{path}"' in listed
        assert "is paused while its account is suspended" in text_of(page)
        assert "Next share" not in text_of(page)
        assert "is paused" not in text_of(press(client, page, button))
    assert Account.objects.get(pk=agency.pk).balance == 100_00


def test_one_figure_to_bill_from_has_totals_search_and_sorting(client, agency, customer):
    others = Account.objects.bulk_create(
        Account(name=f"Ash {n:02}", reseller=agency, sandbox=True) for n in range(55)
    )
    ledger.grant_allowance(agency, others[-1], 10_00, "")
    submit(others[-1].pk, Order(pages(3)))
    submit(customer.pk, Order(pages(2)))
    with transaction.atomic():
        hold = ledger.charge(ledger.lock_payer(customer.pk), Purpose.SCRAPE, 5_00, 1, hold=True)
        ledger.close_hold(hold, 1)

    by_spending = client.get("/customers/usage?order=spent")
    assert "Émile Müller 2 0 0 0 7 Ash 54 3 0 0 0 3 Ash 00" in text_of(by_spending)
    second = client.get("/customers/usage" + link(by_spending, "next"))
    assert "Ash 48" not in text_of(by_spending)
    assert re.search(
        "Net spent Ash 48 .* Ash 53 0 0 0 0 0 56 customers 5 0 0 0 10", text_of(second)
    )
    assert "Net spent Émile" in text_of(client.get("/customers/usage" + link(second, "prev")))
    assert "1 customer 2 0 0 0 7" in text_of(client.get("/customers/usage?name=MÜLLER"))
    exported = csv_rows(client.get("/customers/usage?order=submitted&format=csv"))
    assert ([row["spent"] for row in exported[:3]], len(exported)) == (["3.00", "7.00", "0.00"], 56)

    assert "spent" not in csv_rows(client.get("/usage?group_by=account&format=csv"))[0]
    assert "Bill your customers from Usage by month" in text_of(client.get("/usage"))


def test_a_search_ignores_the_case_of_any_letter(client, agency, customer):
    submit(customer.pk, Order(pages(1), name="Été 100%"))

    for term in ("émile", "MÜLLER"):
        assert "Émile Müller" in text_of(client.get("/customers", {"name": term}))
        assert Api(agency).data(f"customers?name={term}")["customers"]
    assert "Été 100%" in text_of(client.get("/batches", {"name": "éTÉ 100%"}))
    assert "Été 100%" not in text_of(client.get("/batches", {"name": "é%1"}))


@pytest.mark.once
def test_an_amount_is_read_as_the_pages_write_it(client, customer):
    page = press(client, client.get(f"/customers/{customer.pk}"), "Grant", amount="1,000")

    assert "The allowance is 1,100 credits" in text_of(page)


@pytest.mark.once
def test_an_address_may_end_in_a_slash(client):
    assert client.get("/batches/?status=FAILED")["Location"] == "/batches?status=FAILED"
    for path in ("/nowhere/", "/batches/999", "/%2Fexample.com/"):
        assert client.get(path).status_code == 404


def picture(kind, side=64):
    if kind == "svg":
        return b'<svg xmlns="http://www.w3.org/2000/svg"><rect width="9" height="9"/></svg>'
    Image.effect_noise((side, 16), 50).convert("RGB").save(saved := io.BytesIO(), kind)
    return saved.getvalue()


@pytest.mark.once
@pytest.mark.parametrize("kind", ["png", "jpeg", "webp", "svg"])
def test_only_a_whole_logo_is_taken(client, agency, kind):
    def save(content):
        logo = SimpleUploadedFile("logo", content)
        return text_of(client.post("/customers/branding", {"name": "N", "logo": logo}, follow=True))

    whole = picture(kind)
    for length in (20, len(whole) // 2, len(whole) - 20):
        assert "cut off or damaged" in save(whole[:length])
    if kind != "svg":
        assert "at most 4,096 pixels" in save(picture(kind, 4097))
    assert not brand_of(agency).logo_type
    save(whole)
    assert kind in brand_of(agency).logo_type


def test_messages_that_are_failing_are_under_failed_with_their_customer(client, agency, customer):
    with Receiver() as receiver:
        hook = receiver.subscribe(Api(agency), include_customers=True)
        receiver.next_answer = Answer(503)
        emit(customer.pk, EventType.BATCH_ENDED, [{"name": "Spring"}])
        assert "Spring" not in text_of(client.get(f"/{hook}?status=FAILED"))
        send_webhooks()

    assert "Émile Müller · Spring Retrying 503" in text_of(client.get(f"/{hook}?status=FAILED"))


def test_a_customers_name_and_address_can_be_corrected(client, agency, customer):
    AccountFactory(name="Oak & Ash", reseller=agency)
    form = client.get(f"/customers/{customer.pk}/edit")

    for twin in ("Oak  & Ash", "oak\N{NO-BREAK SPACE}& ash"):
        assert "This name is taken" in text_of(client.post("/customers/new", {"name": twin}))
        assert "This name is taken" in text_of(press(client, form, "Save", name=twin))
    page = press(client, form, "Save", name="Elm   Row", email="elm@example.com")
    assert "Renamed the account from Émile Müller to Elm Row" in text_of(page)
    owner = members.first_owner(customer)
    assert (owner.name, owner.email) == ("Elm Row", "elm@example.com")

    def patch(**changes):
        return Api(agency).patch(f"customers/{customer.pk}", changes, "application/json")

    assert [patch(name=" ").status_code, patch(email="elm").status_code] == [422, 422]
    key = (
        Api(agency).post("keys", {"name": "CRM", "scopes": ["customers"]}).json()["data"]["api_key"]
    )
    limited = Client(headers={"Authorization": f"Bearer {key}"})
    for changes, status in (({"name": "Elm Row"}, 200), ({"email": "crm@example.com"}, 403)):
        path = f"/api/v2/customers/{customer.pk}"
        assert limited.patch(path, changes, "application/json").status_code == status
    changed = patch(email="").json()["data"]
    assert (changed["name"], changed["email"]) == ("Elm Row", "")


def test_a_customers_log_is_whole_and_says_who_did_what_to_what(client, agency, customer):
    for _ in range(50):
        ledger.grant_allowance(agency, customer, 1, "")
    lifecycle.set_api_access(customer, True, AccountFactory(role="admin"))
    inside = signed_in(agency)
    inside.post(f"/customers/{customer.pk}/switch")
    hook = inside.post("/webhooks/new", {"url": "http://hooks.test/t0ken", "events": "batch.ended"})
    inside.post("/webhooks", {"threshold": "5"})
    inside.post(f"{hook['Location']}/delete")
    press(inside, inside.post("/submit", {"urls": "https://a.test/"}), "Submit 1 URL")

    newest = client.get(f"/customers/{customer.pk}/log")
    for line in (
        f"Submitted URLs as batch {customer.batches.get().pk} Northlight",
        "Deleted the webhook endpoint at hooks.test Northlight",
        "Changed the balance below which a warning is sent Northlight",
        "Granted API access The operator",
    ):
        assert line in text_of(newest)
    oldest = client.get(f"/customers/{customer.pk}/log{link(newest, 'next')}")
    assert "Created the customer account" in text_of(oldest)


@pytest.mark.once
def test_a_declined_request_for_api_access_says_so(client, agency):
    asker = AccountFactory(reseller=agency, api_access=False)
    theirs = signed_in(asker)
    request = theirs.get("/api-access")
    press(theirs, request, "Request access")
    page = press(client, client.get(f"/customers/{asker.pk}"), "Deny the API")

    text = text_of(press(theirs, request, "Request access"))
    assert re.search("Your request was declined .* ask Northlight", text)
    assert "Request access" not in text
    press(client, page, "Allow the API")
    assert "declined" not in text_of(theirs.get("/api-access"))
