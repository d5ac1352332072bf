"""Status counts and usage, which change in the same transaction as the rows that they count.

They follow accounts in the lock order. Status counts also guard the usage rows that count the same.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import date

from django.db import transaction
from django.db.models import QuerySet

from core.db import sql
from submissions.models import Status, Usage

STATUS_COLUMNS = [status.name.lower() for status in Status]
_ADD_TO_COUNTS = (
    "INSERT INTO submissions_tally AS counts"
    f" (account_id, of_customers, {', '.join(STATUS_COLUMNS)})"
    " VALUES (%s, %s, %s, %s, %s, %s, %s) ON CONFLICT (account_id, of_customers) DO UPDATE SET "
    + ", ".join(f"{name} = counts.{name} + excluded.{name}" for name in STATUS_COLUMNS)
)


@dataclass
class UsageChange:
    first_id: int
    last_id: int
    submitted: int = 0
    successful: int = 0
    failed: int = 0
    spent: int = 0
    cancelled: int = 0

    def add(self, other: "UsageChange") -> None:
        self.first_id = min(self.first_id, other.first_id)
        self.last_id = max(self.last_id, other.last_id)
        self.submitted += other.submitted
        self.successful += other.successful
        self.failed += other.failed
        self.spent += other.spent
        self.cancelled += other.cancelled


_USAGE = [field.name for field in fields(UsageChange)]


def add_to_status_counts(account_id: int, pool_id: int | None, changes: Mapping[int, int]) -> None:
    amounts = [changes.get(status, 0) for status in range(len(STATUS_COLUMNS))]
    sql.write(_ADD_TO_COUNTS, [account_id, False, *amounts])
    if pool_id:
        sql.write(_ADD_TO_COUNTS, [pool_id, True, *amounts])


def status_counts(account_id: int) -> dict[bool, list[int]]:
    """Counts by status: the account's own under False, its customers' under True."""
    rows = sql.fetch_all(
        f"SELECT of_customers, {', '.join(STATUS_COLUMNS)} FROM submissions_tally"
        " WHERE account_id = %s",
        [account_id],
    )
    return {bool(of_customers): counts for of_customers, *counts in rows}


def add_usage(
    account_id: int, pool_id: int | None, changes: Mapping[tuple[date, str], UsageChange]
) -> None:
    """Changes are keyed by the day of submission and the host."""
    if not changes:
        return
    totals: dict[date, UsageChange] = {}
    for (day, _), change in changes.items():
        totals.setdefault(day, UsageChange(change.first_id, change.last_id)).add(change)
    by_host = [(day, host, change) for (day, host), change in changes.items()]
    rows = [
        (owner_id, of_customers, *row)
        for of_customers, owner_id in enumerate((account_id, pool_id))
        if owner_id
        for row in by_host + [(day, Usage.TOTALS[of_customers], it) for day, it in totals.items()]
    ]
    owners, flags, days, hosts, amounts = zip(*rows, strict=True)
    table, values = sql.table(
        account_id=("bigint", owners),
        of_customers=("bigint", flags),
        day=("date", days),
        host=("text", hosts),
        **{name: ("bigint", [getattr(one, name) for one in amounts]) for name in _USAGE},
    )
    sql.write(
        "INSERT INTO submissions_usage AS u"
        f" (account_id, of_customers, day, host, {', '.join(_USAGE)})"
        f" SELECT account_id, of_customers = 1, day, host, {', '.join(_USAGE)} FROM {table} AS t"
        " WHERE true ON CONFLICT (account_id, of_customers, day, host) DO UPDATE SET"
        f" first_id = {sql.LEAST}(u.first_id, excluded.first_id),"
        f" last_id = {sql.GREATEST}(u.last_id, excluded.last_id),"
        " submitted = u.submitted + excluded.submitted, spent = u.spent + excluded.spent,"
        " successful = u.successful + excluded.successful, failed = u.failed + excluded.failed,"
        " cancelled = u.cancelled + excluded.cancelled",
        values,
    )


@transaction.atomic
def merge_usage(account_id: int, pool_id: int | None, rows: QuerySet[Usage], into: str) -> int:
    """Count some of an account's own rows under another host, in its reseller's figures too."""
    add_to_status_counts(account_id, pool_id, {})  # For its lock.
    changes: dict[tuple[date, str], UsageChange] = {}
    found = rows.values_list("day", "host", *_USAGE)
    for day, host, first_id, last_id, *figures in found:
        changes[day, host] = UsageChange(first_id, last_id, *(-figure for figure in figures))
        merged = changes.setdefault((day, into), UsageChange(first_id, last_id))
        merged.add(UsageChange(first_id, last_id, *figures))
    add_usage(account_id, pool_id, changes)
    owners, hosts = [account_id, pool_id or 0], {host for _, host in changes}
    Usage.objects.filter(account__in=owners, host__in=hosts, submitted=0).delete()
    return len(found)
