"""What the operator can offer people it has never met."""

import pytest
from django.core.management import call_command
from django.test import Client

from accounts import lifecycle, statements
from accounts.free_allowance import limits
from accounts.models import Account, Alert
from billing import trials
from billing.payments import checkout, elsewhere
from core.options import set_option, set_options
from tests.billing.support import tell
from tests.support.accounts import AccountFactory
from tests.support.concurrency import race
from tests.support.pages import signed_in, text_of


def test_the_front_page_is_an_option_and_shows_the_prices(stripe, providers, settings):
    assert "19.00" not in text_of(Client().get("/"))
    set_options({"front_page": True, "google_price": 5, "trial_credits": 50})

    text = text_of(Client().get("/"))
    assert "19.00 USD 1,000 credits" in text
    assert "A URL for Google 5 " in text
    assert "A URL for Bing 1 " in text
    assert "Create an account" not in text

    set_option("self_sign_up", True)
    assert "free credits" not in text_of(Client().get("/"))
    settings.MAIL_ENABLED = True
    assert "start with 50 free credits" in text_of(Client().get("/"))


def test_an_agencys_customer_never_sees_the_operators_prices(stripe):
    set_option("front_page", True)
    client = signed_in(AccountFactory(reseller=AccountFactory(role="reseller")))

    assert "19.00" not in text_of(client.get("/", follow=True))
    client.post("/sign-out")
    assert "19.00" not in text_of(client.get("/"))
    assert "19.00" in text_of(Client().get("/"))


def test_a_trial_is_given_once_for_a_mailbox_and_once_for_an_account(audited):
    first, second, third = (AccountFactory(credits=0) for _ in range(3))
    assert trials.grant(first, "ann.lee@gmail.com") == 0
    set_option("trial_credits", 50)

    given = race(
        lambda: trials.grant(first, "ann.lee@gmail.com"),
        lambda: trials.grant(second, "AnnLee+2@googlemail.com"),
    )

    assert sorted(given) == [0, 50_00]
    winner = first if given[0] else second
    assert trials.grant(winner, "ann@example.com") == 0
    assert trials.grant(third, "ann@example.com") == 50_00
    assert statements.histories([third.pk])[third.pk][-1].closing == 50_00


def test_quotes_and_wide_letters_make_no_new_mailbox(audited):
    set_option("trial_credits", 50)
    trials.grant(AccountFactory(), "ann@example.com")

    for spelling in ('"ann"@example.com', r'"a\nn"@example.com', "ann@\uff45xample.com"):
        assert trials.grant(AccountFactory(), spelling) == 0


def test_customers_and_sandbox_accounts_get_no_trial_and_use_up_none(audited):
    set_option("trial_credits", 50)
    customer = AccountFactory(reseller=AccountFactory(role="reseller"))

    for account in (customer, AccountFactory(sandbox=True)):
        assert trials.grant(account, "ann@example.com") == 0
    assert trials.grant(AccountFactory(), "ann@example.com") == 50_00


def test_a_trial_does_not_raise_the_free_allowance(audited):
    set_options({"trial_credits": 50, "starter_fetches_per_day": 7, "free_fetches_per_day": 900})
    trials.grant(account := AccountFactory(credits=0), "ann@example.com")
    assert limits.standing(account.pk).fetch_limit == 7

    elsewhere.add_credits(account.pk, 1, "invoice-1", None)
    assert limits.standing(account.pk).fetch_limit == 900


@pytest.mark.parametrize("option", [True, False])
def test_the_first_payment_can_grant_api_access(stripe, option):
    set_option("api_access_after_purchase", option)
    account = AccountFactory(api_access=False)
    purchase, _ = checkout.start(account, "starter", "https://here.example.com")
    assert not Account.objects.get(pk=account.pk).api_access

    stripe.pay(purchase.checkout_url)
    tell(stripe)
    assert Account.objects.get(pk=account.pk).api_access is option

    lifecycle.set_api_access(account, False)
    elsewhere.add_credits(account.pk, 1, "invoice-1", None)
    assert not Account.objects.get(pk=account.pk).api_access


def test_the_admins_hear_of_a_payment_that_became_play_credits(stripe):
    account = AccountFactory(credits=0)
    purchase, _ = checkout.start(account, "starter", "https://here.example.com")
    account.sandbox = True
    account.save()

    payment = stripe.pay(purchase.checkout_url)
    tell(stripe)

    assert f"Refund {payment}" in Alert.objects.get().message


@pytest.mark.browser
def test_the_front_page_in_a_browser(stripe, providers, serve, browse):
    set_options({"front_page": True, "self_sign_up": True, "google_price": 5})
    set_options({"terms_url": "https://example.com/terms", "contact_email": "help@example.com"})
    for name, credits, price in (("growth", 10_000, "149"), ("agency", 100_000, "990")):
        call_command("add_pack", name, f"--credits={credits}", f"--price={price}")
    tab = browse(serve("--only", "web", **stripe.environment))

    tab.page.goto("/")
    tab.inspect("front-page")
    tab.follow("Create an account")
    tab.page.wait_for_url("**/sign-up")
