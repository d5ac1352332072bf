"""Reading usage, which outlives the purge."""

from datetime import date
from typing import Any

from django.db.models import Max, Min, QuerySet, Sum

from accounts.models import Account
from submissions.models import Usage

FIGURES = ("submitted", "successful", "failed", "spent")


def of(
    account_id: int, since: date | None = None, until: date | None = None, *, customers: bool = True
) -> QuerySet[Usage]:
    """The account's usage, with its customers'. Both dates are included."""
    family = Account.objects.visible_to(account_id)
    rows = Usage.objects.filter(account__in=family if customers else [account_id])
    return rows.filter(day__range=(since or date.min, until or date.max))


def totals(rows: QuerySet[Usage], key: str) -> dict[Any, dict[str, int]]:
    """FIGURES for each value of `key`, such as `day`."""
    grouped = rows.values_list(key).annotate(*(Sum(name) for name in FIGURES))
    return {value: dict(zip(FIGURES, sums, strict=True)) for value, *sums in grouped}


def id_ranges(rows: QuerySet[Usage]) -> list[tuple[int, int]]:
    """For each day, the ids between which its rows lie."""
    days = rows.values("day").annotate(first=Min("first_id"), last=Max("last_id"))
    return list(days.values_list("first", "last"))
