from django.test import Client

from accounts import ledger
from accounts.models import Account
from billing.low_balance import ATTENDING
from billing.payments.events import CATCHING_UP
from billing.payments.reconciling import RECONCILING


def work():
    while any(kind.due().exists() for kind in (CATCHING_UP, RECONCILING, ATTENDING)):
        for kind in (CATCHING_UP, RECONCILING, ATTENDING):
            kind.run_due()


def send(stripe, event, **signing):
    body, headers = stripe.signed(event, **signing)
    client = Client(enforce_csrf_checks=True)
    return client.post("/billing/stripe", body, "application/json", headers=headers)


def tell(stripe):
    """Send every event so far, the newest first, and let the workers follow each up."""
    for event in stripe.events[::-1]:
        assert send(stripe, event).status_code == 200
        work()


def begin(api, **more):
    response = api.post("purchases", {"pack": "starter", **more})
    assert response.status_code == 201, response.content
    return response.json()["data"]


def buy(stripe, api, **more):
    """Return the payment's id."""
    payment = stripe.pay(begin(api, **more)["checkout_url"])
    tell(stripe)
    return payment


def use_up(api, credits):
    ledger.adjust(api.account, -credits * 100)
    work()


def standing(api):
    account = Account.objects.get(pk=api.account.pk)
    return account.balance / 100, account.debt / 100
