"""Reading a table by cursor, so that a deep page costs what the first does."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Generic, TypeAlias, TypeVar

from django.db.models import F, QuerySet

Row = TypeVar("Row")
Rows = TypeVar("Rows", bound=QuerySet[Any, Any])

# `fetch(before, after, limit)` gives the rows whose `id` is beyond one cursor, the nearest first.
# With neither cursor, it gives the newest.
Fetch = Callable[[int | None, int | None, int], Sequence[Row]]
Source: TypeAlias = "QuerySet[Any, Any] | Fetch[Any]"


@dataclass
class Page(Generic[Row]):
    """`newer` is the `after` of the page before this one, and `older` the `before` of the next."""

    rows: list[Row]
    newer: int | None
    older: int | None

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def page(
    source: Source,
    size: int,
    before: int | None = None,
    after: int | None = None,
    key: Callable[[Any], int] = attrgetter("id"),
) -> Page[Any]:
    fetch = fetch_of(source)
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


def position(cursor: str) -> int | None:
    return int(cursor) if re.fullmatch("[0-9]{1,18}", cursor) else None


def fetch_of(source: Source) -> Fetch[Any]:
    return merged(source) if isinstance(source, QuerySet) else source


def expanded(source: Source, expand: Callable[[Any], Sequence[Row]]) -> Fetch[Row]:
    """For rows that need more than their own table, which `expand` reads for a page at once."""
    fetch = fetch_of(source)
    return lambda before, after, limit: expand(fetch(before, after, limit))


def owned_by(rows: Rows, column: str, owner_id: int) -> Rows:
    """One owner's rows, which `merged` will read along the index on (`column`, id).

    Spelled as a list, the owner stays in the ordering. With `=`, PostgreSQL may walk the primary
    key instead, past everyone else's newer rows. No id is 0.
    """
    return rows.filter(**{f"{column}__in": [owner_id, 0]}).alias(page_owner=F(column))


def merged(*sources: QuerySet[Any, Row]) -> Fetch[Row]:
    """Each source is read along its own index, which one query with OR could not do."""

    def fetch(before: int | None, after: int | None, limit: int) -> list[Row]:
        beyond = {"pk__gt": after} if after is not None else {}
        beyond |= {"pk__lt": before} if before is not None else {}
        sign = "-" if after is None else ""
        found: list[Row] = []
        for rows in sources:
            order = ["page_owner", "pk"] if "page_owner" in rows.query.annotations else ["pk"]
            found += rows.filter(**beyond).order_by(*(sign + name for name in order))[:limit]
        return sorted(found, key=attrgetter("id"), reverse=after is None)[:limit]

    return fetch


def chunks(fetch: Fetch[Any], size: int, before: int | None = None) -> Iterator[Sequence[Any]]:
    """Every row, for an export."""
    while rows := fetch(before, None, size):
        yield rows
        before = rows[-1].id
