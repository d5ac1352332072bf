"""Reading a table by cursor, so that a deep page costs what the first does."""

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any, TypeVar

from django.db.models import F, QuerySet

Row = TypeVar("Row")
Rows = TypeVar("Rows", bound=QuerySet[Any, Any])

# `fetch(before, after, limit)` gives the rows whose `id` is beyond one cursor, the nearest first.
# With neither cursor, it gives the newest.
Fetch = Callable[[int | None, int | None, int], Sequence[Row]]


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
