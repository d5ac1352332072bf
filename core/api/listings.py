"""A list of a resource, which the API and the dashboard filter, page and export alike."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from django.db.models import Q
from django.http import StreamingHttpResponse

from core import exports
from core.api.shapes import Shape, shape_of, shown
from core.db import paging


class Listing:
    """`filters` declares the query parameters. `narrowed` applies those that have a `lookup`."""

    def __init__(self, name: str, item: type[Shape], filters: type[Shape] = Shape) -> None:
        self.name, self.item, self.filters = name, item, filters

    def narrowed(self, rows: paging.Rows, wanted: Mapping[str, Any]) -> paging.Rows:
        for name, value in wanted.items():
            if (field := self.filters.FIELDS.get(name)) and (lookup := field.lookup):
                rows = rows.filter(lookup(value) if callable(lookup) else Q((lookup, value)))
        return rows

    def export(
        self, kind: str, rows: paging.Source, name: str = "", before: int | None = None
    ) -> StreamingHttpResponse:
        pages = paging.chunks(paging.fetch_of(rows), exports.CHUNK_ROWS, before)
        return download(self.item, name or self.name, kind, pages)

    @cached_property
    def page(self) -> type[Shape]:
        item: Any = self.item
        fields = {self.name: list[item], "next_cursor": _Cursor.next_cursor}
        return shape_of(f"{item.__name__}List", **fields)


def download(
    item: type[Shape], name: str, kind: str, pages: Iterable[Iterable[Any]]
) -> StreamingHttpResponse:
    columns = [field.name for field in item.FIELDS.values() if field.is_shown]
    return exports.download(name, kind, columns, (list(map(item.show, page)) for page in pages))


class _Cursor(Shape):
    next_cursor: str | None = shown("Null at the end.")
