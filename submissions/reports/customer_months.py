"""What a reseller bills its customers from: each one's month, with `spent` from its statement."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import TruncMonth

from accounts import statements
from accounts.models import Account
from submissions.reports import usage

FIGURES = ["submitted", "successful", "failed", "spent", "cancelled"]
NO_USAGE = dict.fromkeys(usage.FIGURES, 0)
AT_ONCE = 500

Line = dict[str, Any]


def of_customer(account_id: int) -> list[Line]:
    """Every month in which something happened, the latest first."""
    by_month = usage.totals(usage.daily(account_id).annotate(month=TruncMonth("day")), "month")
    spent = {one.month: one.spent for one in statements.histories([account_id])[account_id]}
    return [
        _figures(by_month.get(month, NO_USAGE), spent.get(month, 0)) | {"month": month}
        for month in sorted({*by_month, *spent}, reverse=True)
    ]


def of_month(month: date, customers: QuerySet[Account], order: str = "") -> list[Line]:
    """By name, or with the most of the figure `order` first."""
    names = dict(customers.values_list("pk", "name"))
    ids, lines = list(names), []
    for start in range(0, len(ids), AT_ONCE):
        some = ids[start : start + AT_ONCE]
        days = usage.by_account(some, month, statements.next_month(month) - timedelta(1))
        counted, histories = usage.totals(days, "account"), statements.histories(some)
        lines += [
            _figures(counted.get(pk, NO_USAGE), statements.in_month(histories[pk], month).spent)
            | {"month": f"{month:%Y-%m}", "customer_id": pk, "customer": names[pk]}
            for pk in some
        ]
    return sorted(lines, key=lambda line: (-line.get(order, 0), line["customer"].casefold()))


def totals(lines: list[Line]) -> Line:
    return {name: sum(line[name] for line in lines) for name in FIGURES}


def _figures(counted: Mapping[str, int], spent: int) -> Line:
    """Usage knows only what URLs cost. The ledger has crawls too."""
    return {**usage.cancelled_apart(dict(counted)), "spent": spent}
