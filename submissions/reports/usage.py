"""Reading usage, which outlives the purge."""

from collections.abc import Iterable
from datetime import date
from typing import Any

from django.db.models import Max, Min, QuerySet, Sum
from django.dispatch import receiver

from accounts.access import visibility
from accounts.access.principals import Principal
from accounts.models import Account
from core.db.lookups import in_subquery
from providers.signals import hosts_wanted
from submissions.models import Usage

FIGURES = ("submitted", "successful", "failed", "spent", "cancelled")


def daily(
    account_id: int, since: date | None = None, until: date | None = None, *, customers: bool = True
) -> QuerySet[Usage]:
    """A row a day for the account, and one for all of its customers. Both dates are included."""
    wanted = Usage.TOTALS if customers else [Usage.OWN_TOTAL]
    return _within(since, until).filter(account=account_id, host__in=wanted)


def of_customers(reseller_id: int, since: date, until: date) -> QuerySet[Usage]:
    return _within(since, until).filter(account=reseller_id, host=Usage.CUSTOMERS_TOTAL)


def seen_daily(principal: Principal, since: date | None, until: date | None) -> QuerySet[Usage]:
    if principal.hosts:  # A day's totals include other hosts.
        return seen_by_host(principal, since, until)
    return daily(principal.account_id, since, until, customers=principal.is_reseller)


def seen_by_host(
    principal: Principal, since: date | None, until: date | None, host: str = ""
) -> QuerySet[Usage]:
    """A reseller's customers are counted together, in rows that bear the reseller's id."""
    rows = _on_hosts(principal, since, until, host).filter(account=principal.account_id)
    return rows.filter(of_customers__in=[False, principal.is_reseller])


def seen_by_account_and_host(
    principal: Principal,
    accounts: QuerySet[Account],
    since: date | None,
    until: date | None,
    host: str = "",
) -> QuerySet[Usage]:
    rows = _on_hosts(principal, since, until, host)
    # As a list, since SQLite takes no `NOT of_customers` to an index.
    return rows.filter(in_subquery("account", accounts), of_customers__in=[False])


def by_account(
    accounts: Iterable[int | Account], since: date | None = None, until: date | None = None
) -> QuerySet[Usage]:
    return _within(since, until).filter(account__in=accounts, host=Usage.OWN_TOTAL)


def _on_hosts(
    principal: Principal, since: date | None, until: date | None, host: str
) -> QuerySet[Usage]:
    """With `host`, only that one and its `www.` form."""
    rows = visibility.on_hosts(principal, _within(since, until), hosts="host")
    if host:
        return rows.filter(host__in=[host, f"www.{host}"])
    return rows.exclude(host__in=Usage.TOTALS)


@receiver(hosts_wanted)
def hosts_submitted(account_id: int, **_: Any) -> list[str]:
    rows = Usage.objects.filter(account=account_id, of_customers=False).exclude(
        host=Usage.OWN_TOTAL
    )
    return list(rows.values_list("host", flat=True).distinct())


def _within(since: date | None, until: date | None) -> QuerySet[Usage]:
    return Usage.objects.filter(day__range=(since or date.min, until or date.max))


def totals(rows: QuerySet[Usage], key: str) -> dict[Any, dict[str, int]]:
    """FIGURES for each value of `key`, such as `day`."""
    grouped = rows.values_list(key).annotate(*(Sum(name) for name in FIGURES))
    return {value: dict(zip(FIGURES, sums, strict=True)) for value, *sums in grouped}


def cancelled_apart(figures: dict[str, Any]) -> dict[str, Any]:
    """As the dashboard counts. In the API, as in a batch's summary, `failed` includes them."""
    return figures | {"failed": figures["failed"] - figures["cancelled"]}


def id_ranges(rows: QuerySet[Usage]) -> list[tuple[int, int]]:
    """For each day, the ids between which its rows lie."""
    days = rows.values("day").annotate(first=Min("first_id"), last=Max("last_id"))
    return list(days.values_list("first", "last"))
