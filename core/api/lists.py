"""Lists that are read newest first by a cursor, which new rows do not shift, or exported whole."""

import heapq
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.request import Request

from core import exports
from core.api.params import clamped
from core.api.responses import success
from core.api.schema import Shape, answers
from core.errors import Refusal

DEFAULT_LIMIT = 100
MAX_LIMIT = 1000

FORMAT_PARAMETER = OpenApiParameter(
    "format",
    str,
    enum=["json", *exports.MEDIA],
    description="csv and ndjson stream the whole list.",
)
EXPORT_ANSWERS: dict[Any, Any] = {
    (200, media.partition(";")[0]): OpenApiTypes.STR for media in exports.MEDIA.values()
}
LIST_PARAMETERS = [
    FORMAT_PARAMETER,
    OpenApiParameter("cursor", str, description="The `next_cursor` of the page before."),
    OpenApiParameter("limit", int, description=f"1 to {MAX_LIMIT:,}; {DEFAULT_LIMIT} if left out."),
]

# Gives up to so many rows whose `id` is below a cursor, newest first.
Fetch = Callable[[int | None, int], list[Any]]


class BadCursor(Refusal):
    def __init__(self) -> None:
        super().__init__("cursor must be the next_cursor of an earlier page.", field="cursor")


@dataclass(frozen=True)
class Listing:
    """`present` turns a row, which has an `id`, into what `item` describes."""

    name: str
    item: type[Shape]
    present: Callable[[Any], dict[str, Any]]

    def respond(self, request: Request, *runs: QuerySet[Any, Any]) -> HttpResponseBase:
        """Several runs are merged: unlike one query with OR, each can follow an index."""
        return self.respond_with(request, partial(newest, runs))

    def respond_with(self, request: Request, fetch: Fetch) -> HttpResponseBase:
        if kind := export_format(request):
            return self.download(kind, fetch, _cursor(request))
        limit = page_limit(request)
        page = fetch(_cursor(request), limit + 1)
        next_cursor = str(page[limit - 1].id) if len(page) > limit else None
        shown = list(map(self.present, page[:limit]))
        return success({self.name: shown, "next_cursor": next_cursor})

    def download(self, kind: str, fetch: Fetch, cursor: int | None = None) -> HttpResponseBase:
        chunks = (list(map(self.present, page)) for page in _pages(fetch, cursor))
        return exports.download(self.name, kind, list(self.item().fields), chunks)

    def answers(self, *errors: int) -> dict[Any, Any]:
        return answers({200: self._page_shape}, 422, *errors) | EXPORT_ANSWERS

    @cached_property
    def _page_shape(self) -> type[Shape]:
        fields = {
            self.name: self.item(many=True),
            "next_cursor": serializers.CharField(allow_null=True, help_text="Null at the end."),
        }
        return type(self.item.__name__.replace("Serializer", "PageSerializer"), (Shape,), fields)


def export_format(request: Request) -> str | None:
    kind = request.query_params.get("format", "").strip().lower()
    if kind not in ("", "json", *exports.MEDIA):
        raise Refusal("format must be json, csv or ndjson.", field="format")
    return kind if kind in exports.MEDIA else None


def page_limit(request: Request) -> int:
    return clamped(request, "limit", default=DEFAULT_LIMIT, maximum=MAX_LIMIT)


def newest(runs: Sequence[QuerySet[Any, Any]], cursor: int | None, size: int) -> list[Any]:
    below = {} if cursor is None else {"pk__lt": cursor}
    pages = [run.filter(**below).order_by("-pk")[:size] for run in runs]
    return list(heapq.merge(*pages, key=attrgetter("id"), reverse=True))[:size]


def _cursor(request: Request) -> int | None:
    text = request.query_params.get("cursor", "")
    if text and not re.fullmatch("[0-9]{1,18}", text):
        raise BadCursor
    return int(text) if text else None


def _pages(fetch: Fetch, cursor: int | None) -> Iterator[list[Any]]:
    while page := fetch(cursor, exports.CHUNK_ROWS):
        yield page
        cursor = page[-1].id
