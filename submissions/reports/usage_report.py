"""Usage added up by any of day, account and host."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from django.db.models import F, Q, QuerySet, Sum
from django.http import StreamingHttpResponse

from accounts.access import visibility
from accounts.access.principals import Principal
from accounts.models import Account
from core import exports
from core.money import as_number
from submissions.models import Usage
from submissions.reports import usage

# The columns of each way to group. The first one orders the groups and tells them apart.
GROUPS = {"day": ["day"], "account": ["account_id", "account_name"], "host": ["host"]}
_SUMS = {f"sum_{name}": Sum(name, default=0) for name in usage.FIGURES}


@dataclass(frozen=True)
class UsageReport:
    principal: Principal
    group_by: Sequence[str]
    since: date | None = None
    until: date | None = None
    host: str = ""
    cancelled_apart: bool = False

    @property
    def keys(self) -> list[str]:
        return [GROUPS[group][0] for group in self.group_by]

    @property
    def labels(self) -> list[str]:
        return [column for group in self.group_by for column in GROUPS[group]]

    def totals(self) -> dict[str, Any]:
        return self._counted(self._together(by_host=False).aggregate(**_SUMS))

    def page(self, after: Sequence[Any], size: int, skip: int = 0) -> list[dict[str, Any]]:
        """The groups after the one whose `keys` have these values. `spent` is in hundredths."""
        later = Q()
        for position, value in enumerate(after):
            same = dict(zip(self.keys[:position], after, strict=False))
            later |= Q(**same, **{f"{self.keys[position]}__gt": value})
        lines: list[dict[str, Any]] = []
        for accounts in self._widening(after, skip + size):
            lines = list(map(self._line, self._groups(accounts, later)[skip : skip + size]))
            if len(lines) == size:
                break
        return lines

    def _widening(self, after: Sequence[Any], wanted: int) -> Iterator[QuerySet[Account]]:
        """Ever more of the accounts, so that a page in their order need not add them all up."""
        accounts = visibility.accounts(self.principal)
        if self.group_by[0] != "account" or not self.principal.is_reseller:
            yield accounts
            return
        following = accounts.filter(pk__gte=after[0] if after else 0).order_by("pk")
        # Some accounts are idle. With a second group, one may have many lines.
        count = 2 * wanted if len(self.group_by) == 1 else 8
        yield following[:count]
        while following[count:].exists():
            count *= 8
            yield following[:count]

    def download(self, kind: str, spent_as: str = "spent") -> StreamingHttpResponse:
        # One query, since adding up again for each chunk would take quadratic time.
        columns = [*self.labels, *_figures(dict.fromkeys(_SUMS, 0))]
        columns[columns.index("spent")] = spent_as
        return exports.download("usage", kind, columns, self._chunks(spent_as), spool=True)

    def _chunks(self, spent_as: str) -> Iterator[list[dict[str, Any]]]:
        groups = self._groups(visibility.accounts(self.principal), Q())
        lines = map(self._line, groups.iterator(exports.CHUNK_ROWS))
        while chunk := list(map(in_credits, itertools.islice(lines, exports.CHUNK_ROWS))):
            yield [line | {spent_as: line["spent"]} for line in chunk]

    def _groups(self, accounts: QuerySet[Account], condition: Q) -> QuerySet[Usage, Any]:
        rows: QuerySet[Usage, Any]
        if "account" in self.group_by:
            rows = self._apart(accounts).annotate(account_name=F("account__name"))
        else:
            rows = self._together(by_host="host" in self.group_by)
        groups: QuerySet[Usage, Any] = rows.filter(condition).values(*self.labels).annotate(**_SUMS)
        return groups.order_by(*self.keys)

    def _together(self, *, by_host: bool) -> QuerySet[Usage]:
        """The fewest rows that add up to all accounts' figures."""
        if by_host or self.host:
            return usage.seen_by_host(self.principal, self.since, self.until, self.host)
        return usage.seen_daily(self.principal, self.since, self.until)

    def _apart(self, accounts: QuerySet[Account]) -> QuerySet[Usage]:
        days = (self.since, self.until)
        if self.host or "host" in self.group_by or self.principal.hosts:
            return usage.seen_by_account_and_host(self.principal, accounts, *days, self.host)
        return usage.by_account(accounts, *days)

    def _line(self, group: dict[str, Any]) -> dict[str, Any]:
        return {label: group[label] for label in self.labels} | self._counted(group)

    def _counted(self, sums: dict[str, Any]) -> dict[str, Any]:
        return usage.cancelled_apart(_figures(sums)) if self.cancelled_apart else _figures(sums)


def in_credits(line: dict[str, Any]) -> dict[str, Any]:
    return line | {"spent": as_number(line["spent"])}


def _figures(sums: dict[str, Any]) -> dict[str, int]:
    submitted, successful, failed, spent, cancelled = (int(sums[name]) for name in _SUMS)
    return {
        "submitted": submitted,
        "successful": successful,
        "failed": failed,
        "pending": submitted - successful - failed,
        "spent": spent,
        "cancelled": cancelled,
    }
