"""Pages by cursor, newest first, so that a deep page costs what the first does."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Generic, TypeVar

from django.db.models import QuerySet
from django.http import HttpRequest

PAGE_SIZE = 50
Row = TypeVar("Row")


@dataclass
class Page(Generic[Row]):
    rows: list[Row]
    newer: int | None
    older: int | None

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


Fetch = Callable[[int | None, int | None, int], Sequence[Row]]


def paginate(request: HttpRequest, rows: QuerySet[Any, Row], size: int = PAGE_SIZE) -> Page[Row]:
    return paginate_with(request, merged(rows), attrgetter("pk"), size)


def merged(*sources: QuerySet[Any, Row]) -> Fetch[Row]:
    """Each source is read along its own index, which one query with OR could not do."""

    def fetch(before: int | None, after: int | None, limit: int) -> list[Row]:
        beyond = {"pk__gt": after} if after is not None else {}
        beyond |= {"pk__lt": before} if before is not None else {}
        order = "-pk" if after is None else "pk"
        found = [row for rows in sources for row in rows.filter(**beyond).order_by(order)[:limit]]
        return sorted(found, key=attrgetter("pk"), reverse=after is None)[:limit]

    return fetch


def chunks(fetch: Fetch[Any], size: int) -> Iterator[Sequence[Any]]:
    """Every row, for an export."""
    before = None
    while rows := fetch(before, None, size):
        yield rows
        before = rows[-1].pk


def paginate_with(
    request: HttpRequest,
    fetch: Fetch[Row],
    key: Callable[[Row], int],
    size: int = PAGE_SIZE,
) -> Page[Row]:
    """`fetch(before, after, limit)` gives the rows beyond one cursor, the nearest first."""
    before, after = _cursor(request, "before"), _cursor(request, "after")
    if after is not None:
        found = list(fetch(None, after, size + 1))
        if len(found) > size:
            rows = found[size - 1 :: -1]
            return Page(rows, key(rows[0]), key(rows[-1]))
        before = None
    found = list(fetch(before, None, size + 1))
    rows = found[:size]
    newer = None if before is None else before - 1
    return Page(rows, newer, key(rows[-1]) if len(found) > size else None)


def _cursor(request: HttpRequest, name: str) -> int | None:
    text = request.GET.get(name, "")
    return int(text) if re.fullmatch("[0-9]{1,18}", text) else None
