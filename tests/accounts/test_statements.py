from datetime import UTC, date, datetime

import pytest
import time_machine
from django.db import transaction

from accounts import ledger, statements
from accounts.models import LedgerSummary, Purpose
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


@pytest.mark.once
@pytest.mark.parametrize("text", ["", "2027-13", "0000-01", "March", "2027-03-01"])
def test_a_month_that_is_not_one_is_refused(text):
    with pytest.raises(Refusal, match="2027-03"):
        statements.parse_month(text)
