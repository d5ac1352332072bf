"""What each named key has spent, and may still spend. Only the ledger writes here.

A key belongs to the payer or to its reseller, so the payer's lock guards its spending too. Credits
count on the day that they are taken, and whatever comes back makes room on that same day.
"""

from dataclasses import dataclass
from datetime import date, datetime

from django.utils import timezone

from accounts.access.hosts import Hosts
from accounts.models import KeyPeriod
from core import periods
from core.db import sql
from core.errors import Forbidden, InsufficientCredits
from core.money import as_number, format_credits

OPENING = 0  # In `KeySpending.hold_id`: the first debits of all of a day's charges.


class SpendingCapReached(InsufficientCredits):
    code = "SPENDING_CAP_REACHED"


@dataclass
class Budget:
    key_id: int
    name: str
    works: bool
    hosts: Hosts
    cap: int | None
    period: str
    spent: int  # In this period. It is not read for a key without a cap.

    def limit(self, amount: int) -> int:
        """As much of this as the key may spend."""
        if not self.works:
            return 0
        return amount if self.cap is None else max(0, min(amount, self.cap - self.spent))

    def require(self, amount: int) -> None:
        if not self.works:
            raise Forbidden(f"The key “{self.name}” is revoked or has expired.")
        if self.cap is not None and (left := self.limit(amount)) < amount:
            raise SpendingCapReached(
                f"This costs {format_credits(amount)} credits, and the key “{self.name}” has"
                f" {format_credits(left)} left of its cap of {format_credits(self.cap)}"
                f" {KeyPeriod(self.period).label}.",
                spending_cap=as_number(self.cap),
                spent=as_number(self.spent),
                cap_renews_at=renews_at(self.period),
            )


def first_day(period: str) -> date:
    return date.min if period == KeyPeriod.TOTAL else periods.start(period).date()


def renews_at(period: str) -> datetime | None:
    return None if period == KeyPeriod.TOTAL else periods.end(period)


def read(key_id: int) -> Budget:
    name, works, hosts, cap, period, spent = sql.fetch_one(
        "SELECT name, revoked_at IS NULL AND (expires_at IS NULL OR expires_at > %s),"
        " hosts, spending_cap, cap_period,"
        " (SELECT sum(amount) FROM accounts_keyspending"
        "  WHERE key_id = k.id AND k.spending_cap IS NOT NULL AND day >= CASE k.cap_period"
        "   WHEN 'day' THEN %s WHEN 'week' THEN %s WHEN 'month' THEN %s ELSE %s END)"
        " FROM accounts_namedkey k WHERE id = %s",
        [timezone.now(), *map(first_day, ("day", "week", "month", "total")), key_id],
    )
    return Budget(key_id, name, bool(works), Hosts.stored(hosts), cap, period, int(spent or 0))


def spend(budget: Budget, amount: int, day: date, hold_id: int = OPENING) -> None:
    """With `hold_id`, for credits that are added to a hold."""
    sql.write(
        "INSERT INTO accounts_keyspending AS old (key_id, day, hold_id, amount)"
        " VALUES (%s, %s, %s, %s)"
        " ON CONFLICT (key_id, day, hold_id) DO UPDATE SET amount = old.amount + excluded.amount",
        [budget.key_id, day, hold_id, amount],
    )
    budget.spent += amount


def give_back(key_id: int, charge_id: int, charged_at: datetime, amount: int) -> None:
    """What was added to a hold last comes back first."""
    opened_on = sql.aware(charged_at).date()
    additions = sql.fetch_all(
        "SELECT day, hold_id, amount FROM accounts_keyspending"
        " WHERE key_id = %s AND day >= %s AND hold_id = %s ORDER BY day DESC",
        [key_id, opened_on, charge_id],
    )
    for day, hold_id, taken in [*additions, (opened_on, OPENING, amount)]:
        if part := min(amount, taken):
            sql.write(
                "UPDATE accounts_keyspending SET amount = amount - %s"
                " WHERE key_id = %s AND day = %s AND hold_id = %s",
                [part, key_id, day, hold_id],
            )
            amount -= part
