import re

import pytest
from django.core import mail
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from accounts.brands import brand_of, set_brand
from accounts.lifecycle import set_active
from accounts.models import Account
from accounts.people import members
from submissions.intake import submit
from submissions.models import Batch
from submissions.ordering.orders import Order
from tests.support.accounts import AccountFactory
from tests.support.dispatch import drain
from tests.support.pages import csv_rows, press, signed_in, text_of

PASSWORD = "battery staple"
SVG = b'<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg"><script>1</script></svg>'


@pytest.fixture
def reseller(audited):
    return AccountFactory(
        name="Northlight", role="reseller", sandbox=True, credits=100, password=PASSWORD
    )


@pytest.fixture
def customer(reseller):
    return AccountFactory(name="+Oak", reseller=reseller, credits=10, email="oak@example.com")


@pytest.fixture
def client(reseller):
    return signed_in(reseller)


def balances(*accounts):
    return [Account.objects.get(pk=account.pk).balance / 100 for account in accounts]


def test_allowance_moves_once_a_form_and_leaves_the_pool_alone(client, reseller, customer):
    page = client.get(f"/customers/{customer.pk}")

    press(client, page, "Grant", amount="200.50")
    assert "done already" in text_of(press(client, page, "Grant", amount="200.50"))
    press(client, page, "Take back", amount="0.50")
    assert "has only 210.00" in text_of(press(client, page, "Take back", amount="211"))
    assert "not an amount" in text_of(press(client, page, "Grant", amount="1,5"))

    assert balances(reseller, customer) == [100, 210]
    overview = text_of(client.get("/customers"))
    assert re.search("Your pool 100 .* Allowances outstanding 210 .* more than your pool", overview)


def test_a_customer_is_created_suspended_and_restored(client):
    page = press(
        client, client.get("/customers/new"), "Add the customer", name="Elm", allowance="5"
    )
    elm = signed_in(Account.objects.get(name="Elm", balance=5_00, sandbox=True))

    page = press(client, page, "Suspend")
    assert elm.get("/overview").status_code == 302
    press(client, page, "Restore")
    assert elm.get("/overview").status_code == 200
    assert "This name is taken" in text_of(client.post("/customers/new", {"name": "elm"}))


def test_a_reseller_works_on_the_customers_balance_under_a_banner_and_in_the_log(
    client, reseller, customer
):
    client.post(f"/customers/{customer.pk}/switch")

    shown = client.post("/submit", {"urls": "https://a.test/"})
    done = press(client, shown, "Submit 1 URL")
    client.post(reverse("webhook-add"), {"url": "http://hooks.test/", "events": "batch.ended"})
    client.post("/settings/email", {"email": "own@example.com", "action_add": "1"})

    assert "You are working as +Oak" in text_of(done)
    assert Batch.objects.get().account == customer
    assert balances(reseller, customer) == [99, 9]
    log = customer.activity.filter(actor=reseller).order_by("pk")
    assert [line.description for line in log[1:]] == [
        "Switched to the account",
        f"Submitted URLs as batch {Batch.objects.get().pk}",
        "Added a webhook endpoint at hooks.test",
    ]
    assert Account.objects.get(email="own@example.com") == reseller
    assert "You are working as +Oak" in text_of(client.get("/docs"))
    assert client.get("/customers").status_code == 404
    assert "working as" not in text_of(press(client, done, "Switch back"))


def test_a_form_never_acts_on_an_account_that_it_did_not_show(reseller, customer):
    client = signed_in(reseller, enforce_csrf_checks=True)
    own_form = client.get("/api-access")
    press(client, client.get("/customers"), "Switch to")
    customers_form = client.get("/api-access")

    assert press(client, own_form, "Create a key").status_code == 403
    set_active(customer, False)
    assert "back in your own" in text_of(press(client, customers_form, "Create a key"))
    assert not Account.objects.exclude(key=None).exists()


def test_usage_by_month_is_net_of_refunds(client, customer):
    submit(customer.pk, Order(["https://a.test/", "https://a.test/b", "https://a.test/fail"]))
    month = timezone.now()
    drain()

    (row,) = csv_rows(client.get(f"/customers/usage?month={month:%Y-%m}&format=csv"))

    assert list(row.values())[2:] == ["'+Oak", "3", "2", "1", "2.00", "0"]
    assert f"{month:%B %Y} 3 2 1 0 2" in text_of(client.get(f"/customers/{customer.pk}"))
    assert "a.test/fail" in text_of(client.get(f"/submissions?customer={customer.pk}"))
    stranger = signed_in(AccountFactory(role="reseller"))
    assert stranger.get(f"/submissions?customer={customer.pk}").status_code == 404


def test_customers_see_the_resellers_name_and_logo(client, customer, settings):
    def save(content):
        return client.post(
            "/customers/branding", {"name": "Bright", "logo": SimpleUploadedFile("l", content)}
        )

    visitor = signed_in(customer)
    assert "Overview · Northlight" in text_of(visitor.get("/overview"))
    assert "not a PNG" in text_of(save(b"<html>"))
    assert "at most 512 KB" in text_of(save(SVG + b" " * 2**19))
    save(SVG)
    settings.MAIL_ENABLED = True
    client.post(f"/customers/{customer.pk}/invite")

    (message,) = mail.outbox
    invitation = Client().get(re.search(r"/invitation/\S+", message.body)[0])
    assert message.subject == "Your account at Bright"
    for page in (visitor.get("/overview"), invitation, visitor.post("/sign-out", follow=True)):
        assert "Bright" in text_of(page)
        assert "CrawlMe" not in text_of(page)
        logo = Client().get(re.search('<img src="(.*?)"', page.content.decode())[1])
        assert logo.content == SVG
        assert "sandbox" in logo["Content-Security-Policy"]


def test_a_customers_browser_keeps_the_resellers_name_outside_the_dashboard(customer, settings):
    settings.MAIL_ENABLED = True
    visitor, linked = signed_in(customer), Client()
    visitor.get("/overview")
    del visitor.cookies[settings.SESSION_COOKIE_NAME]
    paths = ["/overview", "/", "/password-reset", "/nowhere", "/sign-in?brand=nonsense"]

    for path in paths:
        text = text_of(visitor.get(path, follow=True))
        assert ("Northlight" in text, "CrawlMe" in text) == (True, False), path

    set_brand(customer.reseller, "Bright", None)
    assert "Bright" in text_of(linked.get(f"/sign-in?brand={brand_of(customer).public_id}"))
    assert "Bright" in text_of(linked.post("/sign-in", {"username": "x", "password": "wrong"}))
    linked.force_login(members.first_owner(AccountFactory()))
    linked.get("/overview")
    assert "Bright" not in text_of(linked.post("/sign-out", follow=True))
