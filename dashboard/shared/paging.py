"""Pages by cursor, newest first, so that a deep page costs what the first does."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Generic, TypeVar

from django.db.models import QuerySet
from django.http import HttpRequest

from core.db.paging import Fetch, merged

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


def paginate(request: HttpRequest, rows: QuerySet[Any, Row], size: int = PAGE_SIZE) -> Page[Row]:
    return paginate_with(request, merged(rows), attrgetter("pk"), size)


def paginate_with(
    request: HttpRequest,
    fetch: Fetch[Row],
    key: Callable[[Row], int],
    size: int = PAGE_SIZE,
) -> Page[Row]:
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
