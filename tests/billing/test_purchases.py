"""Credits come once and only when paid, and go back with the money."""

import time
from datetime import timedelta
from functools import partial

import pytest
from django.core.management import CommandError, call_command
from django.test import Client
from django.utils import timezone

from accounts.alerts import open_alerts
from accounts.models import Role
from billing.models import Purchase
from billing.payments import reconciling
from billing.payments.reconciling import RECONCILING
from core import audit
from core.options import set_option
from tests.billing.support import begin, buy, send, standing, tell, use_up, work
from tests.support.accounts import AccountFactory, Api, error_of
from tests.support.concurrency import race
from tests.support.stripe_stand_in import Mismatch, parameters_of

URLS = [f"https://dear.example.com/{n}" for n in range(900)]


def shown(api, purchase):
    return api.data(f"purchases/{purchase['id']}")


def test_credits_come_when_it_is_paid_and_not_before(stripe, buyer, clock):
    purchase = begin(buyer)
    clock.shift(timedelta(minutes=10))
    work()
    assert buyer.balance == 0

    stripe.pay(purchase["checkout_url"])
    tell(stripe)
    tell(stripe)

    assert buyer.balance == 1000
    paid = shown(buyer, purchase)
    assert [paid[n] for n in ("status", "price", "total")] == ["paid", "19.00", "22.80"]
    assert paid["checkout_url"] is None
    assert buyer.data(f"purchases/{paid['id']}/invoice")["invoice_url"] == paid["invoice_url"]


def test_events_and_workers_that_race_add_and_take_back_once(stripe, buyer):
    def deliver(event):
        send(stripe, event)
        RECONCILING.run_due()

    payments = [stripe.pay(begin(buyer)["checkout_url"]) for _ in range(2)]
    race(*[partial(deliver, event) for event in stripe.events * 3])
    work()
    assert buyer.balance == 2000

    stripe.refund(payments[0], 2280)
    stripe.dispute(payments[1])
    race(*[partial(deliver, event) for event in stripe.events * 2])
    work()
    assert standing(buyer) == (0, 0)
    assert buyer.account.entries.count() == 4


def test_a_worker_that_read_stripe_before_an_event_writes_nothing(stripe, buyer, monkeypatch):
    dispute = stripe.dispute(buy(stripe, buyer))
    send(stripe, stripe.events[-1])
    read = reconciling._returned

    def overtaken(payment_id):
        monkeypatch.undo()
        stale = read(payment_id)
        stripe.end(dispute, "won")
        tell(stripe)
        return stale

    monkeypatch.setattr(reconciling, "_returned", overtaken)
    work()

    assert buyer.account.entries.count() == 1


@pytest.mark.parametrize("delay", [timedelta(minutes=6), timedelta(days=40)])
def test_a_payment_and_a_refund_whose_events_never_come_are_found(stripe, buyer, clock, delay):
    payment = stripe.pay(begin(buyer)["checkout_url"])
    clock.shift(timedelta(minutes=1))
    work()
    assert buyer.balance == 1000

    stripe.refund(payment, 1140)
    clock.shift(delay)
    for event in stripe.events if delay.days > 30 else []:
        del stripe.objects[event["id"]]
    work()
    assert buyer.balance == 500


def test_only_stripes_signature_counts_and_even_then_stripe_is_asked(stripe, buyer, settings):
    begin(buyer)
    (session,) = stripe.all("checkout.session")
    claim = {"data": {"object": session | {"payment_status": "paid"}}}

    assert send(stripe, claim, secret="whsec_other").status_code == 400
    assert send(stripe, claim, at=int(time.time()) - 600).status_code == 400
    assert Client().post("/billing/stripe", claim, "application/json").status_code == 400
    assert send(stripe, ["no event"]).status_code == 400
    assert Client().get("/billing/stripe").status_code == 405
    set_option("maintenance", True)
    assert send(stripe, claim).status_code == 200
    work()
    settings.STRIPE_WEBHOOK_SECRET = ""
    assert send(stripe, claim, secret="").status_code == 400

    assert buyer.balance == 0


@pytest.mark.parametrize(("succeeds", "status"), [(True, "paid"), (False, "failed")])
def test_a_bank_debit_counts_only_once_it_has_cleared(stripe, buyer, succeeds, status):
    purchase = begin(buyer, save_card=True)
    payment = stripe.pay(purchase["checkout_url"], later=True)
    tell(stripe)
    assert (shown(buyer, purchase)["status"], buyer.balance) == ("processing", 0)

    stripe.clear(payment, succeeds)
    tell(stripe)

    assert (shown(buyer, purchase)["status"], buyer.balance) == (status, 1000 * succeeds)
    assert not buyer.data("billing")["has_saved_card"]


def test_refunds_take_their_share_and_a_dispute_beside_them_takes_only_the_rest(stripe, buyer):
    payment, seen = buy(stripe, buyer), []

    def look():
        tell(stripe)
        seen.append(buyer.balance)

    refunds = [stripe.refund(payment, 380) for _ in range(3)]
    look()
    stripe.end(refunds[0], "failed")
    look()
    stripe.dispute(payment, "warning_needs_response")
    look()
    dispute = stripe.dispute(payment)
    look()
    stripe.end(dispute, "won")
    look()

    assert seen == [500, 666.67, 666.67, 0, 666.67]


def test_what_is_spent_becomes_a_debt_that_stops_the_whole_pool(stripe, providers):
    agency = Api(AccountFactory(role=Role.RESELLER, credits=0))
    customer = Api(AccountFactory(reseller=agency.account, credits=5000))
    payment = buy(stripe, agency)
    first, _ = (customer.submit(part).json()["data"] for part in (URLS[:100], URLS[100:700]))

    stripe.end(stripe.dispute(payment), "lost")
    tell(stripe)

    assert standing(agency) == (0, 700)
    set_option("url_price", 0)
    assert error_of(customer.submit(URLS[-1:])) == (402, "INSUFFICIENT_CREDITS")
    assert "700" not in customer.submit(URLS[-1:]).json()["error"]["message"]
    assert "owes 700.00" in agency.submit(URLS[-1:]).json()["error"]["message"]
    customer.post(f"batches/{first['batch_id']}/cancel")
    call_command("add_credits", agency.account.name, "50")
    assert standing(agency) == (0, 550)
    buy(stripe, agency)
    assert standing(agency) == (450, 0)
    assert customer.submit(URLS[-1:]).status_code == 201
    month = agency.data(f"statements/{timezone.now():%Y-%m}", account_id=agency.account.pk)
    figures = [month["statements"][0][name] for name in ("bought", "taken_back", "debt", "closing")]
    assert figures == [2000, 1000, 0, 450]


def test_spending_and_cancelling_while_a_payment_is_reversed_loses_nothing(
    stripe, buyer, providers
):
    payment = buy(stripe, buyer)
    batch_id = buyer.submit(URLS[:300]).json()["data"]["batch_id"]
    stripe.refund(payment, 2280)
    send(stripe, stripe.events[-1])

    *orders, _, _ = race(
        *(partial(buyer.submit, URLS[start : start + 200]) for start in (300, 500, 700)),
        partial(buyer.post, f"batches/{batch_id}/cancel"),
        RECONCILING.run_due,
    )

    assert standing(buyer) == (0, 200 * sum(order.status_code == 201 for order in orders))


def test_the_audit_notices_a_purchase_or_a_debt_without_its_entries(stripe, buyer):
    buy(stripe, buyer)
    accounts = type(buyer.account).objects
    Purchase.objects.update(taken_back=5)
    accounts.update(debt=5)

    assert len(list(audit.breaches())) == 3

    Purchase.objects.update(taken_back=0)
    accounts.update(debt=0)


def test_a_repeated_request_opens_one_checkout(stripe, buyer):
    def ask(**more):
        return buyer.post(
            "purchases", {"pack": "starter", **more}, headers={"Idempotency-Key": "a"}
        )

    stripe.mishaps["create_session"] = ["lost"]
    answers = race(ask, ask, ask)

    assert sorted(answer.status_code for answer in answers) == [200, 200, 201]
    assert len({answer.json()["data"]["checkout_url"] for answer in answers}) == 1
    assert len(stripe.all("checkout.session")) == 1
    assert error_of(ask(save_card=True)) == (409, "IDEMPOTENCY_CONFLICT")


def test_some_cannot_buy_and_nobody_opens_checkouts_without_end(stripe, buyer):
    agency = AccountFactory(role=Role.RESELLER)
    for api in map(Api, (AccountFactory(reseller=agency), AccountFactory(sandbox=True))):
        assert error_of(api.post("purchases", {"pack": "starter"})) == (403, "FORBIDDEN")
        assert api.data("packs")["packs"] == []
    assert "starter" in buyer.post("purchases", {"pack": "tea"}).json()["error"]["message"]
    for _ in range(20):
        begin(buyer)

    assert error_of(buyer.post("purchases", {"pack": "starter"})) == (429, "TOO_MANY_CHECKOUTS")


def test_when_stripe_fails_nothing_is_left_and_the_admins_hear_if_it_is_theirs(
    stripe, buyer, settings
):
    refusal = (503, "PAYMENTS_UNAVAILABLE")
    stripe.mishaps["create_session"] = ["down", "down"]
    assert error_of(buyer.post("purchases", {"pack": "starter"})) == refusal
    assert not open_alerts().exists()

    key, settings.STRIPE_KEY = settings.STRIPE_KEY, "sk_test_revoked"
    assert error_of(buyer.post("purchases", {"pack": "starter"})) == refusal
    assert ("Invalid API Key" in open_alerts().get().message, Purchase.objects.count()) == (True, 0)

    settings.STRIPE_KEY = key
    begin(buyer)
    assert not open_alerts().exists()


def test_an_account_is_one_customer_at_stripe_until_that_is_deleted(stripe, buyer):
    buy(stripe, buyer)
    buy(stripe, buyer)
    assert len(stripe.customers) == 1

    stripe.customers.clear()
    buy(stripe, buyer)
    assert buyer.balance == 3000


def test_a_payment_for_a_purchase_that_a_restore_has_lost_raises_an_alert(stripe, buyer):
    stripe.pay(begin(buyer)["checkout_url"])
    Purchase.objects.all().delete()

    work()

    assert open_alerts().get().subject == "A payment at Stripe matches no purchase"


def test_a_checkout_that_expires_is_looked_at_no_more(stripe, buyer):
    purchase = begin(buyer)

    stripe.expire(purchase["checkout_url"])
    tell(stripe)

    assert (shown(buyer, purchase)["status"], Purchase.objects.get().due_at) == ("expired", None)


def test_the_operators_program_adds_credits_once_for_a_key(stripe, buyer):
    operator = Api(AccountFactory(role=Role.ADMIN))
    payment = buy(stripe, buyer)
    use_up(buyer, 30)
    stripe.refund(payment, 2280)
    tell(stripe)
    order = {"account_id": buyer.account.pk, "amount": 100, "price": "2.50", "note": "Invoice 7"}

    def add(api=operator, key="invoice-7", **changes):
        headers = {"Idempotency-Key": key} if key else {}
        return api.post("operator/credits", order | changes, headers=headers)

    assert sorted(answer.status_code for answer in race(add, add, add)) == [200, 200, 201]
    assert standing(buyer) == (70, 0)
    assert error_of(add(amount=101)) == (409, "IDEMPOTENCY_CONFLICT")
    assert error_of(add(buyer, "mine")) == (403, "FORBIDDEN")
    assert error_of(add(key="")) == (400, "VALIDATION_ERROR")
    assert error_of(add(key="b", amount=0)) == (422, "VALIDATION_ERROR")
    assert error_of(add(key="b", account_id=999_999)) == (404, "NOT_FOUND")
    assert add(key="b", account_id=AccountFactory(sandbox=True).pk).status_code == 403


@pytest.mark.parametrize(
    ("name", "credits", "price", "currency", "cause"),
    [
        ("Starter", "5", "5", "usd", "There is a pack"),
        ("<b>", "5", "5", "usd", "A name is"),
        ("new", "0", "5", "usd", "over 0 credits"),
        ("new", "5", "0", "usd", "above zero"),
        ("new", "5", "1,90", "usd", "not an amount"),
        ("new", "5", "19.001", "usd", "more decimals"),
        ("new", "5", "19.50", "jpy", "more decimals"),
        ("new", "5", "5", "dollars", "three letters"),
    ],
)
def test_a_bad_pack_is_refused(stripe, name, credits, price, currency, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("add_pack", name, credits=credits, price=price, currency=currency)


def test_yen_have_no_cents(stripe, buyer):
    call_command("add_pack", "tokyo", credits="100", price="1900", currency="JPY")
    set_option("stripe_tax", False)

    assert begin(buyer, pack="tokyo")["price"] == "1900"
    assert stripe.all("checkout.session")[0]["amount_total"] == 1900


@pytest.mark.once
@pytest.mark.parametrize(
    "pair",
    [
        ("colour", "red"),
        ("mode", "barter"),
        ("expires_at", "soon"),
        ("automatic_tax[enabled]", "yes"),
        ("line_items[0][price_data][unit_amount]", "5"),  # Its currency is required.
    ],
)
def test_the_stand_in_refuses_what_the_librarys_types_do(pair):
    with pytest.raises(Mismatch):
        parameters_of("checkout.SessionCreateParams", [pair])


def test_a_test_payment_on_a_public_service_alerts_the_admins_once(stripe, buyer, settings):
    settings.PUBLIC_URL = ""
    buy(stripe, buyer)
    assert not open_alerts().exists()

    settings.PUBLIC_URL = "https://crawlme.example.com"
    buy(stripe, buyer)
    buy(stripe, buyer)
    assert [alert.subject for alert in open_alerts()] == ["A test payment bought real credits"]
    assert buyer.balance == 3000
