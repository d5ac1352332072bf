"""Buying on the dashboard, and selling in the admin."""

import pytest

from accounts.models import Role
from billing import prices
from billing.models import Pack
from core.options import set_option
from tests.billing.support import buy, tell, use_up
from tests.dashboard.admin.support import fill_in
from tests.support.accounts import AccountFactory
from tests.support.pages import csv_rows, press, signed_in, text_of


def test_a_private_installation_offers_nothing_until_there_is_a_way_to_pay(audited):
    account = AccountFactory(credits=0)
    client = signed_in(account)
    assert "Buy credits" not in text_of(client.get("/", follow=True))

    set_option("buy_credits_url", "https://shop.example.com/?for={account}")
    set_option("contact_email", "help@example.com")

    assert "Ask the operator" not in text_of(client.get("/", follow=True))
    page = client.get("/credits").content.decode()
    assert f'href="https://shop.example.com/?for={account.pk}"' in page
    assert "mailto:help@example.com" in page


def test_an_agencys_customer_is_sent_to_its_agency(stripe):
    set_option("contact_email", "help@example.com")
    agency = AccountFactory(role=Role.RESELLER, name="Northlight")

    text = text_of(signed_in(AccountFactory(reseller=agency)).get("/credits"))

    assert "Your credits come from Northlight" in text
    assert ("starter" in text, "help@" in text) == (False, False)


def test_a_button_pressed_twice_opens_one_checkout(stripe, buyer):
    client = signed_in(buyer.account)
    page = client.get("/credits")

    pages = [press(client, page, "Buy starter") for _ in range(2)]

    (session,) = stripe.all("checkout.session")
    assert {one["Refresh"] for one in pages} == {f"0; url={session['url']}"}


def test_a_debt_shows_on_every_page_and_in_the_transactions(stripe, buyer):
    payment = buy(stripe, buyer)
    use_up(buyer, 300)
    stripe.refund(payment, 2280)
    tell(stripe)
    client = signed_in(buyer.account)

    text = text_of(client.get("/transactions"))

    assert "This account owes 300 credits" in text
    assert "Payment reversed" in text
    rows = csv_rows(client.get("/transactions", {"format": "csv"}))
    assert [(row["kind"], float(row["amount"])) for row in rows[:2]] == [
        ("reversal", -1000),
        ("debt", 300),
    ]


def test_the_admin_sells_packs_sets_prices_and_finds_payments(stripe, buyer):
    staff = signed_in(AccountFactory(role=Role.ADMIN))
    pack = {"name": "large", "credits": "5000", "price": "79.999", "currency": "EUR"}
    assert "more decimals" in text_of(fill_in(staff, "/admin/billing/pack/add/", **pack))
    fill_in(staff, "/admin/billing/pack/add/", **pack | {"price": "79.90"})
    assert buyer.data("packs")["packs"][1] == {
        "name": "large",
        "credits": 5000,
        "price": "79.90",
        "currency": "eur",
    }
    payment = buy(stripe, buyer)
    starter = f"/admin/billing/pack/{Pack.objects.get(name='starter').pk}"
    assert "Take it off sale" in text_of(staff.get(f"{starter}/delete/"))
    staff.post(f"{starter}/change/", {"price": "1"})
    assert list(Pack.objects.filter(on_sale=False).values_list("price", flat=True)) == [1900]

    fill_in(staff, f"/admin/accounts/account/{buyer.account.pk}/do/prices/", google_price="2.5")
    assert prices.of_account(buyer.account.pk).google_price == 250

    (found,) = staff.get("/admin/billing/purchase/", {"q": payment}).context["cl"].result_list
    assert "22.80 USD" in text_of(staff.get(f"/admin/billing/purchase/{found.pk}/change/"))


@pytest.mark.browser
def test_from_no_credits_to_a_paid_batch_and_top_ups(stripe, buyer, providers, serve, browse):
    Pack.objects.create(name="agency", credits=25_000_00, price=349_00, currency="usd")
    set_option("poll_seconds", 1)
    set_option("contact_email", "help@example.com")
    service = serve(**stripe.environment)
    tab = browse(service, buyer.account)
    tab.page.goto("/credits")
    tab.inspect("buy-credits-new")

    tab.page.get_by_label("Save the card").check()
    tab.press("Buy starter")
    tab.page.wait_for_url(f"{stripe.url}/pay/*")
    tab.press("Pay")
    tab.sees("its 1,000 credits have been added")
    tab.fill("Spend at most, each month", "50")
    tab.press("Switch on")
    tab.sees("Automatic top-ups are on.")
    tab.inspect("buy-credits")

    tab.follow("Submit URLs")
    tab.page.locator("textarea").fill("https://dear.example.com/a")
    tab.press("Check and see the cost")
    tab.page.get_by_role("button", name="Submit").last.click()
    tab.sees("Completed")
    admin = browse(service, AccountFactory(role=Role.ADMIN))
    admin.page.goto("/admin/submissions/earning/")
    admin.sees("19.00 USD")
    admin.inspect("margin")
