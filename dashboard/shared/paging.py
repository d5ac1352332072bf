"""The page of a list that the address asks for."""

from collections.abc import Callable
from operator import attrgetter, itemgetter
from typing import Any

from django.http import HttpRequest

from core.db import paging

PAGE_SIZE = 50


def paginate(
    request: HttpRequest,
    rows: paging.Source,
    size: int = PAGE_SIZE,
    key: Callable[[Any], int] = attrgetter("id"),
) -> paging.Page[Any]:
    before, after = (paging.position(request.GET.get(name, "")) for name in ("before", "after"))
    return paging.page(rows, size, before, after, key)


def paginate_list(request: HttpRequest, rows: list[Any]) -> paging.Page[Any]:
    """For rows in an order of their own. A cursor counts from the end, as ids fall."""
    numbered = list(zip(range(len(rows), 0, -1), rows, strict=True))

    def fetch(before: int | None, after: int | None, limit: int) -> list[tuple[int, Any]]:
        if after is not None:
            return numbered[::-1][after : after + limit]
        return [pair for pair in numbered if before is None or pair[0] < before][:limit]

    shown = paginate(request, fetch, key=itemgetter(0))
    return paging.Page([row for _, row in shown], shown.newer, shown.older)
