"""The low-balance mail, and automatic top-ups."""

from datetime import timedelta

import pytest
from django.core import mail

from accounts import ledger
from accounts.models import Role
from billing.low_balance import ATTENDING
from billing.models import Buyer, Pack
from billing.payments.reconciling import RECONCILING
from core.options import set_option
from tests.billing.support import buy, standing, tell, use_up, work
from tests.support.accounts import AccountFactory, Api, error_of
from tests.support.concurrency import race

TERMS = {"pack": "starter", "monthly_limit": "40.00", "below": 200}


@pytest.fixture(autouse=True)
def _mail(settings):
    settings.MAIL_ENABLED = True


def switch_on(api, **changes):
    return api.put("billing/top-up", TERMS | changes, "application/json")


@pytest.fixture
def payment(clock, stripe, buyer):
    """`buyer` has 1,000 credits, and tops up below 200, twice a month at most."""
    payment = buy(stripe, buyer, save_card=True)
    assert switch_on(buyer).json()["data"]["top_up"] == TERMS
    work()
    return payment


def charged(stripe):
    return len(stripe.all("invoice_payment"))


def test_a_private_installation_mails_nobody(audited):
    use_up(Api(AccountFactory(email="owner@example.com")), 950)

    assert (mail.outbox, Buyer.objects.count()) == ([], 0)


def test_one_mail_a_day_goes_to_those_who_can_buy_and_want_it(audited, clock):
    set_option("contact_email", "help@example.com")
    api, quiet = (Api(AccountFactory(email=f"{name}@example.com")) for name in ("owner", "quiet"))
    agency = AccountFactory(role=Role.RESELLER)
    customer = Api(AccountFactory(reseller=agency, email="customer@example.com"))
    quiet.patch("billing", {"low_balance_mail": False}, "application/json")

    for one in (api, quiet, customer):
        use_up(one, 950)
    for hours in (1, 24):
        clock.shift(timedelta(hours=hours))
        ledger.adjust(api.account, 100_00)
        use_up(api, 100)

    assert [message.to for message in mail.outbox] == [["owner@example.com"]] * 2
    assert "has 50.00 credits left" in mail.outbox[0].body
    assert "help@example.com" in mail.outbox[0].body


def test_top_ups_need_a_saved_card_and_a_limit_that_covers_the_pack(stripe, buyer):
    buy(stripe, buyer)
    assert "No card is saved" in switch_on(buyer).json()["error"]["message"]
    buy(stripe, buyer, save_card=True)
    for changes in ({"monthly_limit": "18.99"}, {"below": 0}, {"pack": "tea"}):
        assert error_of(switch_on(buyer, **changes)) == (422, "VALIDATION_ERROR")


def test_top_ups_keep_to_the_monthly_limit_under_races(stripe, buyer, payment, clock):
    for _ in range(3):
        ledger.adjust(buyer.account, 100_00 - round(buyer.balance * 100))
        race(*[ATTENDING.run_due, RECONCILING.run_due] * 3)
        tell(stripe)

    assert (charged(stripe), buyer.balance) == (2, 100)
    assert "this month's limit" in buyer.data("billing")["top_up_problem"]
    assert ["this month's limit" in message.body for message in mail.outbox] == [True]

    clock.shift(timedelta(days=31))
    work()
    assert (charged(stripe), buyer.balance) == (3, 1100)


@pytest.mark.parametrize("step", ["create_invoice", "add_item", "finalize", "pay_invoice"])
def test_a_top_up_that_breaks_off_at_any_step_is_charged_once(stripe, buyer, payment, clock, step):
    stripe.mishaps[step] = ["down", "lost"]
    use_up(buyer, 900)
    assert buyer.balance == 100

    clock.shift(timedelta(minutes=1))
    work()

    assert buyer.balance == 1100
    assert [one["amount"] for one in stripe.all("payment_intent")] == [2280, 2280]


def test_a_declined_card_ends_top_ups_and_its_invoice(stripe, buyer, payment, clock):
    stripe.declines = True
    use_up(buyer, 900)
    clock.shift(timedelta(days=2))
    work()

    assert [stripe.all("invoice")[-1][name] for name in ("status", "attempt_count")] == ["void", 1]
    assert (buyer.balance, buyer.data("billing")["top_up"]) == (100, None)
    assert ["Your card was declined." in message.body for message in mail.outbox] == [True]


def test_a_reversed_payment_never_charges_the_card_and_a_debt_holds_top_ups(stripe, buyer, payment):
    use_up(buyer, 500)
    stripe.dispute(payment)
    tell(stripe)
    assert buyer.data("billing")["top_up"] is None

    assert "debt" in switch_on(buyer).json()["data"]["top_up_problem"]
    work()

    assert (charged(stripe), standing(buyer)) == (0, (0, 500))
    assert "owes 500.00" in mail.outbox[0].body


def test_a_top_up_can_be_refunded(stripe, buyer, payment):
    use_up(buyer, 900)
    stripe.refund(stripe.all("payment_intent")[-1]["id"], 1140)
    tell(stripe)

    assert buyer.balance == 600


@pytest.mark.parametrize("path", ["billing/top-up", "billing/card"])
def test_a_top_up_that_is_switched_off_in_time_charges_nothing(stripe, buyer, payment, path):
    ledger.adjust(buyer.account, -900_00)
    ATTENDING.run_due()

    assert buyer.delete(path).json()["data"]["top_up"] is None
    work()

    assert (charged(stripe), buyer.balance) == (0, 100)
    assert bool(stripe.all("payment_method")[0]["customer"]) == (path == "billing/top-up")


def test_a_pack_that_is_off_sale_is_not_bought_again(stripe, buyer, payment):
    Pack.objects.update(on_sale=False)
    use_up(buyer, 900)

    assert charged(stripe) == 0
    assert "no longer on sale" in mail.outbox[0].body
