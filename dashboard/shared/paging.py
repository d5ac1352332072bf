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
