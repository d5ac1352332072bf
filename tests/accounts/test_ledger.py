import io
import json

import pytest
from django.core.exceptions import ValidationError
from django.core.management import CommandError, call_command
from django.db import IntegrityError, transaction

from accounts import ledger
from accounts.access import keys
from accounts.models import Account, Charge, LedgerEntry, Purpose
from core.errors import NotFound, Refusal
from tests.support.accounts import AccountFactory


def balances(*accounts):
    return [Account.objects.get(pk=account.pk).balance / 100 for account in accounts]


def command(*arguments):
    call_command(*arguments, stdout=(output := io.StringIO()))
    return output.getvalue()


def test_the_database_keeps_the_ledger_append_only(account):
    with pytest.raises(IntegrityError, match="append-only"):
        LedgerEntry.objects.update(amount=1)
    with pytest.raises(IntegrityError, match="append-only"):
        LedgerEntry.objects.all().delete()


def test_no_balance_goes_below_zero(account):
    with pytest.raises(Refusal, match="only 1,000"):
        ledger.adjust(account, -1000_01)
    with pytest.raises(IntegrityError):
        Account.objects.update(balance=-1)


def test_saving_a_stale_account_leaves_its_balance(account):
    stale = Account.objects.get(pk=account.pk)
    ledger.adjust(account, 5_00)
    stale.save()

    assert balances(account) == [1005]


def test_an_allowance_never_touches_the_pool(audited):
    reseller, rival = AccountFactory.create_batch(2, role="reseller", credits=10)
    customer = AccountFactory(reseller=reseller, credits=50)
    ledger.grant_allowance(reseller, customer, -20_00)

    assert balances(reseller, customer) == [10, 30]
    with pytest.raises(NotFound):
        ledger.grant_allowance(rival, customer, 1_00)


def test_a_holds_remainder_comes_back_once(store):
    reseller = AccountFactory(role="reseller", credits=10)
    customer = AccountFactory(reseller=reseller, credits=50)
    with transaction.atomic():
        hold = ledger.charge(ledger.lock_payer(customer.pk), Purpose.CRAWL, 2_00, 3, hold=True)
        assert ledger.extend_hold(hold, 100) == 2
        ledger.close_hold(hold, 1)
        ledger.close_hold(hold, 0)

    assert balances(reseller, customer) == [8, 48]
    with pytest.raises(IntegrityError), transaction.atomic():
        ledger.refund({hold: 2})
    assert Charge.objects.get().refunded == 8_00


def test_play_credits_and_allowances_cannot_become_money(audited):
    reseller = AccountFactory(role="reseller", credits=0)
    cases = [
        (AccountFactory(sandbox=True), {"sandbox": False}),
        (AccountFactory(reseller=reseller), {"reseller": None}),
        (AccountFactory(), {"reseller": reseller}),
        (AccountFactory(sandbox=True, credits=0), {"reseller": reseller}),
        (reseller, {"sandbox": True}),
        (Account.objects.get(pk=reseller.pk), {"role": "customer"}),
    ]
    for account, change in cases:
        for name, value in change.items():
            setattr(account, name, value)
        with pytest.raises(ValidationError):
            account.save()


def test_the_operators_commands(audited):
    command("create_account", "agency", "--role", "reseller", "--credits", "10.5")
    made = json.loads(command("create_account", "shop", "--reseller", "Agency", "--no-api"))
    command("add_credits", "SHOP", "2.25")

    shop = Account.objects.get(name="shop")
    assert made.keys() == {"account_id", "api_key", "indexnow_key"}
    found = keys.identify(made["api_key"])
    assert (*found.principal[:3], found.api_access) == (made["account_id"], False, 225, False)
    assert (shop.reseller.balance, shop.indexnow_key) == (1050, made["indexnow_key"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("create_account", "TAKEN"), "taken"),
        (("create_account", " "), "name cannot be blank"),
        (("create_account", "new", "--reseller", "taken"), "^taken is not a reseller"),
        (("create_account", "new", "--credits=-5"), "only 0.00"),
        (("add_credits", "nobody", "1"), "no account"),
        (("add_credits", "taken", "1.005"), "two decimals"),
    ],
)
def test_a_bad_command_names_its_cause_and_changes_nothing(audited, arguments, cause):
    AccountFactory(name="taken")

    with pytest.raises(CommandError, match=cause):
        command(*arguments)
    assert (Account.objects.count(), LedgerEntry.objects.count()) == (1, 1)
