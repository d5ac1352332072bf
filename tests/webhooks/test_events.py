import json

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from accounts import ledger
from accounts.models import Purpose
from tests.support.accounts import AccountFactory
from webhooks.endpoints import create_endpoint, delete_endpoint, set_low_balance_threshold
from webhooks.events import EventType, emit
from webhooks.models import Message


def listen(account, **settings):
    return create_endpoint(account, "http://hooks.example.com/in", **settings)


def heard(endpoint):
    return [json.loads(message.body)["data"] for message in endpoint.messages.order_by("pk")]


def spend(account, credits):
    with transaction.atomic():
        return ledger.charge(ledger.lock_payer(account.pk), Purpose.CRAWL, 100, credits)


def test_an_event_is_rolled_back_with_its_transaction(account):
    endpoint = listen(account)
    with transaction.atomic():
        emit(account.pk, EventType.BATCH_ENDED, [{"batch_id": 1}])
        transaction.set_rollback(True)
    emit(account.pk, EventType.BATCH_ENDED, [{"batch_id": 2}, {"batch_id": 3}])

    assert heard(endpoint) == [{"account_id": account.pk, "batch_id": n} for n in (2, 3)]


def test_with_nobody_listening_an_event_costs_one_query(account):
    listen(account, events=["crawl.ended"])
    delete_endpoint(listen(account))
    listen(AccountFactory())
    unread = (pytest.fail("The payload was built.") for _ in range(1))

    with CaptureQueriesContext(connection) as queries:
        emit(account.pk, EventType.BATCH_ENDED, unread)

    assert len(queries) == 1
    assert not Message.objects.exists()


def test_a_reseller_hears_of_its_own_customers_if_it_asks(audited):
    reseller, rival = AccountFactory(role="reseller"), AccountFactory(role="reseller")
    customer = AccountFactory(reseller=reseller)
    family, own = listen(reseller, include_customers=True), listen(reseller)
    rivals, customers = listen(rival, include_customers=True), listen(customer)

    emit(customer.pk, EventType.WATCH_FAILED, [{}])
    emit(reseller.pk, EventType.WATCH_FAILED, [{}])

    assert heard(family) == [{"account_id": customer.pk}, {"account_id": reseller.pk}]
    assert heard(own) == [{"account_id": reseller.pk}]
    assert heard(customers) == [{"account_id": customer.pk}]
    assert heard(rivals) == []


def test_a_low_balance_is_reported_once_each_time_it_falls_below_the_threshold(account):
    endpoint = listen(account)
    set_low_balance_threshold(account, 500_00)

    for credits in (500, 1, 1):
        spend(account, credits)
    ledger.adjust(account, 100_00)
    spend(account, 598)

    assert [(data["balance"], data["threshold"]) for data in heard(endpoint)] == [
        (499, 500),
        (0, 500),
    ]


def test_a_customer_is_not_told_that_its_resellers_pool_is_low(audited):
    reseller = AccountFactory(role="reseller", credits=150)
    customer = AccountFactory(reseller=reseller)
    resellers, customers = listen(reseller), listen(customer)

    spend(customer, 60)

    assert heard(resellers) == [{"account_id": reseller.pk, "balance": 90, "threshold": 100}]
    assert heard(customers) == []
