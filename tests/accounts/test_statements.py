from datetime import UTC, date, datetime

import pytest
import time_machine
from django.db import transaction

from accounts import ledger, statements
from accounts.models import Account, LedgerSummary, Purpose
from core.errors import Refusal
from tests.support.accounts import AccountFactory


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

    both = Account.objects.filter(pk__in=[account.pk, other.pk]).order_by("pk")
    for month, spent in {1: 12_50, 2: -7_50, 3: 0}.items():
        assert statements.spending(both, date(2027, month, 1)) == [
            (account.pk, account.name, spent),
            (other.pk, other.name, 0),
        ]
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


def test_spending_stores_a_summary_and_adds_what_came_after_it(store, monkeypatch):
    monkeypatch.setattr(statements, "SUMMARY_STEP", 3)
    account, month = AccountFactory(credits=100), datetime.now(UTC).date().replace(day=1)
    summed_to = []
    for count in range(1, 6):
        with transaction.atomic():
            ledger.charge(ledger.lock_payer(account.pk), Purpose.BATCH, 125, 1)
        found = statements.spending(Account.objects.filter(pk=account.pk), month)
        assert found == [(account.pk, account.name, count * 125)]
        summed_to.append(account.entries.filter(pk__lte=_last_summed(account)).count())

    assert summed_to == [0, 3, 3, 3, 6]


def _last_summed(account):
    return sum(LedgerSummary.objects.filter(account=account).values_list("last_id", flat=True))


@pytest.mark.once
@pytest.mark.parametrize("text", ["", "2027-13", "0000-01", "March", "2027-03-01"])
def test_a_month_that_is_not_one_is_refused(text):
    with pytest.raises(Refusal, match="2027-03"):
        statements.parse_month(text)
