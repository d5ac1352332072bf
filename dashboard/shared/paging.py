"""The page of a list that the address asks for."""

from collections.abc import Callable
from operator import attrgetter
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


def paginate_by_position(
    request: HttpRequest, read: Callable[[int, int], list[Any]]
) -> paging.Page[Any]:
    """For rows in an order of their own, from `read(count, skip)`. A cursor is a page's `skip`."""
    skip = paging.position(request.GET.get("before") or request.GET.get("after", "")) or 0
    if not (rows := read(PAGE_SIZE + 1, skip)) and skip:
        rows, skip = read(PAGE_SIZE + 1, 0), 0
    older = skip + PAGE_SIZE if len(rows) > PAGE_SIZE else None
    return paging.Page(rows[:PAGE_SIZE], max(0, skip - PAGE_SIZE) if skip else None, older)


def paginate_list(request: HttpRequest, rows: list[Any]) -> paging.Page[Any]:
    return paginate_by_position(request, lambda count, skip: rows[skip : skip + count])
