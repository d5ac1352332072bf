"""The one way to move credits. Amounts are hundredths.

Functions that take a `Payer` or a charge run inside the caller's transaction. A charge is only
written under its payer's lock. An account in debt has no balance, since whatever comes in pays the
debt first.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone
from prometheus_client import Counter

from accounts import activity
from accounts.access import budgets
from accounts.access.budgets import Budget
from accounts.access.hosts import EVERY_HOST, Hosts
from accounts.models import Account, Charge, EntryKind, Purpose
from core.db import sql
from core.errors import InsufficientCredits, NotFound, Refusal
from core.money import MAX_AMOUNT, as_number, format_credits

MAX_NOTE_LENGTH = 500

REFUNDED = Counter("crawlme_refunded_credits", "Credits given back for failed or cancelled URLs.")

# Sent with `account_id`, `balance` and `threshold`, inside the transaction that crosses the line.
balance_fell_low = Signal()


@dataclass
class Payer:
    """A locked account, with the reseller whose pool backs it."""

    id: int
    balance: int
    sandbox: bool
    is_active: bool
    low_balance_threshold: int
    pool_id: int | None
    debt: int
    prices: str | None  # JSON, which `billing.prices` reads.
    pool: "Payer | None" = None
    budget: Budget | None = None  # Of the named key that spends.

    @property
    def available(self) -> int:
        return self.budget.limit(self.funds) if self.budget else self.funds

    @property
    def hosts(self) -> Hosts:
        return self.budget.hosts if self.budget else EVERY_HOST

    @property
    def funds(self) -> int:
        if self.pool is None:
            return self.balance
        return min(self.balance, self.pool.balance) if self.pool.is_active else 0


def lock_payer(account_id: int, key_id: int | None = None) -> Payer:
    """With `key_id`, its charges count against that named key's cap."""
    return ask_to_lock(account_id, key_id)()


def ask_to_lock(account_id: int, key_id: int | None = None) -> Callable[[], Payer]:
    """As `lock_payer`. Statements that follow run under the lock; see `sql.ask`."""
    locked = sql.ask(
        "SELECT id, balance, sandbox, is_active, low_balance_threshold, reseller_id, debt,"
        " CAST(prices AS text) FROM accounts_account"
        " WHERE id IN (%s, (SELECT reseller_id FROM accounts_account WHERE id = %s))"
        f" ORDER BY id {sql.LOCK}",
        [account_id, account_id],
    )
    return lambda: _locked_payer(account_id, key_id, locked)


def _locked_payer(account_id: int, key_id: int | None, locked: Callable[[], list[Any]]) -> Payer:
    # A statement of its own, so that it sees what whoever had the lock has spent.
    budget = budgets.read(key_id) if key_id else None
    found = {row[0]: Payer(*row) for row in locked()}
    payer = found[account_id]
    payer.budget = budget
    if payer.pool_id:
        if payer.pool_id not in found:  # It got a reseller while we waited for the lock.
            return lock_payer(account_id, key_id)
        payer.pool = found[payer.pool_id]
    return payer


def charge(
    payer: Payer,
    purpose: Purpose,
    unit_price: int,
    units: int,
    *,
    hold: bool = False,
    discount: int = 0,
    charge_id: int | None = None,
) -> int:
    """Debit the payer and its pool, and return the charge's id. A hold ends with `close_hold`.

    A caller that brings the id, from `sql.ask_for_ids`, does not wait for the database.
    """
    amount = unit_price * units - discount
    require(payer, amount)
    now, key_id = timezone.now(), payer.budget and payer.budget.key_id
    charge_id = charge_id or sql.ask_for_ids("accounts_charge")()[0]
    sql.write(
        "INSERT INTO accounts_charge (id, payer_id, pool_id, key_id, purpose, unit_price, amount,"
        " refunded, released, is_open, created_at)"
        " VALUES (%s, %s, %s, %s, %s, %s, %s, 0, 0, %s, %s)",
        [charge_id, payer.id, payer.pool_id, key_id, purpose.value, unit_price, amount, hold, now],
    )
    if payer.budget:
        budgets.spend(payer.budget, amount, now.date())
    _debit(payer, amount, charge_id)
    return charge_id


def require(payer: Payer, amount: int) -> None:
    if payer.budget:
        payer.budget.require(amount)
    if payer.debt:
        raise InsufficientCredits(
            f"This account owes {format_credits(payer.debt)} credits, which were spent before"
            " their payment was reversed. New credits pay that first.",
            balance=as_number(payer.balance),
        )
    if payer.balance < amount:
        raise InsufficientCredits(
            f"This costs {format_credits(amount)} credits,"
            f" and the balance is {format_credits(payer.balance)}.",
            balance=as_number(payer.balance),
        )
    if payer.funds < amount or (payer.pool and payer.pool.debt):
        # No figure here: the reseller's balance is private.
        raise InsufficientCredits("Your reseller's credits do not cover this. Contact them.")


def extend_hold(charge_id: int, units: int, unit_price: int | None = None) -> int:
    """Set aside up to `units` more, by default at the hold's price. Return how many it could."""
    payer, hold = _lock_hold(charge_id)
    if not hold.is_open:
        return 0
    price = hold.unit_price if unit_price is None else unit_price
    if price:
        units = min(units, payer.available // price)
    if amount := price * units:
        Charge.objects.filter(pk=charge_id).update(amount=hold.amount + amount)
        if payer.budget:
            budgets.spend(payer.budget, amount, timezone.now().date(), charge_id)
        _debit(payer, amount, charge_id)
    return units


def close_hold(charge_id: int, units_used: int, surcharges: int = 0) -> None:
    """Give back what was not used. Only the first call counts."""
    payer, hold = _lock_hold(charge_id)
    if hold.is_open:
        remainder = hold.amount - hold.unit_price * units_used - surcharges
        Charge.objects.filter(pk=charge_id).update(
            is_open=False, released=remainder, refunded=hold.refunded + remainder
        )
        if remainder:
            _credit(hold.payer_id, hold.pool_id, remainder, EntryKind.RELEASE, charge_id)
            if hold.key_id:
                budgets.give_back(hold.key_id, charge_id, hold.created_at, remainder)
            _repay([one.id for one in (payer, payer.pool) if one and one.debt])


def refund(
    units_by_charge: Mapping[int, int],
    discounts: Mapping[int, int] | None = None,
    kind: EntryKind = EntryKind.REFUND,
) -> None:
    """Give back so many units of each charge, to the accounts that paid for them.

    `discounts`, by charge, is how much less than its unit price those units cost together.
    """
    charges = sql.fetch_all(
        "SELECT id, payer_id, pool_id, unit_price, key_id, created_at FROM accounts_charge"
        f" WHERE id {sql.IN_INTEGERS} ORDER BY id",
        [sql.integers(units_by_charge)],
    )
    debtors = _lock_accounts({account for row in charges for account in row[1:3] if account})
    for charge_id, payer_id, pool_id, unit_price, key_id, created_at in charges:
        if amount := unit_price * units_by_charge[charge_id] - (discounts or {}).get(charge_id, 0):
            sql.write(
                "UPDATE accounts_charge SET refunded = refunded + %s WHERE id = %s",
                [amount, charge_id],
            )
            _credit(payer_id, pool_id, amount, kind, charge_id)
            if key_id:
                budgets.give_back(key_id, charge_id, created_at, amount)
            transaction.on_commit(partial(REFUNDED.inc, amount / 100))
    _repay(debtors)


def add_paid(payer: Payer, amount: int, kind: EntryKind, note: str) -> None:
    """Credits for money that has come in or has come back, or for a trial."""
    _move(payer, amount, kind, None, note)
    _repay_own(payer)


def take_back(payer: Payer, amount: int, note: str) -> None:
    """Credits whose money has gone back. What the balance does not cover becomes a debt."""
    if owed := max(0, amount - payer.balance):
        _post_debt(payer.id, owed, EntryKind.DEBT)
    before = payer.balance
    _post(payer.id, -amount, EntryKind.REVERSAL, None, note)
    payer.balance, payer.debt = before + owed - amount, payer.debt + owed
    _announce_if_low(payer, before)


def adjust(account: Account, amount: int, note: str = "", actor: Account | None = None) -> int:
    """The operator adds credits, or removes them. Return the new balance."""
    return _move_by_hand(account, amount, EntryKind.ADJUSTMENT, note, actor)


def grant_allowance(
    reseller: Account, customer: Account, amount: int, note: str = "", actor: Account | None = None
) -> int:
    """A negative amount takes allowance back. The pool is untouched. Return the new balance."""
    with transaction.atomic():
        if lock_payer(customer.pk).pool_id != reseller.pk:
            raise NotFound("There is no such customer.")
        if amount > 0:
            customer.require_open()
        return _move_by_hand(customer, amount, EntryKind.ALLOWANCE, note, actor or reseller)


@transaction.atomic
def _move_by_hand(
    account: Account, amount: int, kind: EntryKind, note: str, actor: Account | None
) -> int:
    if not amount:
        raise Refusal("The amount cannot be zero.", field="amount")
    if len(note) > MAX_NOTE_LENGTH:
        raise Refusal(f"A note can have at most {MAX_NOTE_LENGTH} characters.", field="note")
    payer = lock_payer(account.pk)
    balance = payer.balance
    if balance + amount < 0:
        raise Refusal(f"{account} has only {format_credits(balance)} credits.", field="amount")
    if amount > 0 and balance + amount > MAX_AMOUNT:
        raise Refusal(f"A balance can be at most {format_credits(MAX_AMOUNT)}.", field="amount")
    _move(payer, amount, kind, None, note)
    _repay_own(payer)
    account.balance, account.debt = payer.balance, payer.debt
    change = f"{'Added' if amount > 0 else 'Removed'} {format_credits(abs(amount))} credits"
    activity.record(account, f"{change}: {note}" if note else change, actor)
    return account.balance


def _lock_hold(charge_id: int) -> tuple[Payer, Charge]:
    payer = lock_payer(*Charge.objects.values_list("payer_id", "key_id").get(pk=charge_id))
    return payer, Charge.objects.get(pk=charge_id)


def _lock_accounts(ids: Collection[int]) -> list[int]:
    """Return those that are in debt."""
    rows = sql.fetch_all(
        f"SELECT id, debt FROM accounts_account WHERE id {sql.IN_INTEGERS} ORDER BY id {sql.LOCK}",
        [sql.integers(ids)],
    )
    return [account_id for account_id, debt in rows if debt]


def _repay(debtors: Collection[int]) -> None:
    for account_id in debtors:
        _repay_own(lock_payer(account_id))


def _repay_own(payer: Payer) -> None:
    if amount := min(payer.balance, payer.debt):
        _post_debt(payer.id, -amount, EntryKind.REPAYMENT)
        payer.balance -= amount
        payer.debt -= amount


def _post_debt(account_id: int, amount: int, kind: EntryKind) -> None:
    """A debt is a loan to the balance, so the two move together."""
    sql.write("UPDATE accounts_account SET debt = debt + %s WHERE id = %s", [amount, account_id])
    _post(account_id, amount, kind, None)


def _debit(payer: Payer, amount: int, charge_id: int) -> None:
    for account in filter(None, (payer, payer.pool)):
        _move(account, -amount, EntryKind.CHARGE, charge_id)


def _credit(
    payer_id: int, pool_id: int | None, amount: int, kind: EntryKind, charge_id: int
) -> None:
    for account_id in filter(None, (payer_id, pool_id)):
        _post(account_id, amount, kind, charge_id)


def _move(
    payer: Payer, amount: int, kind: EntryKind, charge_id: int | None, note: str = ""
) -> None:
    """For a move that may lower the balance."""
    _post(payer.id, amount, kind, charge_id, note)
    payer.balance += amount
    _announce_if_low(payer, payer.balance - amount)


def _announce_if_low(payer: Payer, before: int) -> None:
    balance, threshold = payer.balance, payer.low_balance_threshold
    if balance < threshold <= before:
        balance_fell_low.send(Account, account_id=payer.id, balance=balance, threshold=threshold)


def _post(
    account_id: int, amount: int, kind: EntryKind, charge_id: int | None, note: str = ""
) -> None:
    sql.write(
        "UPDATE accounts_account SET balance = balance + %s WHERE id = %s", [amount, account_id]
    )
    sql.write(
        "INSERT INTO accounts_ledgerentry"
        " (account_id, kind, amount, balance_after, charge_id, note, created_at)"
        " VALUES (%s, %s, %s, (SELECT balance FROM accounts_account WHERE id = %s), %s, %s, %s)",
        [account_id, kind.value, amount, account_id, charge_id, note, timezone.now()],
    )
