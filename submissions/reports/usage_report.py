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
from core import exports
from core.money import as_number
from submissions.models import Usage
from submissions.reports import usage

# The columns of each way to group. The first one orders the groups and tells them apart.
GROUPS = {"day": ["day"], "account": ["account_id", "account_name"], "host": ["host"]}
_SUMS = {f"sum_{name}": Sum(name, default=0) for name in usage.FIGURES}


@dataclass(frozen=True)
class UsageReport:
    rows: QuerySet[Usage]
    group_by: Sequence[str]
    in_all: QuerySet[Usage]  # The fewest rows that add up to the same.
    cancelled_apart: bool = False

    @classmethod
    def of(
        cls,
        principal: Principal,
        group_by: Sequence[str],
        since: date | None = None,
        until: date | None = None,
        host: str = "",
    ) -> "UsageReport":
        rows = daily = usage.seen_daily(principal, since, until)
        if host or "host" in group_by or principal.hosts:
            rows = usage.seen_by_host(principal, since, until, host)
        elif "account" in group_by:
            rows = usage.by_account(visibility.accounts(principal), since, until)
        return cls(rows, group_by, rows if host else daily)

    @property
    def keys(self) -> list[str]:
        return [GROUPS[group][0] for group in self.group_by]

    @property
    def labels(self) -> list[str]:
        return [column for group in self.group_by for column in GROUPS[group]]

    def totals(self) -> dict[str, Any]:
        return self._counted(self.in_all.aggregate(**_SUMS))

    def page(self, after: Sequence[Any], size: int) -> list[dict[str, Any]]:
        """The groups after the one whose `keys` have these values. `spent` is in hundredths."""
        later = Q()
        for position, value in enumerate(after):
            same = dict(zip(self.keys[:position], after, strict=False))
            later |= Q(**same, **{f"{self.keys[position]}__gt": value})
        return list(map(self._line, self._groups(later)[:size]))

    def download(self, kind: str, spent_as: str = "spent") -> StreamingHttpResponse:
        # One query, since adding up again for each chunk would take quadratic time.
        columns = [*self.labels, *_figures(dict.fromkeys(_SUMS, 0))]
        columns[columns.index("spent")] = spent_as
        return exports.download("usage", kind, columns, self._chunks(spent_as), spool=True)

    def _chunks(self, spent_as: str) -> Iterator[list[dict[str, Any]]]:
        lines = map(self._line, self._groups(Q()).iterator(exports.CHUNK_ROWS))
        while chunk := list(map(in_credits, itertools.islice(lines, exports.CHUNK_ROWS))):
            yield [line | {spent_as: line["spent"]} for line in chunk]

    def _groups(self, condition: Q) -> QuerySet[Usage, Any]:
        rows = self.rows.filter(condition)
        if "account" in self.group_by:
            rows = rows.annotate(account_name=F("account__name"))
        groups: QuerySet[Usage, Any] = rows.values(*self.labels).annotate(**_SUMS)
        return groups.order_by(*self.keys)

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
