"""Credits that running jobs have set aside and not yet spent. They are out of the balance."""

import time
from collections.abc import Callable, Collection
from typing import NamedTuple

from django.db.models import Q

from accounts import ledger
from accounts.access.tenants import tenant_of
from accounts.models import Charge
from core import options
from core.errors import InsufficientCredits
from core.money import format_credits

LOOK_AGAIN_SECONDS = 2  # For a job that waits for another's hold.


class Use(NamedTuple):
    spent: int
    stalled: bool = False  # Its job is paused, or waits for credits itself: none will come back.


class Hold(NamedTuple):
    charge_id: int
    payer_id: int
    key_id: int | None
    unspent: int
    stalled: bool


# Tells of those among these charges that its own jobs spend from.
User = Callable[[Collection[int]], dict[int, Use]]
_users: list[User] = []


def user(function: User) -> User:
    """Declares a kind of job that takes holds, in a module that its app's `tasks` imports."""
    _users.append(function)
    return function


def against(account_id: int) -> list[Hold]:
    """An account's own holds, and its customers', which are out of its pool."""
    found = Charge.objects.filter(Q(payer=account_id) | Q(pool=account_id), is_open=True)
    if not (charges := list(found.values_list("pk", "payer", "key", "amount"))):
        return []
    ids = [charge_id for charge_id, *_ in charges]
    uses = {charge_id: use for function in _users for charge_id, use in function(ids).items()}
    return [
        Hold(charge_id, payer_id, key_id, max(0, amount - use.spent), use.stalled)
        for charge_id, payer_id, key_id, amount in charges
        if (use := uses.get(charge_id))
    ]


def set_aside(account_id: int) -> int:
    return sum(hold.unspent for hold in against(account_id))


def can_afford(account_id: int, amount: int, key_id: int | None = None) -> bool:
    return ledger.lock_payer(account_id, key_id).available >= amount


def may_afford(account_id: int, amount: int, key_id: int | None = None, besides: int = 0) -> bool:
    """Whether it could pay, if every hold but the charge `besides` gave back what it still has."""
    # Holds first: one that closes between the two readings then counts twice, instead of never.
    others = [h for h in against(tenant_of(account_id)) if h.charge_id != besides and not h.stalled]
    payer = ledger.lock_payer(account_id, key_id)
    payer.balance += sum(hold.unspent for hold in others if hold.payer_id == account_id)
    if payer.pool:
        payer.pool.balance += sum(hold.unspent for hold in others)
    if payer.budget:
        payer.budget.spent -= sum(hold.unspent for hold in others if hold.key_id == key_id)
    return payer.available >= amount


def is_worth_waiting(hold: Charge, amount: int, since: float) -> bool:
    """For the job with this hold, which has been short of the amount since that time."""
    in_time = time.time() < since + options.current().queue_limit_seconds
    return in_time and may_afford(hold.payer_id, amount, hold.key_id, besides=hold.pk)


def require_in_sight(payer: ledger.Payer, amount: int) -> bool:
    """For a job that can wait. Say whether it has to, for what other jobs have set aside."""
    waits = is_short_by_holds(payer, amount)
    ledger.require(payer, 0 if waits else amount)
    return waits


def is_short_by_holds(payer: ledger.Payer, amount: int) -> bool:
    key_id = payer.budget.key_id if payer.budget else None
    return payer.available < amount and may_afford(payer.id, amount, key_id)


def require(payer: ledger.Payer, amount: int) -> None:
    """As `ledger.require`, but it says so where only holds are in the way."""
    try:
        ledger.require(payer, amount)
    except InsufficientCredits as refusal:
        if payer.balance >= amount or not is_short_by_holds(payer, amount):
            raise
        held = format_credits(set_aside(payer.id))
        raise InsufficientCredits(
            f"{refusal.message} Running crawls and imports have set aside {held} more,"
            " and give back what they do not use.",
            **refusal.details,
        ) from None
