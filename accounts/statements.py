"""Monthly statements, which are the ledger's sums by UTC month. Amounts are hundredths."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.db.models import Count, F, Max, Min, Q, QuerySet, Sum
from django.db.models.fields.json import KeyTransform
from django.db.models.functions import TruncMonth

from accounts.models import EntryKind, LedgerEntry, LedgerSummary, PoolSummary
from core.db.lookups import in_subquery
from core.db.paging import owned_by
from core.errors import Refusal

# A summary is stored again once this many entries have come after it.
SUMMARY_STEP = 100
AT_ONCE = 500


@dataclass(frozen=True)
class Statement:
    month: date
    opening: int
    added: int = 0  # Bought or given, less what was taken from the balance or paid a debt.
    charged: int = 0
    refunded: int = 0
    released: int = 0  # Set aside for a crawl or an import, and not used.
    first_id: int = 0  # The month's entries lie between these.
    last_id: int = 0
    bought: int = 0
    taken_back: int = 0  # For reversed payments, less what was reinstated.
    debt: int = 0  # At the month's end.

    @property
    def spent(self) -> int:
        return self.charged - self.refunded - self.released

    @property
    def closing(self) -> int:
        return self.opening + self.added - self.spent


def parse_month(text: str) -> date:
    if not (match := re.fullmatch("(2[0-9]{3})-(0?[1-9]|1[0-2])", text.strip())):
        raise Refusal("Write a month like 2027-03.", field="month")
    return date(int(match[1]), int(match[2]), 1)


def next_month(month: date) -> date:
    return (month.replace(day=1) + timedelta(31)).replace(day=1)


def statement(account_id: int, month: date) -> Statement:
    return in_month(histories([account_id])[account_id], month)


def in_month(history: list[Statement], month: date) -> Statement:
    """A month without entries carries its balance through."""
    earlier = [one for one in history if one.month <= month]
    if earlier and earlier[-1].month == month:
        return earlier[-1]
    last = earlier[-1] if earlier else Statement(month, 0)
    return Statement(month, last.closing, debt=last.debt)


def entries(account_id: int, within: Statement | None = None) -> QuerySet[LedgerEntry]:
    rows = owned_by(LedgerEntry.objects.all(), "account", account_id)
    if within is None:
        return rows
    return rows.filter(_made_in(within.month), id__range=(within.first_id, within.last_id))


def _made_in(month: date) -> Q:
    start, end = (datetime.combine(m, time.min, UTC) for m in (month, next_month(month)))
    return Q(created_at__gte=start, created_at__lt=end)


def customers_spending(reseller_id: int, month: date) -> Counter[int]:
    """By customer, `spent` as its statement has it.

    Each entry of a customer's charge is written under the pool's lock, beside one for the pool. So
    the pool's entries after the stored summary lead to all that is new. The amounts come from the
    customers' own entries, since the pool's may fall in the next month.
    """
    summary = PoolSummary.objects.filter(reseller=reseller_id)
    of_month = KeyTransform(str(month), "months")
    last_id, stored = summary.values_list("last_id", of_month).first() or (0, None)
    spent = Counter({int(pk): amount for pk, amount in (stored or {}).items()})
    charges = entries(reseller_id).filter(id__gt=last_id)
    groups = list(
        LedgerEntry.objects.filter(in_subquery("charge", charges, "charge"))
        # As a sum, the id cannot draw the planner to the primary key, and everyone else's entries.
        .alias(position=F("id") + 0)
        .filter(position__gt=last_id)
        .values_list("account_id", TruncMonth("created_at"))
        .annotate(Sum("amount"), Max("id"), Count("id"))
    )
    later = [(pk, at.date(), -amount) for pk, at, amount, *_ in groups if pk != reseller_id]
    spent.update({pk: amount for pk, its_month, amount in later if its_month == month})
    if sum(count for *_, count in groups) >= SUMMARY_STEP:
        _store_spending(reseller_id, last_id, max(newest for *_, newest, _ in groups), later)
    return spent


def _store_spending(
    reseller_id: int, after_id: int, last_id: int, amounts: list[tuple[int, date, int]]
) -> None:
    """Adds to the summary, unless another reader has moved it on from `after_id`."""
    months = PoolSummary.objects.get_or_create(reseller_id=reseller_id)[0].months
    for pk, month, amount in amounts:
        spent = months.setdefault(str(month), {})
        spent[str(pk)] = spent.get(str(pk), 0) + amount
    unchanged = PoolSummary.objects.filter(reseller=reseller_id, last_id=after_id)
    unchanged.update(last_id=last_id, months=months)


def histories(account_ids: Collection[int]) -> dict[int, list[Statement]]:
    """For each of up to some hundred accounts, the months in which credits moved, oldest first.

    An account's entries commit in the order of their ids, under its lock, and never change. So
    only those after its stored summary are read.
    """
    if not account_ids:
        return {}
    stored = LedgerSummary.objects.in_bulk(list(account_ids))
    summaries = {pk: stored.get(pk) or LedgerSummary(account_id=pk) for pk in account_ids}
    later = [Q(account_id=pk, id__gt=summary.last_id) for pk, summary in stored.items()]
    later.append(Q(account_id__in=summaries.keys() - stored.keys()))
    groups = (
        LedgerEntry.objects.filter(Q(*later, _connector=Q.OR))
        .values_list("account_id", TruncMonth("created_at"), "kind")
        .annotate(Sum("amount"), Min("id"), Max("id"), Count("id"))
    )
    unsaved = dict.fromkeys(summaries, 0)
    for account_id, month, kind, amount, first_id, last_id, count in groups:
        summary = summaries[account_id]
        sums = summary.months.setdefault(str(month.date()), {"ids": [first_id, last_id]})
        sums[kind] = sums.get(kind, 0) + amount
        sums["ids"] = [min(sums["ids"][0], first_id), max(sums["ids"][1], last_id)]
        summary.last_id = max(summary.last_id, last_id)
        unsaved[account_id] += count
    # Whichever of two readers writes last, its sums are right for its `last_id`.
    LedgerSummary.objects.bulk_create(
        [summaries[pk] for pk in sorted(unsaved) if unsaved[pk] >= SUMMARY_STEP],
        update_conflicts=True,
        unique_fields=["account"],
        update_fields=["last_id", "months"],
    )
    return {pk: _statements(summary.months) for pk, summary in summaries.items()}


def _statements(months: dict[str, dict[str, Any]]) -> list[Statement]:
    history: list[Statement] = []
    for month, stored in sorted(months.items()):
        sums: dict[str, Any] = dict.fromkeys(EntryKind.values, 0) | stored
        given = sums[EntryKind.ADJUSTMENT] + sums[EntryKind.ALLOWANCE] + sums[EntryKind.TRIAL]
        taken_back = -sums[EntryKind.REVERSAL] - sums[EntryKind.REINSTATED]
        owed = sums[EntryKind.DEBT] + sums[EntryKind.REPAYMENT]
        history.append(
            Statement(
                date.fromisoformat(month),
                opening=history[-1].closing if history else 0,
                added=given + sums[EntryKind.PURCHASE] - taken_back + owed,
                charged=-sums[EntryKind.CHARGE],
                refunded=sums[EntryKind.REFUND] + sums[EntryKind.REBATE],
                released=sums[EntryKind.RELEASE],
                first_id=sums["ids"][0],
                last_id=sums["ids"][1],
                bought=sums[EntryKind.PURCHASE],
                taken_back=taken_back,
                debt=owed + (history[-1].debt if history else 0),
            )
        )
    return history
