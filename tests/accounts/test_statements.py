from datetime import UTC, date, datetime
from functools import partial

import pytest
import time_machine
from django.db import transaction

from accounts import ledger, statements
from accounts.models import LedgerSummary, PoolSummary, Purpose
from core.errors import Refusal
from tests.support.accounts import AccountFactory
from tests.support.concurrency import race


@pytest.mark.parametrize("step", [1, 3, 1000])
def test_statements_agree_with_the_ledger_whenever_they_were_last_read(store, monkeypatch, step):
    monkeypatch.setattr(statements, "SUMMARY_STEP", step)
    with time_machine.travel(datetime(2027, 1, 31, 23, 59, 59, tzinfo=UTC), tick=False) as clock:
        account, other = AccountFactory(credits=100), AccountFactory(credits=7)
        with transaction.atomic():
            hold = ledger.charge(ledger.lock_payer(account.pk), Purpose.CRAWL, 125, 10, hold=True)
        assert statements.statement(account.pk, date(2027, 1, 1)).spent == 12_50
        clock.shift(1)
        with transaction.atomic():
            ledger.close_hold(hold, 6)
            ledger.refund({hold: 2})
        statements.histories([account.pk, other.pk])
        ledger.adjust(account, -5_01)

    found = [statements.statement(account.pk, date(2027, month, 1)) for month in (1, 2, 3)]

    assert [(s.opening, s.added, s.charged, s.refunded, s.released, s.closing) for s in found] == [
        (0, 100_00, 12_50, 0, 0, 87_50),
        (87_50, -5_01, 0, 2_50, 5_00, 89_99),
        (89_99, 0, 0, 0, 0, 89_99),
    ]
    assert account.balance == 89_99
    assert [statements.entries(account.pk, one).count() for one in found] == [2, 3, 0]
    assert statements.statement(other.pk, date(2027, 2, 1)).closing == 7_00
    assert LedgerSummary.objects.exists() == (step < 1000)


def spend(account, amount):
    with transaction.atomic():
        return ledger.charge(ledger.lock_payer(account.pk), Purpose.BATCH, amount, 1)


@pytest.mark.parametrize("step", [1, 3, 1000])
def test_customers_spending_is_that_of_their_statements(store, monkeypatch, step):
    monkeypatch.setattr(statements, "SUMMARY_STEP", step)
    agency, rival = AccountFactory.create_batch(2, role="reseller")
    oak, ash, stranger = (AccountFactory(reseller=its) for its in (agency, agency, rival))
    january, february = months = date(2027, 1, 1), date(2027, 2, 1)

    def spending():
        found = [dict(statements.customers_spending(agency.pk, month)) for month in months]
        for month, spent in zip(months, found, strict=True):
            for account in (oak, ash):
                assert spent.get(account.pk, 0) == statements.statement(account.pk, month).spent
        return found

    with time_machine.travel(datetime(2027, 1, 31, 23, 59, 59, tzinfo=UTC), tick=False) as clock:
        for account in (oak, agency, stranger, oak):
            charge_id = spend(account, 125)
            spending()
        post = ledger._post
        with monkeypatch.context() as patch:  # Midnight falls between the two entries of a charge.
            patch.setattr(ledger, "_post", lambda *entry: (post(*entry), clock.shift(1)))
            spend(ash, 300)
        spending()
        with transaction.atomic():
            ledger.refund({charge_id: 1})
        ledger.grant_allowance(agency, ash, 7_00)

    assert spending() == [{oak.pk: 250, ash.pk: 300}, {oak.pk: -125}]
    assert statements.statement(agency.pk, february).charged == 300
    assert statements.customers_spending(rival.pk, january) == {stranger.pk: 125}
    assert PoolSummary.objects.filter(reseller=agency).exists() == (step < 1000)


def test_readers_that_race_with_charges_count_each_once(store, monkeypatch):
    monkeypatch.setattr(statements, "SUMMARY_STEP", 1)
    agency = AccountFactory(role="reseller")
    customers = AccountFactory.create_batch(4, reseller=agency)
    month = datetime.now(UTC).date().replace(day=1)

    def spend_and_read(customer):
        for _ in range(5):
            spend(customer, 100)
            statements.customers_spending(agency.pk, month)

    race(*(partial(spend_and_read, customer) for customer in customers))

    assert statements.customers_spending(agency.pk, month) == {one.pk: 500 for one in customers}


@pytest.mark.once
@pytest.mark.parametrize("text", ["", "2027-13", "0000-01", "March", "2027-03-01"])
def test_a_month_that_is_not_one_is_refused(text):
    with pytest.raises(Refusal, match="2027-03"):
        statements.parse_month(text)
