"""What a reseller bills its customers from: each one's month, with `spent` from its statement."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from typing import Any

from django.db.models import F, Sum
from django.db.models.functions import TruncMonth

from accounts import resellers, statements
from submissions.reports import usage

FIGURES = ["submitted", "successful", "failed", "spent", "cancelled"]
NO_USAGE = dict.fromkeys(usage.FIGURES, 0)

Line = dict[str, Any]
Customer = tuple[int, str, int]  # Its id, its name and what it spent.


def of_customer(account_id: int) -> list[Line]:
    """Every month in which something happened, the latest first."""
    by_month = usage.totals(usage.daily(account_id).annotate(month=TruncMonth("day")), "month")
    spent = {one.month: one.spent for one in statements.histories([account_id])[account_id]}
    return [
        _figures(by_month.get(month, NO_USAGE), spent.get(month, 0)) | {"month": month}
        for month in sorted({*by_month, *spent}, reverse=True)
    ]


class Month:
    """The customers whose names contain `name`. Only those that are shown become lines."""

    def __init__(self, reseller_id: int, month: date, name: str = "") -> None:
        self.month = month
        self.days = (month, statements.next_month(month) - timedelta(1))
        accounts = resellers.customers_of(reseller_id)
        if name:
            accounts = accounts.filter(name__icontains=name)
        spent = statements.customers_spending(reseller_id, month)
        names = accounts.values_list("pk", "name")
        self.customers = [(pk, its_name, spent.get(pk, 0)) for pk, its_name in names]
        self.rows = usage.by_account(accounts, *self.days)
        self.in_all = self.rows if name else usage.of_customers(reseller_id, *self.days)

    def ranked(self, order: str = "") -> list[Customer]:
        """By name, or with the most of the figure `order` first."""
        most: dict[int, int] = {}
        if order == "spent":
            most = {pk: spent for pk, _, spent in self.customers}
        elif order:
            figure = F("failed") - F("cancelled") if order == "failed" else F(order)
            most = dict(self.rows.values_list("account").annotate(most=Sum(figure)))
        return sorted(self.customers, key=lambda one: (-most.get(one[0], 0), one[1].casefold()))

    def lines(self, customers: Iterable[Customer]) -> Iterator[Line]:
        remaining, month = iter(customers), f"{self.month:%Y-%m}"
        while some := list(itertools.islice(remaining, statements.AT_ONCE)):
            counted = usage.totals(usage.by_account([pk for pk, *_ in some], *self.days), "account")
            for pk, name, spent in some:
                labels = {"month": month, "customer_id": pk, "customer": name}
                yield _figures(counted.get(pk, NO_USAGE), spent) | labels

    def totals(self) -> Line:
        spent = sum(spent for *_, spent in self.customers)
        sums = {name: Sum(name, default=0) for name in usage.FIGURES}
        return _figures(self.in_all.aggregate(**sums), spent)


def _figures(counted: Mapping[str, int], spent: int) -> Line:
    """Usage knows only what URLs cost. The ledger has crawls too."""
    return {**usage.cancelled_apart(dict(counted)), "spent": spent}
